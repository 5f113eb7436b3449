package glibc

import (
	"errors"
	"slices"

	"github.com/memcensus/memcensus/internal/source/allocator"
)

// Small free chunks wait in the fastbins, singly linked, and their headers call
// them live. There can be millions, in any order. To follow the links in the target
// would take a system call for each, so the walk notes the first word of every small
// chunk that could be such a link, and the lists are followed in those notes.

// suspect is a chunk that may be in a fastbin.
type suspect struct {
	// addressAndBin has the number of the bin in the bits that alignment leaves free.
	addressAndBin uint64
	link          uint64
}

func (s suspect) span() span {
	start := allocator.AlignDown(s.addressAndBin, headerSize)
	return span{Start: start, End: start + fastbinSize(int(s.addressAndBin-start))}
}

// linkScrambleShift says how glibc scrambles a link since 2.32: it is xored with its own address,
// shifted right by so many bits.
const linkScrambleShift = 12

// maxSuspects bounds our own memory for one arena.
const maxSuspects = 16_000_000

// visited takes the place of a link that has been followed. No chunk lies there.
const visited = 1

var errBrokenFastbin = errors.New("a fastbin is broken")

func fastbinSize(bin int) uint64 { return minChunkSize + uint64(bin)*headerSize }

func (a *arena) fastbin(bin int) uint64 {
	if !a.malloc.hasFastbins {
		return 0
	}
	return a.field(a.malloc.atFastbins() + bin*wordSize)
}

// fastSizes has bit n set if the bin for chunks of 16n bytes holds any.
func (a *arena) fastSizes() (bits uint64) {
	for bin := range fastbinCount {
		if a.fastbin(bin) != 0 {
			bits |= 1 << (fastbinSize(bin) / headerSize)
		}
	}
	return bits
}

func (a *arena) noteSuspect(h heap, address, size uint64) error {
	link, _, err := h.Pair(address + headerSize)
	if err != nil {
		return err
	}
	// An estimate cannot try one kind of link after the other.
	if isPlain := a.walk.plainLinks || a.isEstimate && a.couldHoldChunk(link); !isPlain {
		link ^= (address + headerSize) >> linkScrambleShift
	}
	if link == 0 || a.couldHoldChunk(link) {
		a.suspects = append(a.suspects, suspect{address | (size-minChunkSize)/headerSize, link})
	}
	if len(a.suspects) > maxSuspects {
		return errTooManySuspects
	}
	return nil
}

func (a *arena) couldHoldChunk(address uint64) bool {
	return address%headerSize == 0 && address >= a.heaps[0].Start && address < a.heaps[len(a.heaps)-1].End
}

// touchesSuspect reports whether a suspect lies next to a hole. The chunk after the hole must have
// been looked at.
func (a *arena) touchesSuspect(hole span) bool {
	return len(a.suspects) > 0 && a.suspects[len(a.suspects)-1].span().End >= hole.Start
}

// addFastbins adds the chunks in fastbins to the holes.
func (a *arena) addFastbins() error {
	if a.fastSizes() == 0 {
		return nil
	}
	index := newSuspectIndex(a.suspects)
	for bin := range fastbinCount {
		for address := a.fastbin(bin); address != 0; {
			chunk := index.find(address | uint64(bin))
			if chunk == nil || address%headerSize != 0 {
				return errBrokenFastbin
			}
			address, chunk.link = chunk.link, visited
			if err := a.walk.Advance(headerSize); err != nil {
				return err
			}
		}
	}
	return a.mergeVisited()
}

// suspectIndex keeps the first key of each group of suspects. A search through all
// of them would miss the processor's cache at most of its steps.
type suspectIndex struct {
	suspects []suspect
	firsts   []uint64
}

const suspectsInGroup = 16

func newSuspectIndex(suspects []suspect) suspectIndex {
	index := suspectIndex{suspects: suspects}
	for group := range slices.Chunk(suspects, suspectsInGroup) {
		index.firsts = append(index.firsts, group[0].addressAndBin)
	}
	return index
}

func (x suspectIndex) find(addressAndBin uint64) *suspect {
	after, _ := slices.BinarySearch(x.firsts, addressAndBin+1)
	for i := max(0, after-1) * suspectsInGroup; i < min(after*suspectsInGroup, len(x.suspects)); i++ {
		if x.suspects[i].addressAndBin == addressAndBin {
			return &x.suspects[i]
		}
	}
	return nil
}

// mergeVisited keeps the holes in the order of their addresses.
func (a *arena) mergeVisited() error {
	var merged []span
	holes := a.holes
	for _, s := range a.suspects {
		if s.link != visited {
			continue
		}
		chunk := s.span()
		for ; len(holes) > 0 && holes[0].Start < chunk.Start; holes = holes[1:] {
			merged = append(merged, holes[0])
		}
		if freedTwice := len(holes) > 0 && holes[0].Start == chunk.Start; freedTwice && a.isEstimate {
			continue
		} else if freedTwice {
			return errBrokenFastbin
		}
		a.classes.addLive(chunk.Size(), -1)
		a.classes.addFree(chunk.Size())
		if n := len(merged) - 1; n >= 0 && merged[n].End == chunk.Start {
			merged[n].End = chunk.End
		} else {
			merged = append(merged, chunk)
		}
	}
	merged = append(merged, holes...)
	a.holes = merged
	return nil
}
