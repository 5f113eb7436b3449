package findings

import (
	"math"
	"slices"

	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/analysis/growth"
	"github.com/memcensus/memcensus/internal/model"
)

// leastFollowed is the size from which a node or a stack gets a series.
const leastFollowed = leastLeakBytes / 4

// series is bytes over seconds. A dump that does not say adds no point.
type series struct{ points []growth.Point }

// add sums what it is given for one moment.
func (s *series) add(time float64, bytes int64) {
	if n := len(s.points); n > 0 && s.points[n-1].Time == time {
		s.points[n-1].Value += float64(bytes)
	} else {
		s.points = append(s.points, growth.Point{Time: time, Value: float64(bytes)})
	}
}

// hasJustChanged is true if the last point is the first, or differs from the one before.
func (s *series) hasJustChanged() bool {
	n := len(s.points)
	return n == 1 || n > 1 && s.points[n-1].Value != s.points[n-2].Value
}

// history is one process over time.
type history struct {
	proc    *model.Proc
	planned []int
	// private is its anonymous memory in full. Unlike its share, that does not move
	// when relatives come, go or copy pages.
	private series
	// shared is its share of shared memory, and sharedRoom how much of that it maps.
	shared, sharedRoom series
	nodes              nodeHistory
	heaps              map[string]*heapHistory
	collections        collections
	afterCollections   map[string]*afterCollection // by the path of the heap
	seen               []sighting
}

// sighting is a dump that the process was measured in.
type sighting struct {
	dump int
	time float64
	// bytes is its share, and collectedBytes what the profiles of collected heaps hold.
	bytes, collectedBytes int64
	// richness is the same for dumps whose ledgers can be compared, and higher for
	// those that say more.
	richness int
	// hasNewProfile is true if that of a collected heap is no repeat of the last one.
	hasProfiles, hasNewProfile bool
}

func newHistory(proc *model.Proc, planned []int) *history {
	return &history{proc: proc, planned: planned, heaps: map[string]*heapHistory{}, afterCollections: map[string]*afterCollection{}}
}

func (h *history) wants(n int) bool {
	_, planned := slices.BinarySearch(h.planned, n)
	return planned
}

func (h *history) isLongEnough() bool { return len(h.seen) >= growth.MinPoints }

func (h *history) add(n int, dump *model.Dump, process *model.Process, share *footprint.Share) {
	time := dump.Time.Seconds()
	if !share.Known && len(process.Nodes) == 0 || len(h.seen) > 0 && h.seen[len(h.seen)-1].time == time {
		return
	}
	if share.Known {
		anonymous := process.RSSAnon.Plus(process.Swap).Or(model.Known(share.Anonymous)).OrZero()
		h.private.add(time, anonymous+process.PageTables.OrZero()-share.Discount)
		h.shared.add(time, share.Shared())
	}
	hasMaps := len(process.Maps) > 0 && !dump.ModulesOnly
	if hasMaps && share.Shared() > 0 {
		h.sharedRoom.add(time, mappedShared(process))
	}
	h.nodes.add(time, process.Nodes, len(h.planned)-len(h.seen))
	for i := range process.Nodes {
		if node := &process.Nodes[i]; len(node.Entries) > 0 && node.Path == collectedHeaps[rootOf(node.Path)] {
			if h.afterCollections[node.Path] == nil {
				h.afterCollections[node.Path] = &afterCollection{}
			}
			h.afterCollections[node.Path].add(time, node, &h.collections)
		}
	}
	// The profiles of a heap's peak are not those of the dump's time.
	seen := sighting{dump: n, time: time, bytes: share.Bytes().OrZero(), richness: richness(process, hasMaps)}
	if seen.hasProfiles = len(process.Profiles) > 0 && !dump.HeapPeak; seen.hasProfiles {
		for i := range process.Profiles {
			profile := &process.Profiles[i]
			if live := h.addProfile(time, profile); collectedHeaps[profile.Heap] != "" {
				seen.collectedBytes += live
				seen.hasNewProfile = seen.hasNewProfile || h.heaps[profile.Heap].total.hasJustChanged()
			}
		}
	}
	h.seen = append(h.seen, seen)
}

func mappedShared(process *model.Process) (bytes int64) {
	for i := range process.Maps {
		if m := &process.Maps[i]; model.Under(m.Category, model.CategoryShared) {
			bytes += int64(m.Size)
		}
	}
	return bytes
}

func richness(process *model.Process, hasMaps bool) (bits int) {
	dividesMalloc, hasOthers := false, false
	for i := range process.Nodes {
		path := process.Nodes[i].Path
		dividesMalloc = dividesMalloc || model.Under(path, LivePath)
		hasOthers = hasOthers || !model.Under(path, model.CategoryMalloc) && !model.Under(path, model.TracingRoot)
	}
	for _, has := range []bool{hasOthers, hasMaps, dividesMalloc} {
		if bits <<= 1; has {
			bits++
		}
	}
	return bits
}

// heapHistory is one profiled heap over time.
type heapHistory struct {
	total    series
	interval int64
	// stacks is by the names of the frames, since each segment of a file has stacks of its own.
	stacks map[string]*series
}

// addProfile returns the live bytes.
func (h *history) addProfile(time float64, profile *model.Profile) (total int64) {
	heap := h.heaps[profile.Heap]
	if heap == nil {
		heap = &heapHistory{stacks: map[string]*series{}}
		h.heaps[profile.Heap] = heap
	}
	heap.interval = max(heap.interval, profile.Interval)
	live := map[*model.Stack]int64{}
	for i := range profile.Samples {
		if bytes := profile.Samples[i].LiveBytes(); bytes > 0 {
			live[profile.Samples[i].Stack] += bytes
			total += bytes
		}
	}
	heap.total.add(time, total)
	for stack, bytes := range live {
		if bytes < leastFollowed {
			continue
		}
		key := stackKey(profile.Heap, stack)
		if heap.stacks[key] == nil {
			heap.stacks[key] = &series{}
		}
		heap.stacks[key].add(time, bytes)
	}
	// A stack that has shrunk out of sight must not seem to have kept its bytes.
	for _, stack := range heap.stacks {
		stack.add(time, 0)
	}
	return total
}

// leastRise is what sampling alone is most unlikely to add to a series of the heap.
func (h *heapHistory) leastRise(s *series) float64 {
	const deviations = 4
	level := (s.points[0].Value + s.points[len(s.points)-1].Value) / 2
	return max(leastLeakBytes, deviations*math.Sqrt(float64(h.interval)*level))
}
