package files

import (
	"path/filepath"
	"runtime/debug"

	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/format"
	"github.com/memcensus/memcensus/internal/heapgraph"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/console"
	"github.com/memcensus/memcensus/internal/present/web/viewmodel"
)

// viewerGCPercent is high, since each selection in the viewer makes a dump's worth of garbage.
const viewerGCPercent = 200

// ViewOptions say how the viewer's files are read.
type ViewOptions struct {
	DebugDirs []string
	Heap      HeapOptions
}

// withFile opens a recording or a heap dump for the length of a call. A heap dump comes with an empty recording.
func (o ViewOptions) withFile(path string, use func(*model.Recording, *heapgraph.Heap) error) error {
	input, err := openInput(path)
	if err != nil {
		return err
	}
	defer input.Close()
	if !format.IsHeapDump(input) {
		return withRecordingIn(input, withSymbols(o.DebugDirs, func(recording *model.Recording, ready func()) error {
			// Symbols are fetched now, while Ctrl-C skips that and does not yet stop the viewer.
			withStacks := recording.DumpsWhere(explain.WithStacks.In)
			if len(withStacks) > 0 && recording.Symbols.Asks != nil {
				_, _ = recording.Load(withStacks[len(withStacks)-1])
			}
			ready()
			debug.SetGCPercent(viewerGCPercent)
			return use(recording, nil)
		}))
	}
	heap, ready, err := o.Heap.analyze(input)
	ready()
	if err != nil {
		return err
	}
	return use(&model.Recording{}, heap)
}

// WithSubject opens one file, or two to compare, as what the viewer shows for the length of a call.
func (o ViewOptions) WithSubject(paths []string, use func(viewmodel.Subject) error) error {
	var subject viewmodel.Subject
	later := paths[len(paths)-1]
	openLater := func() error {
		return o.withFile(later, func(recording *model.Recording, heap *heapgraph.Heap) error {
			if len(paths) == 2 && (heap == nil) != (subject.Baseline == nil) {
				return console.Usagef("only one of the two files is a heap dump; compare two recordings, or two heap dumps")
			}
			subject.Source, subject.Heap = viewmodel.Fixed(shownName(later), recording), heap
			subject.OpenHeap = o.Heap.Opener(filepath.Dir(later))
			return use(subject)
		})
	}
	if len(paths) == 1 {
		return openLater()
	}
	if paths[0] == "-" && later == "-" {
		return console.Usagef("only one of the two files can come from standard input")
	}
	err := o.withFile(paths[0], func(recording *model.Recording, heap *heapgraph.Heap) error {
		subject.Before = viewmodel.Fixed(shownName(paths[0]), recording)
		if heap == nil {
			return openLater()
		}
		subject.Baseline = heap.Baseline() // so that the first heap can go before the second is read
		return nil
	})
	if err != nil || subject.Baseline == nil {
		return err
	}
	return openLater()
}

func shownName(path string) string {
	if path == "-" {
		return "standard input"
	}
	return path
}
