package malloc

import (
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source/malloc/wire"
	"github.com/memcensus/memcensus/internal/target"
)

const (
	inheritedPath = model.MallocLive + "/inherited"
	ownPath       = model.MallocLive + "/own"
)

func node(path string, size int64) model.Node {
	return model.NewNode(path, model.Known(size))
}

// nodes returns the claims of a process. sample may be nil.
func (p *process) nodes(sample *model.ProcessSample) ([]model.Node, []model.Edge) {
	if sample == nil {
		sample = &model.ProcessSample{}
	}
	usage := p.heap.Usage()
	tracing := p.overhead.node(sample.Maps)
	home := model.NewNode(model.TracingHome, model.Amount{}) // says that the shim's memory is not from malloc
	nodes, edges := []model.Node{tracing, home}, []model.Edge{{Source: tracing.ID, Target: home.ID}}
	// After an attach the shim knows only part of what is live, so the sizes are left to the walk of the heap.
	if p.group.attached || !p.seesMalloc() || p.failure() != "" || p.wasPaused && usage.HighWater == 0 {
		return nodes, edges
	}

	nodes = append(nodes, node(model.MallocLive, usage.Live))
	if usage.Inherited > 0 {
		nodes = append(nodes, node(inheritedPath, usage.Inherited), node(ownPath, usage.Live-usage.Inherited))
	}
	// Only glibc's mappings can be recognized, and blocks that were missed would pass for free.
	hello := &p.group.hello
	if hello.OtherAllocator || hello.Bypassed || p.usesLinked || p.wasPaused || p.heap.Lost > 0 {
		return nodes, edges
	}
	if held, known := p.slack.held(sample); known {
		liveThere := usage.Live - p.heap.LargeOutside(p.slack.holds)
		nodes = append(nodes, node(model.MallocFree, max(held-liveThere, 0)))
	}
	return nodes, edges
}

// slack remembers the allocator's mappings from the last detailed dump.
type slack struct {
	spans []wire.Span // sorted
	// resident is their memory, and anonymous that of the whole process at the time.
	resident  int64
	anonymous model.Amount
}

// held returns the memory in the allocator's mappings. Between detailed dumps
// it errs low: any memory that the process gave back is taken to be from here,
// and none that it gained.
func (s *slack) held(sample *model.ProcessSample) (bytes int64, known bool) {
	anonymous := sample.RSSAnon.Plus(sample.Swap)
	if len(sample.Maps) > 0 {
		*s = slack{anonymous: anonymous}
		for i := range sample.Maps {
			if m := &sample.Maps[i]; m.Category == model.CategoryMalloc {
				s.spans = append(s.spans, wire.Span{Start: m.Start, Size: m.Size})
				s.resident += m.Anonymous + m.Swap
			}
		}
	}
	bytes = s.resident
	if anonymous.IsKnown() && s.anonymous.IsKnown() {
		bytes -= max(s.anonymous.OrZero()-anonymous.OrZero(), 0)
	}
	return bytes, len(s.spans) > 0
}

func (s *slack) holds(address uint64) bool {
	first, last := wire.Overlapping(s.spans, wire.Span{Start: address, Size: 1})
	return first < last
}

// overhead is the shim's private memory in a process.
type overhead struct {
	tables   wire.Span
	measured int64 // at the last detailed dump
}

// node returns the claim for that memory. It has no Ranges: the tables are mostly untouched,
// and its size is what is resident.
func (o *overhead) node(maps []model.Mapping) model.Node {
	if len(maps) > 0 {
		o.measured = 0
		// Its share, since a fork leaves most of the tables in common.
		m := target.MappingAt(maps, o.tables.Start)
		if m != nil && m.Start == o.tables.Start && m.Size <= o.tables.Size {
			o.measured = m.PSS + m.Swap
		}
	}
	return model.NewNode(model.TracingRoot, model.Known(o.measured), model.BytesEntry(model.ResidentEntry, o.measured))
}
