package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/format"
	"github.com/memcensus/memcensus/internal/heapgraph"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/web"
	"github.com/memcensus/memcensus/internal/present/web/viewmodel"
)

// viewFileFlags say how the viewer's files are read.
type viewFileFlags struct {
	dirs debugDirs
	heap heapFileFlags
}

// withFile opens a recording or a heap dump for the length of a call. A heap dump comes with an empty recording.
func (f *viewFileFlags) withFile(path string, use func(*model.Recording, *heapgraph.Heap) error) error {
	input, err := openInput(path)
	if err != nil {
		return err
	}
	defer input.Close()
	if !format.IsHeapDump(input) {
		return withRecordingIn(input, f.dirs, func(recording *model.Recording, ready func()) error {
			ready()
			debug.SetGCPercent(200) // each selection makes a dump's worth of garbage
			return use(recording, nil)
		})
	}
	heap, ready, err := f.heap.analyze(input)
	ready()
	if err != nil {
		return err
	}
	return use(&model.Recording{}, heap)
}

// withSubject opens one file, or two to compare.
func (f *viewFileFlags) withSubject(paths []string, use func(viewmodel.Subject) error) error {
	var subject viewmodel.Subject
	later := paths[len(paths)-1]
	openLater := func() error {
		return f.withFile(later, func(recording *model.Recording, heap *heapgraph.Heap) error {
			if len(paths) == 2 && (heap == nil) != (subject.Baseline == nil) {
				return usageError("only one of the two files is a heap dump; compare two recordings, or two heap dumps")
			}
			subject.Source, subject.Heap, subject.OpenHeap = viewmodel.Fixed(shownName(later), recording), heap, f.heap.opener(filepath.Dir(later))
			return use(subject)
		})
	}
	if len(paths) == 1 {
		return openLater()
	}
	if paths[0] == "-" && later == "-" {
		return usageError("only one of the two files can come from standard input")
	}
	err := f.withFile(paths[0], func(recording *model.Recording, heap *heapgraph.Heap) error {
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

// opener returns what opens the heap dumps that a recording in dir links to. They may have moved with it.
func (f *heapFileFlags) opener(dir string) func(string) (*heapgraph.Heap, func(), error) {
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
			heap, ready, err := f.analyze(input)
			ready()
			if err != nil {
				input.Close()
			}
			return heap, input.Close, err
		}
		return nil, nil, fmt.Errorf("the heap dump %s is not there; put it beside the recording", recorded)
	}
}

const htmlFormat = "html"

// exportHTML writes the viewer as one file. Unlike the other formats it takes heap dumps too.
func (f *exportFlags) exportHTML(path string) error {
	if f.privacy.Anonymize || f.privacy.StripPaths {
		return usageError("filter the recording first with --to census, then export that to html")
	}
	if s := f.selection; s.at != explain.AtPeak || s.pid != 0 || s.heap != "" || s.reported.IsKnown() {
		return usageError("--to html holds the whole recording; leave out --at, --pid, --heap-name and --reported")
	}
	files := viewFileFlags{dirs: f.dirs}
	return files.withSubject([]string{path}, func(subject viewmodel.Subject) error {
		recording, _ := subject.Source.Recording() // it is fixed
		subject.Source, subject.OpenHeap = viewmodel.Fixed(filepath.Base(subject.Source.Name()), f.shared(recording)), nil
		subject.Shared = true
		var leftOut []string
		err := f.write(func(*exportFlags, explain.Query) (func(*outputFile) error, error) {
			return func(file *outputFile) (err error) {
				defer showProgress(func() string { return "preparing the page's views" })()
				leftOut, err = web.Export(file, subject)
				return err
			}, nil
		}, explain.Query{})
		printWarnings(recording.Warnings)
		if err == nil && len(leftOut) > 0 {
			complain(errors.New("the page says what it leaves out: " + strings.Join(leftOut, " ")))
		}
		return err
	})
}
