package anonymize

import (
	"regexp"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
)

// sourceHeapName matches the names that the recorder's own sources give their heaps.
var sourceHeapName = regexp.MustCompile(`^[a-z][a-z0-9_-]*$`)

// isOwnWord reports whether a name is a category of ours, or a heap that one of the recorder's
// sources declares. The analyses depend on such a name, and no user chose it.
func (s *scrubber) isOwnWord(name string) bool {
	return categories[name] || name != "" && s.sourceHeaps.Of(name).Name == name
}

// noteSourceHeaps takes the declarations of the dump that is filtered next.
func (s *scrubber) noteSourceHeaps(heaps model.Heaps) {
	s.sourceHeaps = slices.DeleteFunc(slices.Clone(heaps), func(h model.Heap) bool {
		return !sourceHeapName.MatchString(h.Name)
	})
}

// dumpHeap filters one of a dump's declarations. A source's own words stay as they are.
func (n nodeNames) dumpHeap(heap model.Heap) model.Heap {
	if n.isOwnWord(heap.Name) {
		heap.Segments = each(heap.Segments, n.objectName)
		return heap
	}
	return n.heap(heap)
}

// heap filters a declaration. Its names and paths change as those of the nodes and the objects
// that it describes do, so that it goes on describing them.
func (n nodeNames) heap(heap model.Heap) model.Heap {
	name := heap.Name
	below := func(path string) string { return strings.TrimPrefix(n.path(name+"/"+path), n.path(name)+"/") }
	heap.Name, heap.Parent = n.path(heap.Name), n.path(heap.Parent)
	heap.Objects, heap.Segments = each(heap.Objects, below), each(heap.Segments, n.objectName)
	heap.Parts = each(heap.Parts, func(part model.Part) model.Part {
		part.Path, part.Advice = below(part.Path), n.text(part.Advice)
		return part
	})
	for _, text := range []*string{&heap.Title, &heap.ProfileAdvice, &heap.TrimAdvice} {
		*text = n.value(*text, heap.Name != name)
	}
	for _, pattern := range []*string{&heap.LibraryFrames, &heap.RuntimeFrames, &heap.ClosureFrames} {
		*pattern = n.text(*pattern)
	}
	return heap
}
