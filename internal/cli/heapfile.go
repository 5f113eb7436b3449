package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime/debug"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/format"
	"github.com/memcensus/memcensus/internal/format/hprof"
	"github.com/memcensus/memcensus/internal/heapgraph"
	"github.com/memcensus/memcensus/internal/target/headroom"
	"github.com/memcensus/memcensus/internal/units"
)

// heapDumpFlags say how a heap dump is taken.
type heapDumpFlags struct {
	outputFlags
	ignoreHeadroom bool
}

func (f *heapDumpFlags) register(command *cobra.Command, outputUsage string) {
	f.outputFlags.register(command, outputUsage)
	command.Flags().BoolVar(&f.ignoreHeadroom, "ignore-headroom", false, "dump even if the process may run out of memory")
}

// heapFileFlags say how a heap dump is read.
type heapFileFlags struct {
	layout       string
	ignoredRoots *regexp.Regexp
	maxMemory    int64

	command *cobra.Command
}

func (f *heapFileFlags) register(command *cobra.Command) {
	f.command = command
	addFlag(command, &f.ignoredRoots, regexp.Compile,
		flagSpec{name: "ignore-roots", placeholder: "REGEX", usage: "leave out roots of these classes and subclasses"})
	checkLayout := func(text string) (string, error) {
		_, err := hprof.ParseLayout(text)
		return text, err
	}
	addFlag(command, &f.layout, checkLayout,
		flagSpec{"layout", "LAYOUT", "", "the JVM's object layout, in place of the inferred", hprof.LayoutNames})
	addFlag(command, &f.maxMemory, units.ParseBytes,
		flagSpec{name: "max-memory", placeholder: "SIZE", usage: "refuse a dump that needs more (default: all free)"})
}

// reopen returns the command that gives the same graph again, or "" if there is none.
func (f *heapFileFlags) reopen(file string) string {
	if file == "-" {
		return ""
	}
	words := []string{"memcensus", "heap", file}
	for _, name := range []string{"ignore-roots", "layout", "max-memory"} {
		if flag := f.command.Flags().Lookup(name); flag != nil && flag.Changed {
			words = append(words, "--"+name, flag.Value.String())
		}
	}
	return shellWords(words...)
}

// withHeap analyses a dump, which stays open for the length of a call. Progress
// shows until the first write to out, which is standard output.
func (f *heapFileFlags) withHeap(file string, use func(heap *heapgraph.Heap, out io.Writer) error) error {
	input, err := openInput(file)
	if err != nil {
		return err
	}
	defer input.Close()
	heap, done, err := f.analyze(input)
	defer done()
	if err != nil {
		return err
	}
	return use(heap, &announcedWriter{os.Stdout, done})
}

// analyze reads an open dump. Progress shows until done is called, also after an error.
func (f *heapFileFlags) analyze(input *format.Input) (heap *heapgraph.Heap, done func(), err error) {
	// The graph is large and has few pointers, so collecting often costs little and saves much.
	debug.SetGCPercent(15)
	debug.FreeOSMemory()

	var status atomic.Value
	options := heapgraph.Options{MemoryLimit: f.maxMemory, Layout: f.layout, Progress: func(stage string, done, total int64) {
		if total > 0 {
			stage += fmt.Sprintf(", %d%%", min(100*done/total, 100))
		}
		status.Store(input.Name + ": " + stage)
	}}
	if options.MemoryLimit == 0 {
		options.MemoryLimit = headroom.Own()
	}
	options.Report("reading", 0, 0)
	done = showProgress(func() string { return status.Load().(string) })

	graph, err := format.ReadHeap(input, options)
	if tooLarge, ok := errors.AsType[*heapgraph.TooLargeError](err); ok && tooLarge.LimitBytes > 0 {
		return nil, done, fmt.Errorf("%w; use a machine with more, lift any ulimit, or raise --max-memory to try anyway", err)
	} else if err != nil {
		return nil, done, err
	}
	if graph.RecordsSizes && f.layout != "" {
		return nil, done, usageError("a %s snapshot records its sizes; leave out --layout", graph.Runtime)
	}
	if f.ignoredRoots != nil {
		graph.DropRoots(f.ignoredRoots.MatchString)
	}
	heap = heapgraph.Analyze(graph, options)
	options.Report("preparing the report", 0, 0)
	return heap, done, nil
}
