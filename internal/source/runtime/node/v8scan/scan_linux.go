package v8scan

import (
	"context"
	"fmt"
	"math"
	"math/bits"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/target"
)

// Counts is what a snapshot would have to describe.
type Counts struct {
	Objects, References int64
	// Indexes is the number of positions at which some array or hash table holds an
	// object. It is about the length of the longest.
	Indexes int64
	// WeakEntries counts the entries of WeakMaps and WeakSets.
	WeakEntries int64
	// Functions counts those in the source, and not their closures. A getter or setter is one more.
	Functions int64
	// Text is the most that the strings take as UTF-8, as far as a snapshot quotes them.
	Text int64
}

const (
	// quotedLength is how much of a string a snapshot holds.
	quotedLength = 1024
	// The bits of a string's type.
	stringForm, sequential, external, oneByte = 7, 0, 2, 8

	// A pointer's two lowest bits are 01, or 11 if it is weak.
	tagMask, strongTag = 3, 1

	// These bound the work that a hostile process can cause.
	maxMaps, maxReadOnly, maxIndex = 1 << 22, 1 << 22, 1 << 30
	// fewestMaps is far below what a Node has that has just started.
	fewestMaps = 100
)

// Scan counts what lies in the mappings in heap. maps has all of the process's.
func Scan(ctx context.Context, process target.Process, maps, heap []model.Mapping) (Counts, error) {
	l, err := readLayout(process, maps)
	if err != nil {
		return Counts{}, err
	}
	m, err := OpenMemory(process)
	if err != nil {
		return Counts{}, fmt.Errorf("its memory cannot be read: %w", err)
	}
	defer m.Close()
	s := &scan{
		layout: l, metaMaps: map[uint64]bool{}, shapes: map[uint64]shape{},
		blocks: map[uint64]block{}, values: map[uint64]bool{},
	}
	for _, pass := range []visitor{s.findMetaMaps, s.findMaps, s.findValues, s.count} {
		if err := m.each(ctx, heap, pass); err != nil {
			return Counts{}, err
		}
	}
	if len(s.shapes) < fewestMaps || len(s.shapes) >= maxMaps {
		return Counts{}, ErrUnknownLayout
	}
	for _, word := range s.indexes {
		s.Indexes += int64(bits.OnesCount64(word))
	}
	return s.Counts, nil
}

// block describes one of V8's pages.
type block struct{ isHeap, isReadOnly, hasMaps bool }

type scan struct {
	layout
	Counts
	metaMaps map[uint64]bool
	shapes   map[uint64]shape // by the pointer to the map
	blocks   map[uint64]block // by address divided by blockBytes
	// values holds the read-only objects that a program can see. It is true of those that
	// are named by their index, like any object, and false of undefined, null and so on.
	values  map[uint64]bool
	indexes []uint64 // a set of bits

	// The object that count has come to, and its first words.
	start   uint64
	current shape
	header  [5]uint64
}

func (s *scan) findMetaMaps(in *model.Mapping, address uint64, words []uint64) {
	found := block{isHeap: true, isReadOnly: in.Perms&model.PermWrite == 0}
	s.blocks[address/blockBytes], s.blocks[(address+wordBytes*uint64(len(words))-1)/blockBytes] = found, found
	for i, word := range words {
		if word == address+wordBytes*uint64(i)+strongTag && len(s.metaMaps) < maxMaps {
			s.metaMaps[word] = true
		}
	}
}

func (s *scan) findMaps(_ *model.Mapping, address uint64, words []uint64) {
	for i := 0; i+1 < len(words) && len(s.shapes) < maxMaps; i++ {
		if words[i]&tagMask == strongTag && s.metaMaps[words[i]] {
			pointer := address + wordBytes*uint64(i) + strongTag
			s.shapes[pointer] = s.shapeOf(words[i+1])
			b := s.blocks[pointer/blockBytes]
			b.hasMaps = true
			s.blocks[pointer/blockBytes] = b
		}
	}
}

func (s *scan) findValues(in *model.Mapping, address uint64, words []uint64) {
	for i := 0; i < len(words) && in.Perms&model.PermWrite == 0 && len(s.values) < maxReadOnly; i++ {
		found, isMap := s.shapes[words[i]]
		kind := int(found.instanceType)
		if isMap && (kind < s.firstNonString || kind == s.symbol || kind == s.number || kind == s.oddball) {
			s.values[address+wordBytes*uint64(i)+strongTag] = kind != s.oddball
		}
	}
}

func (s *scan) count(_ *model.Mapping, address uint64, words []uint64) {
	for i, word := range words {
		at := address + wordBytes*uint64(i)
		var target block
		if word&strongTag != 0 {
			target = s.blocks[word/blockBytes]
		}
		if target.hasMaps {
			if found, isMap := s.shapes[word]; isMap {
				s.begin(at, found)
				continue
			}
		}
		index := (at - s.start) / wordBytes
		if index < uint64(len(s.header)) {
			s.readHeader(index, word)
		}
		isNamed, isValue := true, target.isHeap
		if target.isReadOnly {
			isNamed, isValue = s.values[word]
		}
		if !isValue {
			continue
		}
		s.References++
		if isNamed && !s.current.hasFixedSize && index < maxIndex {
			s.References++ // an element is listed for the array and again for its store
			s.markIndex(index)
		}
	}
}

func (s *scan) begin(at uint64, found shape) {
	const mapAndPrototype, getterAndSetter = 2, 2
	s.start, s.current = at, found
	s.Objects++
	s.References += mapAndPrototype
	switch int(found.instanceType) {
	case s.function:
		s.Functions++
	case s.accessors:
		s.Functions += getterAndSetter
	}
}

// readHeader takes a string's length, or the counts that a hash table starts with.
func (s *scan) readHeader(index, word uint64) {
	s.header[index] = word
	kind := int(s.current.instanceType)
	switch form := kind & stringForm; {
	case kind < s.firstNonString && index == 1 && (form == sequential || form == external):
		bytesEach := uint64(3)
		if kind&oneByte != 0 {
			bytesEach = 2
		}
		s.Text += int64(bytesEach * min(word>>32, quotedLength))
	case kind >= s.firstNonString && !s.current.hasFixedSize && index == uint64(len(s.header)-1):
		// A weak table is known by its three counts, and by two slots for each entry.
		const counts, slotsEach = 3, 2
		length := s.header[1]>>32 | s.header[1]&math.MaxUint32 // newer versions leave it untagged
		entries, capacity := s.header[2]>>32, s.header[4]>>32
		if length == counts+slotsEach*capacity && bits.OnesCount64(capacity) == 1 && entries <= capacity {
			s.WeakEntries += int64(entries)
		}
	}
}

func (s *scan) markIndex(index uint64) {
	for uint64(len(s.indexes)) <= index/64 {
		s.indexes = append(s.indexes, 0)
	}
	s.indexes[index/64] |= 1 << (index % 64)
}
