package jemalloc

import (
	"errors"

	"github.com/memcensus/memcensus/internal/source/allocator"
	"github.com/memcensus/memcensus/internal/target"
)

const (
	// maxVariables bounds the search in a module's variables, and maxPointers what is kept of them.
	maxVariables = 256 << 20
	maxPointers  = 1 << 18
	// maxProbes is how many entries of a supposed table are checked. The first may be the end of an
	// extent that starts in another table, and some may be changing.
	maxProbes = 6
	// maxCandidates bounds the supposed tables. jemalloc has a few dozen other pointers into its first arena.
	maxCandidates = 512
)

// location says where one copy of jemalloc keeps its state.
type location struct {
	root uint64
	geometry
	// firstBlock is the block that holds the first arena.
	firstBlock uint64
	// classes has the series of sizes that it may use.
	classes []sizeClasses
}

// locate finds the tree. One variable points at the start of the first arena's blocks, and the slots of the
// root are among those that point into them.
func (w *walk) locate(h *heap) (*location, error) {
	if h.variables.Size() > maxVariables || h.variables.End <= h.variables.Start {
		return nil, h.absence(errUnknown)
	}
	pointers, classes, swapErr := w.scanVariables(h.variables)
	if swapErr != nil && !errors.Is(swapErr, allocator.ErrSwapped) {
		return nil, swapErr
	}
	// The first leaf takes a second block. Without one, jemalloc has been set up and never used.
	candidates, hasGrown := 0, false
	for _, base := range pointers {
		first := allocator.AlignDown(base.value, blockAlignment)
		if base.value-first >= firstBlockHeader {
			continue
		}
		w.blocks = w.blocks[:0]
		size, link, err := w.blockAt(first)
		if size != 0 && link == 0 {
			err = w.addArena(first)
		}
		if err != nil {
			return nil, err
		}
		hasGrown = hasGrown || len(w.blocks) > 1
		for i := 0; i < len(pointers) && len(w.blocks) > 0 && candidates < maxCandidates; i++ {
			if _, isKnown := w.findBlock(pointers[i].value); !isKnown {
				continue
			}
			candidates++
			if root, g, err := w.rootOf(pointers[i], h.variables); err != nil {
				return nil, err
			} else if root != 0 {
				return &location{root, g, first, classes}, nil
			}
		}
	}
	switch {
	case swapErr != nil:
		return nil, h.absence(swapErr)
	case hasGrown:
		return nil, errUnknown
	case candidates == 0:
		return nil, h.absence(errUnknown)
	}
	return nil, allocator.ErrUnused
}

// absence returns the reason for finding no tree. It is given only if the module is known to be jemalloc.
func (h *heap) absence(reason error) error {
	if h.isCertain {
		return reason
	}
	return allocator.ErrUnused
}

// scanVariables returns the variables that may point at tables, and the size classes that the module may use.
// It gives ErrSwapped with all that it could read.
func (w *walk) scanVariables(variables span) (pointers []word, classes []sizeClasses, err error) {
	classes = allSizeClasses
	// From 5.2 on the sizes are a variable. Before that no option changes a slab, so the slabs tell.
	matched := make([]int, len(allSizeClasses))
	err = w.Words(variables, func(address, value uint64) {
		if value%recordAlignment == 0 && len(pointers) < maxPointers && w.Maps.HoldsAnonymous(value) {
			pointers = append(pointers, word{address, value})
		}
		for i, sizes := range allSizeClasses {
			if value != sizes[matched[i]] {
				matched[i] = 0
			}
			if value == sizes[matched[i]] {
				matched[i]++
			}
			if matched[i] == tellingClasses {
				classes, matched[i] = allSizeClasses[i:i+1], 0
			}
		}
	})
	return pointers, classes, err
}

var errProbed = errors.New("enough entries were seen")

// rootOf returns the root of which p is a slot, or 0. If it is one, the entries below it lead to records
// whose addresses fit the entries' places, and the high bits of such an address are the slot's index.
func (w *walk) rootOf(p word, variables span) (root uint64, g geometry, err error) {
	for _, g = range geometries {
		if !w.mayBeTable(p.value, g) {
			continue
		}
		levels := g.levels()
		shift, probes := g.addressBits-levels[0], 0
		t := traversal{walk: w, geometry: g, visit: func(e entry) error {
			r, err := w.readRecord(e.record)
			if err != nil {
				return err
			}
			s := r.span(g)
			start := p.address - s.Start>>shift*wordSize
			if s.Start != 0 && s.End > s.Start && s.Start%(1<<shift) == e.page &&
				variables.Holds(start) && variables.Holds(start+wordSize<<levels[0]-1) {
				root = start
			}
			probes++
			if root != 0 || probes == maxProbes {
				return errProbed
			}
			return nil
		}}
		err = ignoreDamage(t.table(p.value, levels[1:], 0))
		if root != 0 {
			return root, g, nil
		} else if err != nil && !errors.Is(err, errProbed) {
			return 0, g, err
		}
	}
	return 0, g, nil
}

// mayBeTable reports whether a table below the root would fit into the block at an address.
func (w *walk) mayBeTable(address uint64, g geometry) bool {
	i, _ := w.findBlock(address)
	return g.pageSize() >= target.PageSize && w.blocks[i].End-address >= wordSize<<g.levels()[1]
}
