package malloc

import (
	"fmt"
	"slices"

	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/malloc/tracker"
	"github.com/memcensus/memcensus/internal/units"
)

// WatchBlocks implements source.BlockChecker.
func (i *instance) WatchBlocks(subject source.Subject, request source.Request) bool {
	s := i.source
	s.mutex.Lock()
	defer s.mutex.Unlock()
	p := s.findFresh(subject.Proc, request.Generation)
	if p == nil || !p.seesMalloc() || p.failure() != "" {
		return false
	}
	p.heap.Watch()
	return true
}

// blockCheck is the comparison of a heap with the blocks that providers named.
type blockCheck struct {
	inventory *tracker.Inventory
	named     []source.NamedBlocks
	// seesAll is true if every live block is in the inventory.
	seesAll bool
}

// stateToCheck ends the watch, and returns the heap as it stands.
func (s *Source) stateToCheck(p *process, named []source.NamedBlocks) state {
	defer p.heap.Unwatch()
	if len(named) == 0 {
		return p.state(p.heap.Now())
	}
	inventory := p.heap.Inventory()
	if inventory == nil {
		st := p.state(p.heap.Now())
		st.problems = append(st.problems, problem(
			"its dark matter is unknown, because the heap changed too much while providers answered; "+
				"make them quicker, or raise --heap-interval"))
		return st
	}
	st := p.state(inventory.Snapshot)
	st.check = &blockCheck{inventory, named, s.interval == 0 && len(st.problems) == 0}
	return st
}

// checked returns the state with its rows split by who reported their blocks. It is slow, and so
// must not be called under the mutex.
func (st state) checked() state {
	if st.check == nil {
		return st
	}
	var strays int
	st.snapshot, strays = st.check.inventory.Check(st.check.named)
	if st.check.seesAll && strays > 0 {
		st.problems = append(slices.Clip(st.problems), problem(fmt.Sprintf(
			"providers named %s at which no live block starts; name the pointers that malloc returned",
			units.Plural(strays, "address"))))
	}
	return st
}
