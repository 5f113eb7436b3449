// Package viewmodel computes what the web viewer shows: tree tables, timelines and flame
// graphs, from the same analyses as the command line's tables. The page's TypeScript
// types, web/src/data/types.ts, are generated from the types here.
package viewmodel

import (
	"fmt"
	"sync"

	"github.com/memcensus/memcensus/internal/heapgraph"
	"github.com/memcensus/memcensus/internal/model"
)

// Source is a recording that may grow.
type Source interface {
	Name() string
	// Recording returns the same pointer for as long as nothing was added.
	Recording() (*model.Recording, error)
}

type fixed struct {
	name      string
	recording *model.Recording
}

// Fixed returns a Source that does not grow.
func Fixed(name string, recording *model.Recording) Source { return fixed{name, recording} }

func (f fixed) Name() string                         { return f.name }
func (f fixed) Recording() (*model.Recording, error) { return f.recording, nil }

// Subject is what a Viewer shows: a recording or a heap dump, and optionally an earlier one.
type Subject struct {
	Source Source
	// Before, if set, is what Source is compared with.
	Before Source
	// Live marks a Source that is being recorded until it has an End.
	Live bool
	// Heap is a heap dump, and Baseline an earlier one. The Sources then give only their names.
	Heap     *heapgraph.Heap
	Baseline *heapgraph.Baseline
	// OpenHeap, if set, reads a heap dump that the recording links to.
	OpenHeap func(path string) (heap *heapgraph.Heap, release func(), err error)
	// Strings lets the content of a heap's strings appear.
	Strings bool
	// Shared marks a page for other people, which gets no data from a heap.
	Shared bool
}

// Viewer responds to the page's requests. It is safe for concurrent use.
type Viewer struct {
	Subject
	mutex         sync.Mutex
	after, before *file
	heaps         openHeap
}

// New returns a Viewer. The page must get its strings through text.Safe, since names are expected back in that form.
func New(subject Subject) *Viewer { return &Viewer{Subject: subject} }

// request is the parameters of one call from the page, with the files as they were at that time.
type request struct {
	*Viewer
	*file
	// earlier is the first of two files, or else the same file.
	earlier *file
	params  Params
}

func (v *Viewer) newRequest(params Params) (request, error) {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	var err error
	v.after, err = v.after.refresh(v.Source)
	if err != nil || v.Before == nil {
		return request{v, v.after, v.after, params}, err
	}
	v.before, err = v.before.refresh(v.Before)
	return request{v, v.after, v.before, params}, err
}

// views lists what the page can request, by name.
var views = map[string]func(request) (any, error){
	"overview":  ofFile(func(r request) (*Overview, error) { return r.overview(), nil }),
	"timeline":  ofFile(request.timeline),
	"findings":  ofFile(request.findings),
	"heap":      ofFile(func(r request) (*TreeTable, error) { return r.heapTable(), nil }),
	"object":    ofFile(request.object),
	"history":   ofFile(request.history),
	"processes": ofSelection(request.processes),
	"breakdown": ofSelection(request.breakdown),
	"flame":     ofSelection(request.flame),
	"functions": ofSelection(request.functions),
	"mappings":  ofSelection(request.mappings),
	"frames":    ofSelection(request.webPage),
	"table":     ofSelection(request.plainTable),
}

func ofFile[T any](view func(request) (T, error)) func(request) (any, error) {
	return func(r request) (any, error) { return view(r) }
}

func ofSelection[T any](view func(request, selection) (T, error)) func(request) (any, error) {
	return func(r request) (any, error) {
		selected, err := r.selection()
		if err != nil {
			return nil, err
		}
		return view(r, selected)
	}
}

// Respond returns one view, as a value that encodes to JSON.
func (v *Viewer) Respond(view string, params Params) (any, error) {
	if views[view] == nil {
		return nil, fmt.Errorf("there is no view %q", view)
	}
	r, err := v.newRequest(params)
	if err != nil {
		return nil, err
	}
	return views[view](r)
}

// Close releases the heap dump that was opened last.
func (v *Viewer) Close() {
	v.heaps.mutex.Lock()
	defer v.heaps.mutex.Unlock()
	v.heaps.drop()
}
