package hprof

import (
	"iter"
	"maps"
	"math/bits"
	"slices"

	"github.com/memcensus/memcensus/internal/heapgraph"
)

const (
	regionBits       = 28
	objectsPerBucket = 2
)

// index finds an object by its id.
//
// Ids are addresses, and objects mostly point to their neighbours. So unlike a
// hash table it keeps them in order, which makes most look-ups hit the cache.
// Each region of the address space that is in use is divided into equal buckets
// that hold a few objects each.
type index struct {
	entries []entry  // by id
	regions []region // by address
	first   []uint32 // each bucket's first entry, and a final end marker
}

// entry packs an id's offset in its region into the upper 32 bits, and the object's number into the lower.
type entry uint64

func (e entry) distance() uint32       { return uint32(e >> 32) }
func (e entry) node() heapgraph.NodeID { return heapgraph.NodeID(e) }

type region struct {
	low, high   uint64 // ids
	count       uint32
	shift       uint8
	firstBucket uint32
}

func (r *region) bucket(id uint64) uint32 { return r.firstBucket + uint32((id-r.low)>>r.shift) }

func newIndex(ids *heapgraph.Column) *index {
	x := &index{regions: findRegions(ids), entries: make([]entry, ids.Len())}
	var buckets uint32
	for i := range x.regions {
		r := &x.regions[i]
		r.firstBucket = buckets
		r.shift = uint8(bits.Len64((r.high - r.low) / uint64(r.count/objectsPerBucket+1)))
		buckets = r.bucket(r.high) + 1
	}

	// A counting sort into the buckets, then a sort of each.
	x.first = make([]uint32, buckets+1)
	for n := range ids.Len() {
		id := ids.At(n)
		x.first[x.regionOf(id).bucket(id)]++
	}
	for b := range buckets {
		x.first[b+1] += x.first[b]
	}
	for n := ids.Len() - 1; n >= 0; n-- {
		id := ids.At(n)
		r := x.regionOf(id)
		start := &x.first[r.bucket(id)]
		*start--
		x.entries[*start] = entry(id-r.low)<<32 | entry(n)
	}
	for b := range buckets {
		if bucket := x.entries[x.first[b]:x.first[b+1]]; !slices.IsSorted(bucket) {
			slices.Sort(bucket)
		}
	}
	return x
}

func findRegions(ids *heapgraph.Column) []region {
	byKey := map[uint64]*region{}
	var current *region
	for n := range ids.Len() {
		id := ids.At(n)
		if key := id >> regionBits; current == nil || current.low>>regionBits != key {
			current = byKey[key]
			if current == nil {
				current = &region{low: id, high: id}
				byKey[key] = current
			}
		}
		current.low, current.high = min(current.low, id), max(current.high, id)
		current.count++
	}
	var regions []region
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		regions = append(regions, *byKey[key])
	}
	return regions
}

// all yields every object in the order of the ids.
func (x *index) all() iter.Seq2[uint64, heapgraph.NodeID] {
	return func(yield func(uint64, heapgraph.NodeID) bool) {
		for _, r := range x.regions {
			for _, e := range x.entries[x.first[r.firstBucket]:][:r.count] {
				if !yield(r.low+uint64(e.distance()), e.node()) {
					return
				}
			}
		}
	}
}

// regionOf returns the first region that reaches up to id, or else the last.
func (x *index) regionOf(id uint64) *region {
	low, high := 0, len(x.regions)-1
	for low < high {
		if middle := (low + high) / 2; x.regions[middle].high < id {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return &x.regions[low]
}

// lookup is the search for one id.
type lookup struct {
	id               uint64
	distance, bucket uint32
	start, end       uint32 // of the entries that may hold it
	candidate        entry
}

// find returns the object with an id, or None.
func (x *index) find(id uint64) heapgraph.NodeID {
	one := []lookup{{id: id}}
	x.prepare(one)
	return x.finish(&one[0])
}

// prepare makes the reads that may miss the cache. It takes each step for all
// look-ups before the next, so that their misses overlap.
func (x *index) prepare(lookups []lookup) {
	const nowhere = 1 << regionBits
	for i := range lookups {
		l := &lookups[i]
		if r := x.regionOf(l.id); l.id >= r.low && l.id <= r.high {
			l.distance, l.bucket = uint32(l.id-r.low), r.bucket(l.id)
		} else {
			l.distance, l.bucket = nowhere, 0
		}
	}
	for i := range lookups {
		l := &lookups[i]
		l.start, l.end = x.first[l.bucket], x.first[l.bucket+1]
	}
	// Even an empty bucket has an entry after it, since the last bucket is never empty.
	for i := range lookups {
		lookups[i].candidate = x.entries[lookups[i].start]
	}
}

func (x *index) finish(l *lookup) heapgraph.NodeID {
	if l.start < l.end && l.candidate.distance() == l.distance {
		return l.candidate.node()
	}
	bucket := x.entries[l.start:l.end]
	if i, _ := slices.BinarySearch(bucket, entry(l.distance)<<32); i < len(bucket) && bucket[i].distance() == l.distance {
		return bucket[i].node()
	}
	return heapgraph.None
}
