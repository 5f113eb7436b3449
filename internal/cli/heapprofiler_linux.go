package cli

import (
	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/recorder"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/malloc"
	"github.com/memcensus/memcensus/internal/units"
)

// heapProfilerFlags are --heap and its settings.
type heapProfilerFlags struct {
	on       bool
	options  source.HeapOptions
	interval int64
	dirs     debugDirs
}

func (f *heapProfilerFlags) register(command *cobra.Command) {
	command.Flags().BoolVar(&f.on, "heap", false, "profile allocations by call stack: malloc, mmap, Java and Node")
	addFlag(command, &f.interval, units.ParseBytes, flagSpec{
		name: "heap-interval", placeholder: "SIZE", initial: units.Bytes(malloc.DefaultInterval),
		usage: "mean bytes between samples; 0 records every allocation",
	})
	addFlag(command, &f.options.BufferSize, units.ParseBytes, flagSpec{name: "heap-buffer", placeholder: "SIZE", usage: "the profiler's buffer; raise it if events are lost"})
	command.Flags().BoolVar(&f.options.Paused, "heap-paused", false, "load the profiler, and wait for 'memcensus ctl track start'")
	command.Flags().StringVar(&f.options.ShimPath, "heap-shim", "", "use the profiler library `FILE` in place of the built-in one")
	f.dirs.register(command)
}

// apply turns the profilers on in a recorder's options. Any of its settings turns it on.
func (f *heapProfilerFlags) apply(command *cobra.Command, config *recorder.Config) error {
	for _, name := range []string{"heap-interval", "heap-buffer", "heap-paused", "heap-shim"} {
		f.on = f.on || command.Flags().Changed(name)
	}
	if command.Flags().Changed("heap-interval") {
		f.options.Interval = model.Known(f.interval)
	}
	if f.on {
		f.options.DebugDirs, config.Options.Heap = f.dirs, &f.options
	}
	return f.dirs.check()
}
