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

	texts, counted := numberTexts(hashes), newBitset(g.Len())
	for n := range g.Nodes() {
		if !isString(n) {
			continue
		}
		// A string without a copy must not be charged for storage that it shares with one that has copies.
		if number := hashes[0]; number != 0 && texts[number-1].Count > 1 {
			texts[number-1].addCopy(n, g.sizeWithStorage(n, counted))
		}
		hashes = hashes[1:]
	}
	duplicates := slices.Clone(slices.DeleteFunc(texts, func(d Duplicate) bool { return d.Count < 2 }))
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

// numberTexts replaces each hash but 0 by the number of its text, from 1. It returns the texts, with only their counts.
func numberTexts(hashes []uint64) (texts []Duplicate) {
	numbers := map[uint64]int32{}
	for i, hash := range hashes {
		if hash == 0 {
			continue
		}
		number, known := numbers[hash]
		if !known {
			texts = append(texts, Duplicate{Example: None})
			number, numbers[hash] = int32(len(texts)), int32(len(texts))
		}
		texts[number-1].Count++
		hashes[i] = uint64(number)
	}
	return texts
}

func (d *Duplicate) addCopy(n NodeID, bytes int64) {
	d.Bytes += bytes
	if d.Example == None {
		d.Example = n
	} else {
		d.Wasted += bytes
	}
}

// sizeWithStorage returns the size of a string and of its arrays. An array that strings share counts only once.
func (g *Graph) sizeWithStorage(n NodeID, counted bitset) int64 {
	bytes := g.Shallow(n)
	for _, edge := range g.edgesOf(n) {
		if storage := edge.To(); g.Class(storage).Kind == PrimitiveArray && !counted.has(uint32(storage)) {
			counted.add(uint32(storage))
			bytes += g.Shallow(storage)
		}
	}
	return bytes
}
