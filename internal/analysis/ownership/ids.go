package ownership

import (
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/memcensus/memcensus/internal/model"
)

// ambiguous is where an id leads that several nodes have.
const ambiguous Index = -2

// endpoints is the nodes that an edge joins.
type endpoints struct{ source, target Index }

// findEndpoints looks up the ids of each edge of each report: in that report,
// and failing that in all of them.
func findEndpoints(reports []report) [][]endpoints {
	found := make([][]endpoints, len(reports))
	var table idTable
	gaps := false
	for i, rep := range reports {
		if len(rep.edges) > 0 {
			found[i] = slices.Repeat([]endpoints{{None, None}}, len(rep.edges))
			table.fill(reports[i : i+1])
			gaps = !table.complete(found[i], rep.edges) || gaps
		}
	}
	if gaps && len(reports) > 1 {
		table.fill(reports)
		for i, rep := range reports {
			table.complete(found[i], rep.edges)
		}
	}
	return found
}

// idTable says which node has an id. It is a hash table with linear probing
// because, unlike a map, that can be read ahead: see batchSize.
type idTable struct {
	slots []idSlot
	// salt is random, so that a report cannot choose ids that collide.
	salt uint64
}

type idSlot struct {
	id   uint64
	node Index
	used bool
}

// fill replaces the content of the table with the nodes of reports.
func (t *idTable) fill(reports []report) {
	size := 1
	for _, rep := range reports {
		size += 2 * len(rep.nodes)
	}
	t.slots, t.salt = slices.Grow(t.slots[:0], size)[:size], rand.Uint64()
	clear(t.slots)
	for _, rep := range reports {
		placed := rep.placed
		for batch := range slices.Chunk(rep.nodes, batchSize) {
			t.touchHomes(batch, nil)
			for i := range batch {
				t.note(batch[i].ID, placed[i])
			}
			placed = placed[len(batch):]
		}
	}
}

func (t *idTable) note(id uint64, n Index) {
	switch slot := t.slot(id); {
	case n == None:
	case !slot.used:
		*slot = idSlot{id, n, true}
	case slot.node != n:
		slot.node = ambiguous
	}
}

// complete looks up the endpoints that are still None, and reports whether it
// found them all.
func (t *idTable) complete(found []endpoints, edges []model.Edge) bool {
	all := true
	find := func(n *Index, id uint64) {
		if *n != None {
			return
		}
		if slot := t.slot(id); slot.used {
			*n = slot.node
		} else {
			all = false
		}
	}
	for batch := range slices.Chunk(edges, batchSize) {
		t.touchHomes(nil, batch)
		for i, edge := range batch {
			find(&found[i].source, edge.Source)
			find(&found[i].target, edge.Target)
		}
		found = found[len(batch):]
	}
	return all
}

// slot returns the slot that holds id, or the free one that would.
func (t *idTable) slot(id uint64) *idSlot {
	i := t.home(id)
	for t.slots[i].used && t.slots[i].id != id {
		i++
		if i == len(t.slots) {
			i = 0
		}
	}
	return &t.slots[i]
}

func (t *idTable) home(id uint64) int {
	const goldenRatio = 0x9e3779b97f4a7c15
	high, low := bits.Mul64(id^t.salt, goldenRatio)
	home, _ := bits.Mul64((high^low)*goldenRatio, uint64(len(t.slots)))
	return int(home)
}
