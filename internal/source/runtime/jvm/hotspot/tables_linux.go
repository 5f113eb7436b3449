package hotspot

import (
	"encoding/binary"
	"slices"
)

const (
	// The parts of G1's heap object, and of an object that it points to, that are searched.
	heapObjectBytes = 2048
	mapperBytes     = 32
	// tableAlignment is the most that a table is rounded up by.
	tableAlignment = 2 << 20
)

// tableRatios are the bytes of heap for one byte of a mark bitmap, and of a card table
// with each card size.
var tableRatios = []uint64{64, 128, 256, 512, 1024}

// Tables returns the addresses reserved for the collector's card tables and, with G1,
// its mark bitmaps and offset table. They never move.
func (s *Structs) Tables() (tables []Span) {
	heap := s.Heap()
	if heap.Size == 0 {
		return nil
	}
	if s.isG1() {
		return s.g1Tables(heap)
	}
	// Other kinds of barrier have something else in this place.
	cards := s.member(s.static("BarrierSet::_barrier_set"), "CardTableBarrierSet::_card_table")
	if s.member(cards+s.fields["CardTable::_whole_heap"], "MemRegion::_start") != heap.Start {
		return nil
	}
	return []Span{{s.member(cards, "CardTable::_byte_map"), s.member(cards, "CardTable::_byte_map_size")}}
}

func (s *Structs) isG1() bool {
	return s.static("HeapRegion::GrainBytes") != 0 || s.static("G1HeapRegion::GrainBytes") != 0
}

// g1Tables goes by shape, since HotSpot does not export these fields. The heap object
// points to a mapper for each table, which begins with the table's bounds. Bounds count
// only if they are whole pages, and span just what such a table needs for this heap.
func (s *Structs) g1Tables(heap Span) (tables []Span) {
	for _, mapper := range s.words(s.static("Universe::_collectedHeap"), heapObjectBytes) {
		if mapper%wordSize != 0 || mapper < 1<<16 || heap.Overlap(mapper, mapper+1) > 0 {
			continue
		}
		words := s.words(mapper, mapperBytes)
		for i := 1; i+1 < len(words); i++ {
			table := Span{words[i], words[i+1] - words[i]}
			fits := func(ratio uint64) bool { return table.Size-heap.Size/ratio < min(tableAlignment, heap.Size/ratio) }
			overlaps := func(other Span) bool { return other.Overlap(table.Start, table.Start+table.Size) > 0 }
			if table.Start != 0 && (table.Start|table.Size)%4096 == 0 && slices.ContainsFunc(tableRatios, fits) &&
				!overlaps(heap) && !slices.ContainsFunc(tables, overlaps) {
				tables = append(tables, table)
			}
		}
	}
	return tables
}

// words returns as many as can be read.
func (s *Structs) words(address uint64, size int) (words []uint64) {
	buffer := make([]byte, size)
	size, _ = s.memory.ReadAt(buffer, int64(address))
	for word := range slices.Chunk(buffer[:size/wordSize*wordSize], wordSize) {
		words = append(words, binary.NativeEndian.Uint64(word))
	}
	return words
}
