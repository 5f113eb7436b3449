package cli

import (
	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/coordinator"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/malloc"
	"github.com/memcensus/memcensus/internal/units"
)

// heapProfilerFlags are --heap and its settings.
type heapProfilerFlags struct {
	on      bool
	options malloc.Options
	dirs    debugDirs
}

func (f *heapProfilerFlags) register(command *cobra.Command) {
	command.Flags().BoolVar(&f.on, "heap", false, "profile malloc and mmap by call stack, in every process")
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
func (f *heapProfilerFlags) apply(command *cobra.Command, config *coordinator.Config) error {
	for _, name := range []string{"heap-interval", "heap-buffer", "heap-paused", "heap-shim"} {
		f.on = f.on || command.Flags().Changed(name)
	}
	if f.on {
		f.options.DebugDirs = f.dirs
		config.Sources = append(config.Sources, func(host source.Host) (source.Source, error) { return malloc.New(host, f.options) })
	}
	return f.dirs.check()
}
