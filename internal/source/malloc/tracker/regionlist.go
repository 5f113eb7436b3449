package tracker

import (
	"iter"
	"slices"
	"sort"

	"github.com/memcensus/memcensus/internal/source/malloc/wire"
)

// chunkRegions is the most that a chunk holds.
const chunkRegions = 256

// chunk is some neighbouring regions, at least one. Only its owner may write to it.
type chunk struct {
	regions []region
	owner   *ownership
}

// regionList holds regions that do not overlap, in the order of their addresses. It is kept in chunks, so
// that a change moves few of them, and a fork shares those that neither side changes.
type regionList struct {
	chunks []chunk
	count  int
	self   *ownership
}

func (l *regionList) fork() regionList {
	l.self = &ownership{}
	return regionList{slices.Clone(l.chunks), l.count, &ownership{}}
}

// find returns the first chunk that reaches beyond an address, or the number of chunks.
func (l *regionList) find(address uint64) int {
	return sort.Search(len(l.chunks), func(i int) bool {
		regions := l.chunks[i].regions
		return regions[len(regions)-1].End() > address
	})
}

// within yields the parts of regions that lie in a span.
func (l *regionList) within(span wire.Span) iter.Seq[region] {
	return func(yield func(region) bool) {
		for _, c := range l.chunks[l.find(span.Start):] {
			first, last := wire.Overlapping(c.regions, span)
			for _, r := range c.regions[first:last] {
				if !yield(r.part(span.Start, span.End())) {
					return
				}
			}
			if last < len(c.regions) {
				return
			}
		}
	}
}

// part returns what a region has of the addresses from start to end.
func (r region) part(start, end uint64) region {
	start, end = max(r.Start, start), min(r.End(), end)
	r.Span = wire.Span{Start: start, Size: end - min(start, end)}
	return r
}

// cut removes a span, and returns the parts of regions that lay in it.
func (l *regionList) cut(span wire.Span) (removed []region) {
	for at := l.find(span.Start); at < len(l.chunks); at = l.find(span.Start) {
		regions := l.chunks[at].regions
		first, last := wire.Overlapping(regions, span)
		if first == last {
			break
		}
		for _, r := range regions[first:last] {
			removed = append(removed, r.part(span.Start, span.End()))
		}
		ends := [...]region{regions[first].part(0, span.Start), regions[last-1].part(span.End(), ^uint64(0))}
		l.replace(at, first, last, slices.DeleteFunc(ends[:], func(r region) bool { return r.Size == 0 })...)
	}
	return removed
}

// insert adds a region at addresses that are free, and joins it with neighbours that are alike.
func (l *regionList) insert(r region) {
	if len(l.chunks) == 0 {
		l.chunks, l.count = append(l.chunks, chunk{[]region{r}, l.self}), 1
		return
	}
	at := min(l.find(r.Start), len(l.chunks)-1)
	regions := l.chunks[at].regions
	first, last := wire.Overlapping(regions, r.Span)
	if first > 0 && regions[first-1].End() == r.Start && regions[first-1].origin == r.origin {
		first--
		r.Start, r.Size = regions[first].Start, regions[first].Size+r.Size
	}
	if last < len(regions) && regions[last].Start == r.End() && regions[last].origin == r.origin {
		r.Size += regions[last].Size
		last++
	}
	l.replace(at, first, last, r)
}

// replace puts other regions in the place of some in one chunk.
func (l *regionList) replace(at, first, last int, with ...region) {
	c := &l.chunks[at]
	if c.owner != l.self {
		*c = chunk{slices.Clone(c.regions), l.self}
	}
	c.regions = slices.Replace(c.regions, first, last, with...)
	l.count += len(with) - (last - first)
	switch count := len(c.regions); {
	case count == 0:
		l.chunks = slices.Delete(l.chunks, at, at+1)
	case count > chunkRegions:
		lower, upper := slices.Clone(c.regions[:count/2]), slices.Clone(c.regions[count/2:])
		l.chunks = slices.Replace(l.chunks, at, at+1, chunk{lower, l.self}, chunk{upper, l.self})
	}
}
