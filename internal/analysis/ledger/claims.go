package ledger

import (
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/ownership"
	"github.com/memcensus/memcensus/internal/model"
)

// isAllocator reports whether a category is one that a provider may describe under its own name.
func isAllocator(heaps model.Heaps, category string) bool {
	heap := heaps.Of(category)
	return category == model.CategoryStacks || heap.HasOwnMappings() && heap.Name == category
}

// The sizes of single claims are clamped, so that no sum of them overflows.
const (
	largestClaim          = 1 << 40
	largestEffectiveClaim = 1 << 56
)

// maxChain bounds how many allocators deep a claim's row is named.
const maxChain = 32

// place is where a node's bytes lie.
type place struct {
	category string // empty if it is not known
	prefix   string // of the node's row, with a final "/"
	// absent is the part of the node's bytes that was measured not to be resident, and measuredAt
	// the node that was: this one, or one that holds it.
	absent     float64
	measuredAt string
	// beside marks bytes that are no part of the footprint.
	beside bool
}

// placer finds where the nodes of one process lie.
type placer struct {
	*AnalyzedDump
	process *model.ProcessSample
	heaps   model.Heaps
	known   map[ownership.Index]place // of inner nodes
}

// claim adds bytes to a row, and draws them from the pool of a category.
func (l *ledger) claim(path, category string, bytes int64) {
	l.add(path, bytes)
	l.pool(category).claimed += bytes
}

// sizeOf returns the clamped size of a node, which may be nil.
func sizeOf(node *ownership.Node) int64 {
	if node == nil {
		return 0
	}
	return max(0, min(node.Size.OrZero(), largestClaim))
}

// segmentCategory returns the category of the shared memory that the process's own heaps declare.
// It is empty if the footprint has none.
func (p *placer) segmentCategory() (category string) {
	for i := range p.Dump.Objects {
		if object := &p.Dump.Objects[i]; object.Counted && p.process.Heaps.OfSegment(object.Name).Name != "" {
			category = object.Category()
		}
	}
	return category
}

// addClaims enters the process's leaves, and returns the bytes of those that have
// no category.
func (l *ledger) addClaims(p *placer) (unplaced int64) {
	if p.process.Dialect == model.DialectTotals {
		l.addByTotals(p)
		return 0
	}
	first, end := p.Graph.Of(p.process.Proc)
	for n := first; n < end; n++ {
		node := &p.Graph.Nodes[n]
		if node.Leaf && node.Kind != "" && p.process.Dialect == model.DialectKinds {
			l.addByKind(p, node)
			continue
		}
		bytes := int64(min(node.Effective, largestEffectiveClaim))
		if !node.Leaf || !node.Size.IsKnown() || bytes <= 0 {
			continue
		}
		at := p.locate(n, 0)
		path := p.rowPath(n, at)
		if model.Under(node.Path, model.TracingRoot) {
			path = p.overheadPath(at)
		}
		l.add(path, bytes)
		switch absent := int64(float64(bytes) * at.absent); {
		case at.category == "":
			unplaced += bytes
		case at.beside:
			l.correct(path, at.category, BesideFootprint, bytes)
		default:
			bearer := path
			if path != at.measuredAt && at.measuredAt != "" && model.Under(path, at.measuredAt) {
				bearer = at.measuredAt + "/" + NotResident // it is not known which of that node's parts is absent
			}
			l.correct(bearer, model.RootOf(path), NotResident, absent)
			l.pool(at.category).claimed += bytes - absent
			if heap := p.heaps.Of(path); at.prefix == "" && heap.HasOwnMappings() && heap.IsObjectsPath(path) {
				l.open = append(l.open, path)
			}
		}
	}
	return unplaced
}

// overheadPath keeps a heap profiler's cost beside the heap that it describes.
func (p *placer) overheadPath(at place) string {
	for i := range p.process.Nodes {
		if model.Under(p.process.Nodes[i].Path, model.CategoryMalloc) {
			return model.CategoryMalloc + "/" + Overhead
		}
	}
	if at.category == "" {
		return Overhead
	}
	return at.category + "/" + Overhead
}

// rowPath names the row of a node. Elements that only link nodes are left out.
func (p *placer) rowPath(n ownership.Index, at place) string {
	path := p.Graph.Nodes[n].Path
	if at.category != "" && (model.Under(path, model.SharedMemoryRoot) || model.Under(path, model.GlobalRoot)) {
		return at.category
	}
	last := strings.LastIndexByte(path, '/')
	if last > 0 && (path[last+1:] == ownership.Unspecified || strings.HasPrefix(path[last+1:], "__")) {
		path = path[:last]
	}
	return at.prefix + path
}

// locate finds where a node's bytes lie: by its own addresses, else by what it was
// allocated from, else wherever its parent's do.
func (p *placer) locate(n ownership.Index, depth int) place {
	node := &p.Graph.Nodes[n]
	if at, ok := p.known[n]; ok {
		return at
	}
	var at place
	switch {
	case node.Owns != ownership.None && depth < maxChain:
		at = p.locate(node.Owns, depth+1)
		if at.category != "" {
			at.prefix = p.rowPath(node.Owns, at) + "/"
		}
	case node.Parent != ownership.None:
		at = p.locate(node.Parent, depth)
	case isAllocator(p.heaps, node.Path) || node.Path == model.CategoryAnonymous:
		at.category = node.Path
	}
	if node.Reported != nil {
		p.refine(&at, node)
	}
	if !node.Leaf {
		if p.known == nil {
			p.known = map[ownership.Index]place{}
		}
		p.known[n] = at
	}
	return at
}

// refine applies what a node says of its own segment or addresses.
func (p *placer) refine(at *place, node *ownership.Node) {
	category, absent := measure(node)
	if segment := node.Reported.Segment; segment != (model.FileID{}) {
		for i := range p.Dump.Objects {
			if object := &p.Dump.Objects[i]; object.File == segment {
				category = object.Category()
			}
		}
	}
	if category == "" {
		if absent > at.absent {
			at.absent, at.measuredAt = absent, node.Path
		}
		return
	}
	// Shared and file pages can be resident without this process having mapped them.
	isShared := model.Under(category, model.CategoryShared)
	if isShared || category == model.CategoryFile {
		*at = place{category: category, prefix: category + "/", beside: !isShared || p.standsBeside(category)}
		return
	}
	if at.category == "" {
		at.prefix = category + "/"
	}
	at.category, at.absent, at.measuredAt = category, absent, node.Path
}

func (p *placer) standsBeside(category string) bool {
	for i := range p.Dump.Objects {
		if object := &p.Dump.Objects[i]; object.Counted && object.Category() == category {
			return false
		}
	}
	return true
}

// measure returns the category that holds most of a node's addresses, and the
// part of its size that is not resident.
func measure(node *ownership.Node) (category string, absent float64) {
	if len(node.Reported.Ranges) == 0 {
		return "", 0
	}
	sizes := map[string]float64{}
	var total float64
	for _, span := range node.Reported.Ranges {
		total += float64(span.Size)
		if resident, known := span.Resident.Get(); known {
			absent += max(0, float64(span.Size)-float64(resident))
		}
		sizes[span.Category] += float64(span.Size)
		if span.Category != "" && (category == "" || sizes[span.Category] > sizes[category]) {
			category = span.Category
		}
	}
	return category, absent / max(total, float64(node.Size.OrZero()), 1)
}
