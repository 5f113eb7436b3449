package files

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"sync/atomic"

	"github.com/memcensus/memcensus/internal/format"
	"github.com/memcensus/memcensus/internal/heapgraph"
	"github.com/memcensus/memcensus/internal/present/console"
	"github.com/memcensus/memcensus/internal/target/headroom"
)

// graphGCPercent is low: a heap graph is large and has few pointers, so collecting often costs little
// and saves much.
const graphGCPercent = 15

// sharedPercent is the part of the free memory that an analysis may take beside the dump's process.
const sharedPercent = 75

// HeapOptions say how a heap dump is read.
type HeapOptions struct {
	// Layout names the layout of objects, in place of the inferred one.
	Layout string
	// IgnoredRoots, unless nil, matches the classes whose roots are left out.
	IgnoredRoots *regexp.Regexp
	// MaxMemory is what the analysis may take; 0 is all that is free.
	MaxMemory int64
	// SharesMemory makes that default less, for a dump whose process runs on and may share our limits.
	SharesMemory bool
}

// IsHeapDump reports whether a path names a plain file that holds a heap dump.
func IsHeapDump(path string) bool {
	// A pipe can be read only once.
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	input, err := format.Open(path)
	if err != nil {
		return false
	}
	defer input.Close()
	return format.IsHeapDump(input)
}

// With analyzes a heap dump, which stays open for the length of a call. Progress
// shows until the first write to out, which is standard output.
func (o HeapOptions) With(file string, use func(heap *heapgraph.Heap, out io.Writer) error) error {
	input, err := openInput(file)
	if err != nil {
		return err
	}
	defer input.Close()
	heap, done, err := o.analyze(input)
	defer done()
	if err != nil {
		return err
	}
	return use(heap, console.Stdout(done))
}

// analyze reads an open heap dump. Progress shows until done is called, also after an error.
func (o HeapOptions) analyze(input *format.Input) (heap *heapgraph.Heap, done func(), err error) {
	debug.SetGCPercent(graphGCPercent)
	debug.FreeOSMemory()

	var status atomic.Value
	options := heapgraph.Options{MemoryLimit: o.MaxMemory, Layout: o.Layout}
	options.Progress = func(stage string, done, total int64) {
		if total > 0 {
			stage += fmt.Sprintf(", %d%%", min(100*done/total, 100))
		}
		status.Store(input.Name + ": " + stage)
	}
	if options.MemoryLimit == 0 {
		options.MemoryLimit = headroom.Own()
		if o.SharesMemory {
			options.MemoryLimit = options.MemoryLimit / 100 * sharedPercent
		}
	}
	options.Report("reading", 0, 0)
	done = console.ProgressFunc(func() string { return status.Load().(string) })

	graph, err := format.ReadHeap(input, options)
	if tooLarge, ok := errors.AsType[*heapgraph.TooLargeError](err); ok && tooLarge.LimitBytes > 0 {
		err = fmt.Errorf("%w; use a machine with more, lift any ulimit, or raise --max-memory to try anyway", err)
	}
	if err != nil {
		return nil, done, err
	}
	if graph.RecordsSizes && o.Layout != "" {
		return nil, done, console.Usagef("a %s snapshot records its sizes; leave out --layout", graph.Runtime)
	}
	if o.IgnoredRoots != nil {
		graph.DropRoots(o.IgnoredRoots.MatchString)
	}
	heap = heapgraph.Analyze(graph, options)
	options.Report("preparing the report", 0, 0)
	return heap, done, nil
}

// Opener returns what opens the heap dumps that a recording in dir links to. They may have moved with it.
func (o HeapOptions) Opener(dir string) func(string) (*heapgraph.Heap, func(), error) {
	return func(recorded string) (*heapgraph.Heap, func(), error) {
		for _, path := range []string{filepath.Join(dir, filepath.Base(recorded)), recorded} {
			// The name comes from the recording, and could be that of a pipe or a device.
			if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || path == "-" {
				continue
			}
			input, err := format.Open(path)
			if err != nil {
				return nil, nil, err
			}
			heap, ready, err := o.analyze(input)
			ready()
			if err != nil {
				input.Close()
			}
			return heap, input.Close, err
		}
		return nil, nil, fmt.Errorf("the heap dump %s is not there; put it beside the recording", recorded)
	}
}
