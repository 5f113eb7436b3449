package ownership

import (
	"cmp"
	"slices"
	"strings"
)

// keyed stands for one element of some slice while that is being sorted.
type keyed struct {
	key      uint64
	index    int32
	packedAt uint32 // where its path is, if it is sorted by path
}

// sorter sorts in linear time, and stably. Comparing a million paths with each
// other would take longer than all the rest of Resolve.
type sorter struct {
	spare []keyed
	runs  []run
}

// run is a span of paths that is still to be sorted.
type run struct {
	first, end int32
	equal      int // leading bytes that its paths are known to share
}

// fewItems is the length below which comparing beats counting.
const fewItems = 64

func (s *sorter) byKey(items []keyed) {
	if len(items) < fewItems {
		slices.SortStableFunc(items, func(a, b keyed) int { return cmp.Compare(a.key, b.key) })
		return
	}
	var varying uint64
	for _, item := range items {
		varying |= item.key ^ items[0].key
	}
	s.spare = slices.Grow(s.spare[:0], len(items))
	from, to := items, s.spare[:len(items)]
	for shift := 0; shift < 64; shift += 8 {
		if byte(varying>>shift) != 0 {
			distribute(to, from, shift)
			from, to = to, from
		}
	}
	copy(items, from)
}

// distribute copies from into to, ordered by the byte of the key at shift.
func distribute(to, from []keyed, shift int) {
	var next [256]int32
	for _, item := range from {
		next[byte(item.key>>shift)]++
	}
	var start int32
	for digit, count := range next {
		next[digit], start = start, start+count
	}
	for _, item := range from {
		digit := byte(item.key >> shift)
		to[next[digit]] = item
		next[digit]++
	}
}

// byPath puts items in depth-first order. It sorts them by a few bytes of
// their paths, and then each run of equals by the next few.
func (s *sorter) byPath(paths packedPaths, sorted []keyed) {
	if len(sorted) < 2 {
		return
	}
	for s.runs = append(s.runs, run{0, int32(len(sorted)), 0}); len(s.runs) > 0; {
		next := s.runs[len(s.runs)-1]
		s.runs = s.runs[:len(s.runs)-1]
		items, equal := sorted[next.first:next.end], next.equal

		equal += loadKeys(paths, items, equal)
		s.byKey(items)

		for first, end := next.first, next.first; first < next.end; first = end {
			for end < next.end && sorted[end].key == sorted[first].key {
				end++
			}
			if end-first > 1 && byte(sorted[first].key) > keyBytes {
				s.runs = append(s.runs, run{first, end, equal + keyBytes})
			}
		}
	}
}

// loadKeys gives items the keys of their paths from the byte equal on. If a
// sample suggests that all have more in common, it skips that and says how much.
func loadKeys(paths packedPaths, items []keyed, equal int) (skipped int) {
	load := func(common string) bool {
		for i, path := range paths.each(items) {
			rest, ok := strings.CutPrefix(path[equal:], common)
			if !ok {
				return false
			}
			items[i].key = pathKey(rest)
		}
		return true
	}
	common := paths.of(items[0])[equal:]
	for i := len(items) - 1; i > 0; i -= 1 + len(items)/16 {
		common = common[:commonPrefix(common, paths.of(items[i])[equal:])]
	}
	if load(common) {
		return len(common)
	}
	load("")
	return 0
}

const keyBytes = 7

// pathKey packs the start of path into a number that sorts as the path does.
// Its lowest byte is the length, or keyBytes+1 if there is more.
func pathKey(path string) uint64 {
	key := uint64(min(len(path), keyBytes+1))
	for i := range min(len(path), keyBytes) {
		key |= uint64(rank[path[i]]) << (56 - 8*i)
	}
	return key
}

// rank moves "/" before all other bytes, so that a/b comes before a-b.
var rank = func() (rank [256]byte) {
	for b := range rank {
		rank[b] = byte(b)
		if b < '/' {
			rank[b]++
		}
	}
	rank['/'] = 0
	return rank
}()

// comparePaths is the order that byPath gives.
func comparePaths(a, b string) int {
	shared := commonPrefix(a, b)
	return cmp.Compare(pathKey(a[shared:]), pathKey(b[shared:]))
}

func commonPrefix(a, b string) int {
	limit, n := min(len(a), len(b)), 0
	for n+8 <= limit && a[n:n+8] == b[n:n+8] {
		n += 8
	}
	for n < limit && a[n] == b[n] {
		n++
	}
	return n
}
