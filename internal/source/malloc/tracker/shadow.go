package tracker

import (
	"iter"
	"maps"
)

const (
	cellBytes    = 32 // glibc's smallest chunk, so no two of its blocks share a cell
	cellsPerLeaf = 128
	leavesPerDir = 512
	leafBytes    = cellBytes * cellsPerLeaf
	dirBytes     = leafBytes * leavesPerDir

	// Larger blocks are too far apart to pay for a leaf.
	maxCellBlock = 1<<11 - 1
	// maxShadowKiB bounds one shadow. Further blocks go to the hashed table.
	maxShadowKiB = 512 << 10
)

// cell is a small block, packed. From the low end: 1, the address within the
// cell in 5 bits, the size in 11, the generation in 15 and the site in 32.
type cell uint64

func fitsCell(b block) bool { return b.size <= maxCellBlock && b.generation < 1<<15 }

func pack(b block) cell {
	return 1 | cell(b.address%cellBytes)<<1 | cell(b.size)<<6 | cell(b.generation)<<17 | cell(b.site)<<32
}

func (c cell) holds(address uint64) bool { return uint64(c)%64 == 1|address%cellBytes<<1 }

// unpack returns no block for an empty cell.
func (c cell) unpack(address uint64) block {
	return block{address * uint64(c&1), int64(c >> 6 & maxCellBlock), uint32(c >> 32), uint32(c) >> 17}
}

type leaf [cellsPerLeaf]cell

type directory struct {
	leaves [leavesPerDir]*leaf
	owned  [leavesPerDir]bool // for each leaf, whether no other directory has it
	// owner is the shadow, as of its last fork, that may write to this directory.
	owner *ownership
}

type ownership struct{ _ byte }

// shadow mirrors the heap with a cell for every 32 bytes. Blocks that the
// program uses together lie together here too, which makes it several times
// quicker than hashing when every allocation is recorded.
type shadow struct {
	directories map[uint64]*directory
	// recent holds directories that are known to be writable.
	recent  [64]recentDirectory
	self    *ownership
	usedKiB int
	touched cell // keeps the compiler from dropping the reads of touch
}

type recentDirectory struct {
	key uint64
	*directory
}

// recentFor spreads out glibc's arenas, which lie 32 directories apart.
func (s *shadow) recentFor(key uint64) *recentDirectory {
	return &s.recent[(key+key/32*11)%uint64(len(s.recent))]
}

func (s *shadow) touch(address uint64) {
	if d := s.recentFor(address / dirBytes).directory; d != nil {
		if l := d.leaves[address/leafBytes%leavesPerDir]; l != nil {
			s.touched ^= l[address/cellBytes%cellsPerLeaf]
		}
	}
}

func newShadow() *shadow { return &shadow{directories: map[uint64]*directory{}, self: &ownership{}} }

func (s *shadow) fork() *shadow {
	s.self = &ownership{}
	clear(s.recent[:])
	return &shadow{directories: maps.Clone(s.directories), self: &ownership{}, usedKiB: s.usedKiB}
}

// read returns the cell of an address, which is empty if there is none.
func (s *shadow) read(address uint64) cell {
	if d := s.directories[address/dirBytes]; d != nil {
		if l := d.leaves[address/leafBytes%leavesPerDir]; l != nil {
			return l[address/cellBytes%cellsPerLeaf]
		}
	}
	return 0
}

// runs yields the first address of each run of leaves. Their blocks may have been freed since.
func (s *shadow) runs() iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for key, d := range s.directories {
			for i, l := range &d.leaves {
				if l != nil && (i == 0 || d.leaves[i-1] == nil) && !yield(key*dirBytes+uint64(i)*leafBytes) {
					return
				}
			}
		}
	}
}

// cell returns the cell of an address for writing, or nil if there is none and
// none is to be made.
func (s *shadow) cell(address uint64, create bool) *cell {
	key, index := address/dirBytes, address/leafBytes%leavesPerDir
	recent := s.recentFor(key)
	if recent.key != key || recent.directory == nil {
		recent.key, recent.directory = key, s.claim(key, create)
		if recent.directory == nil {
			return nil
		}
	}
	if !recent.owned[index] && !s.claimLeaf(recent.directory, index, create) {
		return nil
	}
	// Without this test the compiler's own would read the leaf's first line: a cache miss.
	if l := recent.leaves[index]; l != nil {
		return &l[address/cellBytes%cellsPerLeaf]
	}
	return nil
}

func (s *shadow) claim(key uint64, create bool) *directory {
	const directoryKiB = 5
	old := s.directories[key]
	if old != nil && old.owner == s.self || old == nil && !s.grant(directoryKiB, create) {
		return old
	}
	private := &directory{owner: s.self}
	if old != nil {
		private.leaves = old.leaves
	}
	s.directories[key] = private
	return private
}

func (s *shadow) claimLeaf(d *directory, index uint64, create bool) bool {
	const leafKiB = 1
	old := d.leaves[index]
	if old == nil && !s.grant(leafKiB, create) {
		return false
	}
	private := new(leaf)
	if old != nil {
		*private = *old
	}
	d.leaves[index], d.owned[index] = private, true
	return true
}

func (s *shadow) grant(kib int, wanted bool) bool {
	if !wanted || s.usedKiB >= maxShadowKiB {
		return false
	}
	s.usedKiB += kib
	return true
}
