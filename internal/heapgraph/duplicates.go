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
	fingerprint := g.Details.Fingerprinter()
	hashes := make([]uint64, 0, count)
	for n := range g.Nodes() {
		if isString(n) {
			hashes = append(hashes, fingerprint(n))
		}
	}
	clearUnique(hashes)

	tally := copyTally{Graph: g, position: map[uint64]int32{}, counted: newBitset(g.Len())}
	for n := range g.Nodes() {
		if isString(n) {
			if hashes[0] != 0 {
				tally.add(n, hashes[0])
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

// clearUnique zeroes most of the hashes that occur only once, as most do, to keep them out of a map.
func clearUnique(hashes []uint64) {
	const hashesPerWord = 4
	filter := make([]struct{ once, twice uint32 }, 1<<bits.Len(uint(len(hashes)/hashesPerWord)))
	mask := uint64(len(filter) - 1)
	for _, hash := range hashes {
		word, bit := &filter[hash&mask], uint32(1)<<(hash>>59)
		word.twice |= word.once & bit
		word.once |= bit
	}
	for i, hash := range hashes {
		hashes[i] *= uint64(filter[hash&mask].twice >> (hash >> 59) & 1)
	}
}

// copyTally groups strings by their hash, and sums the size of each group.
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
