// Package span finds the address ranges that contain an address.
package span

import (
	"cmp"
	"iter"
	"slices"
	"sort"
)

// Index maps ranges, which may nest and overlap, to values. Its zero value is
// empty.
type Index[T any] struct {
	entries []entry[T]
	sorted  bool
}

type entry[T any] struct {
	start, end uint64
	reach      uint64 // the largest end of this and all earlier entries
	value      T
}

// Grow makes room for count more ranges.
func (x *Index[T]) Grow(count int) { x.entries = slices.Grow(x.entries, count) }

// Add records that value covers the addresses from start up to, but without, end.
func (x *Index[T]) Add(start, end uint64, value T) {
	x.entries = append(x.entries, entry[T]{start: start, end: end, value: value})
	x.sorted = false
}

// Containing yields the start and value of each range that holds address, the
// latest start first.
func (x *Index[T]) Containing(address uint64) iter.Seq2[uint64, T] {
	x.sort()
	return func(yield func(uint64, T) bool) {
		after := sort.Search(len(x.entries), func(i int) bool { return x.entries[i].start > address })
		for i := after - 1; i >= 0 && x.entries[i].reach > address; i-- {
			if e := &x.entries[i]; e.end > address && !yield(e.start, e.value) {
				return
			}
		}
	}
}

func (x *Index[T]) sort() {
	if x.sorted {
		return
	}
	slices.SortFunc(x.entries, func(a, b entry[T]) int { return cmp.Compare(a.start, b.start) })
	var reach uint64
	for i := range x.entries {
		reach = max(reach, x.entries[i].end)
		x.entries[i].reach = reach
	}
	x.sorted = true
}
