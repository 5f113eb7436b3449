package hprof

import (
	"cmp"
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
	ids     *heapgraph.Column
	sorted  []heapgraph.NodeID // by id
	regions []region           // by address
	first   []uint32           // each bucket's start in sorted, and a final end marker
}

type region struct {
	low, high   uint64 // ids
	count       uint32
	shift       uint8
	firstBucket uint32
}

func (r *region) bucket(id uint64) uint32 { return r.firstBucket + uint32((id-r.low)>>r.shift) }

func newIndex(ids *heapgraph.Column) *index {
	x := &index{ids: ids, regions: findRegions(ids), sorted: make([]heapgraph.NodeID, ids.Len())}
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
		start := &x.first[x.regionOf(id).bucket(id)]
		*start--
		x.sorted[*start] = heapgraph.NodeID(n)
	}
	byID := func(a, b heapgraph.NodeID) int { return cmp.Compare(x.id(a), x.id(b)) }
	for b := range buckets {
		if bucket := x.sorted[x.first[b]:x.first[b+1]]; !slices.IsSortedFunc(bucket, byID) {
			slices.SortFunc(bucket, byID)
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
			if current = byKey[key]; current == nil {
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

func (x *index) id(n heapgraph.NodeID) uint64 { return x.ids.At(int(n)) }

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

// find returns the object with an id, or None.
func (x *index) find(id uint64) heapgraph.NodeID {
	r := x.regionOf(id)
	if id < r.low || id > r.high {
		return heapgraph.None
	}
	b := r.bucket(id)
	for low, high := x.first[b], x.first[b+1]; low < high; {
		middle := (low + high) / 2
		switch n := x.sorted[middle]; cmp.Compare(x.id(n), id) {
		case 0:
			return n
		case -1:
			low = middle + 1
		default:
			high = middle
		}
	}
	return heapgraph.None
}
