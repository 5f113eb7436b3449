package malloc

import (
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source/malloc/owners"
	"github.com/memcensus/memcensus/internal/source/malloc/tracker"
	"github.com/memcensus/memcensus/internal/source/malloc/wire"
	"github.com/memcensus/memcensus/internal/target"
)

const (
	inheritedPath = model.MallocInherited
	ownPath       = model.MallocLive + "/own"
)

func node(path string, size int64) model.Node {
	return model.NewNode(path, model.Known(size))
}

// claims is what the nodes of a process are made from, at one moment.
type claims struct {
	tracker.Usage
	tracing model.Node
	// knowsLive is true if Usage is all that is live, and knowsFree if the rest of malloc's memory is then free.
	knowsLive, knowsFree bool
}

func (p *process) claims(sample *model.ProcessSample) claims {
	c := claims{Usage: p.heap.Usage(), tracing: p.overhead.node(sample.Maps)}
	// After an attach the shim knows only part of what is live, so the sizes are left to the walk of the heap.
	c.knowsLive = !p.group.attached && p.seesMalloc() && p.failure() == "" && (!p.wasPaused || c.HighWater > 0)
	if p.python == wire.PythonFreeThreaded {
		// Its objects lie in malloc's memory. Those that a fork has inherited are not followed.
		c.Live += c.Objects
		c.knowsLive = c.knowsLive && !p.proc.Forked
	}
	// Blocks that were missed would pass for free.
	c.knowsFree = c.knowsLive && (!p.group.hello.Bypassed || p.usesLinked) && !p.wasPaused && p.heap.Lost == 0
	return c
}

// nodes returns the claims as nodes. apart is the live bytes that lie outside the addresses of slack.
func (c claims) nodes(sample *model.ProcessSample, slack *slack, apart int64) ([]model.Node, []model.Edge) {
	home := model.NewNode(model.TracingHome, model.Amount{}) // says that the shim's memory is not from malloc
	nodes, edges := []model.Node{c.tracing, home}, []model.Edge{{Source: c.tracing.ID, Target: home.ID}}
	if !c.knowsLive {
		return nodes, edges
	}
	live := node(model.MallocLive, c.Live)
	if absent := slack.absent(c.Live); absent > 0 {
		live.Ranges = []model.Range{model.NotResident(uint64(absent))}
	}
	nodes = append(nodes, live)
	if c.Inherited > 0 {
		nodes = append(nodes, node(inheritedPath, c.Inherited), node(ownPath, c.Live-c.Inherited))
	}
	if c.knowsFree && len(slack.Pooled) > 0 {
		nodes = append(nodes, node(model.MallocFree, max(slack.held(sample)-(c.Live-apart), 0)))
	}
	return nodes, edges
}

// slack remembers the allocator's memory from the last detailed dump.
type slack struct {
	owners.Malloc
	// live is the live bytes at the time, and anonymous the memory of the whole process.
	live      int64
	anonymous model.Amount
}

// held returns the memory in which the allocator keeps blocks together. Between detailed dumps
// it errs low: any memory that the process gave back is taken to be from here,
// and none that it gained.
func (s *slack) held(sample *model.ProcessSample) int64 {
	anonymous := sample.RSSAnon.Plus(sample.Swap)
	if anonymous.IsKnown() && s.anonymous.IsKnown() {
		return s.Resident - max(s.anonymous.OrZero()-anonymous.OrZero(), 0)
	}
	return s.Resident
}

// absent returns the live bytes that are not resident, which would otherwise be taken out of other memory.
// Between detailed dumps, whatever was freed is taken to be from those.
func (s *slack) absent(live int64) int64 {
	return s.Untouched + max(0, s.live-s.Apart-s.Resident) - max(0, s.live-live)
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
