package sourcetest

import (
	"encoding/binary"
	"maps"
	"slices"

	"github.com/memcensus/memcensus/internal/target"
)

// Memory is a sparse address space, for the states that cannot be arranged in a real process at will. It
// has the methods of target.Memory with which a heap is walked.
type Memory struct {
	target.Memory
	// OnRead, unless nil, runs after each read.
	OnRead func(address uint64)
	// Disturbed holds the pages that a real read would have faulted in or copied.
	Disturbed []uint64

	states map[uint64]target.PageState
	bytes  map[uint64][]byte
	// written holds the address of each word that Put has written.
	written map[uint64]bool
}

// NewMemory returns one in which every page is absent.
func NewMemory() *Memory {
	return &Memory{states: map[uint64]target.PageState{}, bytes: map[uint64][]byte{}, written: map[uint64]bool{}}
}

// SetState puts the pages of a range in a state.
func (m *Memory) SetState(start, size uint64, state target.PageState) {
	for i := range target.PageCount(start, size) {
		m.states[start/target.PageSize+i] = state
	}
}

// Put writes words from an aligned address on, and makes their pages private.
func (m *Memory) Put(address uint64, words ...uint64) {
	for _, word := range words {
		page := address / target.PageSize
		if m.bytes[page] == nil {
			m.bytes[page] = make([]byte, target.PageSize)
		}
		binary.NativeEndian.PutUint64(m.bytes[page][address%target.PageSize:], word)
		m.states[page], m.written[address] = target.Private, true
		address += uint64(binary.Size(word))
	}
}

// Scribble takes a fuzzer's input as pairs of words: which of the words written so far to replace, and with what.
func (m *Memory) Scribble(input []byte) {
	const wordSize = 8
	places := slices.Sorted(maps.Keys(m.written))
	for ; len(input) >= 2*wordSize; input = input[2*wordSize:] {
		place := binary.LittleEndian.Uint64(input) % uint64(len(places))
		m.Put(places[place], binary.LittleEndian.Uint64(input[wordSize:]))
	}
}

// Seed returns the input with which Scribble puts a word at an address that has been written.
func (m *Memory) Seed(address, word uint64) []byte {
	place := slices.Index(slices.Sorted(maps.Keys(m.written)), address)
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, uint64(place)), word)
}

// PageStates implements target.Pages.
func (m *Memory) PageStates(address uint64, into []target.PageState) error {
	for i := range into {
		into[i] = m.states[address/target.PageSize+uint64(i)]
	}
	return nil
}

// ReadResident implements target.Memory.
func (m *Memory) ReadResident(into []byte, address uint64, state target.PageState) error {
	clear(into)
	for done := uint64(0); done < uint64(len(into)); {
		page, at := (address+done)/target.PageSize, (address+done)%target.PageSize
		if m.states[page] < state {
			m.Disturbed = append(m.Disturbed, page*target.PageSize)
		}
		if content := m.bytes[page]; content != nil {
			copy(into[done:], content[at:])
		}
		done += target.PageSize - at
	}
	if m.OnRead != nil {
		m.OnRead(address)
	}
	return nil
}
