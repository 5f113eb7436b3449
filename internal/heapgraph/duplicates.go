package heapgraph

import (
	"cmp"
	"math/bits"
	"slices"
)

// Duplicate is a text that several strings hold.
type Duplicate struct {
	Example NodeID
	Total         // of all the copies and their storage
	Wasted  int64 // what sharing one copy would save
}

func findDuplicates(g *Graph) []Duplicate {
	isString := func(n NodeID) bool { return g.Class(n).Kind == String }
	count := 0
	for n := range g.Nodes() {
		if isString(n) {
			count++
		}
	}
	// Most strings are unique. A filter keeps nearly all of those out of the map.
	filterSize := 1 << min(bits.Len(uint(count))+3, 30)
	once, twice := newBitset(filterSize), newBitset(filterSize)
	bit := func(hash uint64) uint32 { return uint32(hash) & uint32(filterSize-1) }

	fingerprint := g.Details.Fingerprinter()
	hashes := make([]uint64, 0, count)
	for n := range g.Nodes() {
		if isString(n) {
			hash := fingerprint(n)
			hashes = append(hashes, hash)
			if once.has(bit(hash)) {
				twice.add(bit(hash))
			}
			once.add(bit(hash))
		}
	}

	tally := copyTally{Graph: g, position: map[uint64]int32{}, counted: newBitset(g.Len())}
	for n := range g.Nodes() {
		if isString(n) {
			if hash := hashes[0]; hash != 0 && twice.has(bit(hash)) {
				tally.add(n, hash)
			}
			hashes = hashes[1:]
		}
	}
	duplicates := slices.Clone(slices.DeleteFunc(tally.texts, func(d Duplicate) bool { return d.Count < 2 }))
	slices.SortFunc(duplicates, func(a, b Duplicate) int {
		return cmp.Or(cmp.Compare(b.Wasted, a.Wasted), cmp.Compare(a.Example, b.Example))
	})
	return duplicates
}

type copyTally struct {
	*Graph
	texts    []Duplicate
	position map[uint64]int32
	counted  bitset // storage that strings share costs only once
}

func (t *copyTally) add(n NodeID, hash uint64) {
	bytes := t.Shallow(n)
	for _, edge := range t.edgesOf(n) {
		if storage := edge.To(); t.Class(storage).Kind == PrimitiveArray && !t.counted.has(uint32(storage)) {
			t.counted.add(uint32(storage))
			bytes += t.Shallow(storage)
		}
	}
	if i, ok := t.position[hash]; ok {
		t.texts[i].add(bytes)
		t.texts[i].Wasted += bytes
		return
	}
	t.position[hash] = int32(len(t.texts))
	t.texts = append(t.texts, Duplicate{Example: n, Total: Total{1, bytes}})
}
