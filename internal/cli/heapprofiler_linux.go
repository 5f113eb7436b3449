package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/recorder"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/malloc"
	"github.com/memcensus/memcensus/internal/source/runtime/jvm/jvmti"
	"github.com/memcensus/memcensus/internal/source/runtime/node"
	"github.com/memcensus/memcensus/internal/units"
)

// heapSources are what --heap turns on, beside the malloc profiler. They are asked
// before standardSources, so one that is inside a process takes its captures.
var heapSources = []func(source.Host, source.HeapOptions) (source.Source, error){
	func(host source.Host, options source.HeapOptions) (source.Source, error) {
		return node.NewProfiler(host, options)
	},
	jvmti.New,
}

// heapProfilerFlags are --heap and its settings.
type heapProfilerFlags struct {
	on      bool
	options malloc.Options
	dirs    debugDirs
}

func (f *heapProfilerFlags) register(command *cobra.Command) {
	command.Flags().BoolVar(&f.on, "heap", false, "profile allocations by call stack: malloc, mmap, Java and Node")
	addFlag(command, &f.options.Interval, units.ParseBytes, flagSpec{
		name: "heap-interval", placeholder: "SIZE", initial: units.Bytes(malloc.DefaultInterval),
		usage: "mean bytes between samples; 0 records every allocation",
	})
	addFlag(command, &f.options.BufferSize, units.ParseBytes, flagSpec{name: "heap-buffer", placeholder: "SIZE", usage: "the profiler's buffer; raise it if events are lost"})
	command.Flags().BoolVar(&f.options.Paused, "heap-paused", false, "load the profiler, and wait for 'memcensus ctl track start'")
	command.Flags().StringVar(&f.options.ShimPath, "heap-shim", "", "use the profiler library `FILE` in place of the built-in one")
	f.dirs.register(command)
}

// apply adds the profiler to a recorder's sources. Any of its settings turns it on.
func (f *heapProfilerFlags) apply(command *cobra.Command, config *recorder.Config) error {
	for _, name := range []string{"heap-interval", "heap-buffer", "heap-paused", "heap-shim"} {
		f.on = f.on || command.Flags().Changed(name)
	}
	if !f.on {
		return f.dirs.check()
	}
	f.options.DebugDirs, f.options.Command = f.dirs, command.Flags().Args()
	options := source.HeapOptions{Paused: f.options.Paused, DebugDirs: f.dirs}
	if command.Flags().Changed("heap-interval") {
		options.Interval = model.Known(f.options.Interval)
	}
	// Under `run` the command must start even where a profiler cannot, as on a read-only file system.
	add := func(create func(source.Host) (source.Source, error)) {
		config.Sources = append(config.Sources, func(host source.Host) (source.Source, error) {
			created, err := create(host)
			if err != nil && command.Name() == "run" && f.options.Check() == nil {
				text := "not profiled: " + strings.ReplaceAll(err.Error(), "\n", "; ")
				return &source.AbsentProfiler{Problem: model.Problem{Source: model.HeapProfilerSource, Text: text}}, nil
			}
			return created, err
		})
	}
	add(func(host source.Host) (source.Source, error) { return malloc.New(host, f.options) })
	for _, create := range heapSources {
		add(func(host source.Host) (source.Source, error) { return create(host, options) })
	}
	return f.dirs.check()
}
