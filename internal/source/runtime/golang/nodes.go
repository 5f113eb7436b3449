package golang

import (
	"path"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
)

const heapPath = "go/heap"

// nodes returns the same nodes as the SDK reports from inside, with the same meanings.
func (c *counters) nodes() []model.Node {
	heap := model.NewNode(heapPath, model.Known(c.objects),
		model.NumberEntry("object_count", model.UnitObjects, c.objectCount),
		model.NumberEntry(model.CyclesEntry, "cycles", int64(c.collections)),
		model.BytesEntry(model.TotalAllocatedEntry, c.totalAllocated))
	if live, known := c.live.Get(); known {
		heap.Entries = append(heap.Entries, model.BytesEntry(model.LiveAfterGCEntry, live))
	}
	return []model.Node{
		heap,
		model.NewNode("go/unused", model.Known(c.unused)),
		model.NewNode("go/free", model.Known(c.free), model.BytesEntry("released", c.released)),
		model.NewNode("go/stacks", model.Known(c.stacks)),
		model.NewNode("go/metadata", model.Known(c.metadata)),
	}
}

// measurement is a residency, and the sizes of the moment at which it was taken.
type measurement struct {
	residency
	absent    int64 // counted by the runtime, and not resident
	anonymous int64 // the whole process's memory
}

func anonymousMemory(kernel *model.ProcessSample) int64 {
	return kernel.RSSAnon.OrZero() + kernel.Swap.OrZero()
}

func newMeasurement(r residency, c *counters, kernel *model.ProcessSample) *measurement {
	// With madvdontneed=0 released pages stay until the kernel needs them, and the
	// ledger has a row for those.
	r.released = max(0, r.released-kernel.LazyFree.OrZero())
	// The bitmaps count as in use what processors have set aside, so only their
	// resident part can be set against the counters.
	return &measurement{r, max(0, c.committed-r.inUse-r.free) + r.untouchedMetadata, anonymousMemory(kernel)}
}

// nodes returns what only the kernel knows. If the measurement is an earlier one, all
// that the process has gained since is taken to have been absent then.
// A nil measurement gives only the version.
func (m *measurement) nodes(version string, kernel *model.ProcessSample) []model.Node {
	root := model.NewNode(wellknown.Go, model.Amount{}, model.TextEntry("version", version))
	if m == nil {
		return []model.Node{root}
	}
	if !m.lacksBitmaps {
		root.Entries = append(root.Entries,
			model.BytesEntry("in_use_resident", m.inUse), model.BytesEntry("free_resident", m.free))
	}
	absent := max(0, m.absent-max(0, anonymousMemory(kernel)-m.anonymous))
	root.Entries = append(root.Entries, model.BytesEntry("not_resident", absent))
	if absent > 0 {
		root.Ranges = []model.Range{model.NotResident(uint64(absent))}
	}
	nodes := []model.Node{root, model.NewNode("go/globals", model.Known(m.globals))}
	if m.released > 0 {
		nodes = append(nodes, model.NewNode("go/released", model.Known(m.released)))
	}
	return nodes
}

// restNode names the anonymous memory that is not the runtime's.
func restNode(e *executable, subject source.Subject) model.Node {
	maps := func(prefixes ...string) bool {
		return slices.ContainsFunc(subject.Sample.Maps, func(m model.Mapping) bool {
			return m.Perms&model.PermExec != 0 && slices.ContainsFunc(prefixes,
				func(p string) bool { return strings.HasPrefix(path.Base(m.Path), p) })
		})
	}
	mallocIsKnown := !e.holdsC && !maps("libc.", "ld-musl")
	if maps("libc.so.6", "libc-2.") {
		mallocIsKnown = !subject.Covered.Has(model.CategoryMalloc, source.Unreadable)
	}
	if mallocIsKnown {
		return model.NewNode("mmap", model.Amount{},
			model.TextEntry(model.RestEntry, "mapped by the program, outside the Go runtime and malloc"))
	}
	return model.NewNode("malloc-or-mmap", model.Amount{},
		model.TextEntry(model.RestEntry, "outside the Go runtime; malloc's part of it could not be told apart"))
}

func regions(heap []span, globals span) []source.Region {
	var regions []source.Region
	for _, pages := range append(slices.Clip(heap), globals) {
		regions = append(regions, source.Region{Start: pages.start, Size: pages.size(), Category: wellknown.Go})
	}
	return regions
}
