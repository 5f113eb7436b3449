package heapgraph

import (
	"cmp"
	"hash/crc32"
	"iter"
	"slices"
)

// Baseline is the summary of a heap that a comparison with a later one needs. Keeping
// only this means that the two heaps are never in memory together.
type Baseline struct {
	Traits
	Total   Total
	Classes map[string]ClassTotal

	// identities is sorted by id. It is empty unless the runtime has StableIDs.
	identities []identity
}

type identity struct {
	id    uint64
	class uint32 // a hash of its name
}

// ByName sums the classes of each name, whatever their loaders.
func (h *Heap) ByName() map[string]ClassTotal {
	totals := map[string]ClassTotal{}
	for id, class := range h.ByClass {
		if name := h.Classes[id].Name; class.Count > 0 {
			sum := totals[name]
			totals[name] = ClassTotal{Total: sum.Plus(class.Total), Retained: sum.Retained + class.Retained}
		}
	}
	return totals
}

// Baseline returns what Since and a comparison of classes need.
func (h *Heap) Baseline() *Baseline {
	b := &Baseline{Traits: h.Traits, Total: h.Total(), Classes: h.ByName()}
	if h.StableIDs {
		hashes := h.classHashes()
		b.identities = make([]identity, h.Len())
		for n := range h.Nodes() {
			b.identities[n] = identity{h.ID(n), hashes[h.ClassOf[n]]}
		}
		slices.SortFunc(b.identities, func(x, y identity) int { return cmp.Compare(x.id, y.id) })
	}
	return b
}

func (g *Graph) classHashes() []uint32 {
	hashes := make([]uint32, len(g.Classes))
	for i, class := range g.Classes {
		hashes[i] = crc32.ChecksumIEEE([]byte(class.Name))
	}
	return hashes
}

// NewObjects are the objects that a baseline did not have.
type NewObjects struct {
	Total
	ByClass []ClassShare
	Holders []Holding // largest first

	heap  *Heap
	isNew bitset
}

// Holding counts the new objects whose nearest old dominator is Node.
type Holding struct {
	Node NodeID
	Total
}

// Since returns the objects that are new, or nil if ids cannot tell. That is so without
// StableIDs, and for two processes, where one id often names objects of different classes.
func (h *Heap) Since(before *Baseline) *NewObjects {
	// An object changes its class now and then: a string is flattened, an element detached.
	const maxChangedDivisor = 20 // up to 1/20 of the old objects may do so
	if len(before.identities) == 0 || !h.StableIDs {
		return nil
	}
	a := &NewObjects{heap: h, isNew: newBitset(h.Len() + 1)}
	hashes, classes := h.classHashes(), h.newTally()
	compareID := func(x identity, id uint64) int { return cmp.Compare(x.id, id) }
	var changed int64
	for n := range h.Nodes() {
		i, isOld := slices.BinarySearchFunc(before.identities, h.ID(n), compareID)
		if !isOld {
			a.isNew.add(uint32(n))
			a.add(h.Shallow(n))
			classes.add(n)
		} else if before.identities[i].class != hashes[h.ClassOf[n]] {
			changed++
		}
	}
	if changed > (int64(h.Len())-a.Count)/maxChangedDivisor {
		return nil
	}
	a.ByClass, a.Holders = classes.shares(), a.findHolders()
	return a
}

func (a *NewObjects) findHolders() []Holding {
	h := a.heap
	totals := map[NodeID]Total{}
	holderOf := make([]NodeID, h.Len())
	for n := range h.Subtree(h.Top()) {
		if !a.isNew.has(uint32(n)) {
			continue
		}
		holder := h.Dominator(n)
		if a.isNew.has(uint32(holder)) {
			holder = holderOf[holder]
		}
		holderOf[n] = holder
		if holder != h.Top() && h.Class(holder).Kind != Synthetic {
			totals[holder] = totals[holder].Plus(Total{1, h.Shallow(n)})
		}
	}
	var holders []Holding
	for n, total := range totals {
		holders = append(holders, Holding{n, total})
	}
	slices.SortFunc(holders, func(x, y Holding) int {
		return cmp.Or(cmp.Compare(y.Bytes, x.Bytes), cmp.Compare(x.Node, y.Node))
	})
	return holders
}

// Nodes yields the new objects.
func (a *NewObjects) Nodes() iter.Seq[NodeID] {
	return func(yield func(NodeID) bool) {
		for n := range a.heap.Nodes() {
			if a.isNew.has(uint32(n)) && !yield(n) {
				return
			}
		}
	}
}
