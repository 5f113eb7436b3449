package hotspot

import (
	"cmp"
	"errors"
	"slices"

	"github.com/memcensus/memcensus/internal/target"
)

const (
	// The parts of G1's heap object, and of an object that it points to, that are searched.
	heapObjectWords = 256
	mapperWords     = 4
	// lowestAddress is the lowest that a process can map.
	lowestAddress = 64 << 10
	smallestPage  = 4096
	// tableAlignment is the most that a table is rounded up by.
	tableAlignment = 2 << 20
)

// tableRatios are the bytes of heap for one byte of a mark bitmap, and of a card table
// with each card size.
var tableRatios = []uint64{64, 128, 256, 512, 1024}

// tables returns the addresses reserved for the collector's tables.
func (r *reader) tables(heap Span) []Span {
	if r.isG1() {
		return r.g1Tables(heap)
	}
	// Other kinds of barrier have something else in this place.
	cards := r.member(r.static("BarrierSet::_barrier_set"), "CardTableBarrierSet::_card_table")
	if r.member(cards+r.fields["CardTable::_whole_heap"], "MemRegion::_start") != heap.Start {
		return nil
	}
	return []Span{{r.member(cards, "CardTable::_byte_map"), r.member(cards, "CardTable::_byte_map_size")}}
}

func (r *reader) isG1() bool {
	return r.static("HeapRegion::GrainBytes") != 0 || r.static("G1HeapRegion::GrainBytes") != 0
}

// g1Tables finds them by shape, since HotSpot does not export these fields. The heap object
// points to a mapper for each table, which begins with the table's bounds. Bounds count
// only if they are whole pages, and span just what such a table needs for this heap.
func (r *reader) g1Tables(heap Span) (tables []Span) {
	for _, mapper := range r.probe(r.static("Universe::_collectedHeap"), heapObjectWords) {
		if mapper%wordSize != 0 || mapper < lowestAddress || heap.Overlap(mapper, mapper+1) > 0 {
			continue
		}
		words := r.probe(mapper, mapperWords)
		for i := 1; i+1 < len(words); i++ {
			table := Span{words[i], words[i+1] - words[i]}
			fits := func(ratio uint64) bool { return table.Size-heap.Size/ratio < min(tableAlignment, heap.Size/ratio) }
			overlaps := func(other Span) bool { return other.Overlap(table.Start, table.Start+table.Size) > 0 }
			if table.Start != 0 && (table.Start|table.Size)%smallestPage == 0 &&
				slices.ContainsFunc(tableRatios, fits) && !overlaps(heap) && !slices.ContainsFunc(tables, overlaps) {
				tables = append(tables, table)
			}
		}
	}
	return tables
}

// probe returns the words at an address that is only a guess, and so may well be unmapped.
func (r *reader) probe(address uint64, count int) []uint64 {
	words, err := r.words(address, count)
	if !errors.Is(err, target.ErrUnmapped) {
		r.err = cmp.Or(r.err, err)
	}
	return words
}
