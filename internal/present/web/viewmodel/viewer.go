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

// Subject is what a Viewer shows.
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

// Viewer answers the page's questions. It is safe for concurrent use.
type Viewer struct {
	Subject
	// escape gives a name as the page gets it, and so as it comes back in a question.
	escape func(string) string

	mutex         sync.Mutex
	after, before *file
	heaps         openHeap
}

// New returns a Viewer. spell is how the presenter writes names.
func New(subject Subject, escape func(string) string) *Viewer {
	return &Viewer{Subject: subject, escape: escape}
}

// request is one request, with the files as they stand.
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

// Respond returns one view, as something that encodes to JSON.
func (v *Viewer) Respond(view string, params Params) (any, error) {
	r, err := v.newRequest(params)
	if err != nil {
		return nil, err
	}
	switch view {
	case "overview":
		return r.overview(), nil
	case "timeline":
		return r.timeline()
	case "findings":
		return r.findings()
	case "heap":
		return r.heapTable()
	case "object":
		return r.object()
	case "history":
		return r.history()
	}
	panel := map[string]func(request, selection) (any, error){
		"processes": request.processes, "breakdown": request.breakdown, "flame": request.flame, "functions": request.functions,
		"mappings": request.mappings, "frames": request.frames, "table": request.plainTable,
	}[view]
	if panel == nil {
		return nil, fmt.Errorf("there is no view %q", view)
	}
	selected, err := r.selection()
	if err != nil {
		return nil, err
	}
	return panel(r, selected)
}

// Close releases the heap dump that was opened last.
func (v *Viewer) Close() {
	v.heaps.mutex.Lock()
	defer v.heaps.mutex.Unlock()
	v.heaps.drop()
}
