package findings

import (
	"cmp"
	"math"
	"slices"

	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/analysis/growth"
	"github.com/memcensus/memcensus/internal/model"
)

// leastFollowed is the size from which a node or a stack gets a series.
const leastFollowed = leastLeakBytes / 4

// series is a size in bytes over time in seconds. A dump that lacks the size adds no point.
type series struct {
	points []growth.Point
	// isExact is true if the runtime itself noted each point, at a collection's end.
	isExact bool
}

// add appends a point, or adds to the last one if that has the same time.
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

// history holds the time series of one process, from which its leaks are judged.
type history struct {
	declared
	proc    *model.ProcessInfo
	planned []int
	// hasOwnHeaps is true once the process has declared heaps itself.
	hasOwnHeaps bool
	// private is its anonymous memory in full. Unlike its share, that does not move
	// when relatives come, go or copy pages.
	private series
	// native is the part outside collected heaps. inUse is that without what malloc has free,
	// and may count large blocks twice. Only detailed dumps have them.
	native, inUse series
	// shared is its share of shared memory, and sharedRoom how much of that it maps.
	shared, sharedRoom series
	nodes              nodeHistory
	heaps              map[string]*heapHistory
	collections        collections
	collected          map[string]*collectedHeap // by the path of the heap
	cycles             cycleHistory
	seen               []sighting
	// settled has the times of the dumps that were taken for a requested collection.
	settled []float64
	clock   workClock
}

// sighting is a dump that the process was measured in.
type sighting struct {
	dump int
	time float64
	cpu  model.Amount
	// bytes is its share, and collectedBytes what the profiles of collected heaps hold.
	bytes, collectedBytes int64
	// richness is the same for dumps whose ledgers can be compared, and higher for
	// those that say more.
	richness int
	// hasNewProfile is true if that of a collected heap is no repeat of the last one.
	hasProfiles, hasNewProfile bool
}

func (h *history) wants(n int) bool {
	_, planned := slices.BinarySearch(h.planned, n)
	return planned
}

func (h *history) add(n int, dump *model.Dump, process *model.ProcessSample, share *footprint.Share) {
	time := dump.Time.Seconds()
	if !share.Known && len(process.Nodes) == 0 || len(h.seen) > 0 && h.seen[len(h.seen)-1].time == time {
		return
	}
	// A process's own declarations outlast a dump in which it did not answer.
	if len(process.Heaps) > 0 || !h.hasOwnHeaps && len(dump.Heaps) > 0 {
		h.Heaps, h.hasOwnHeaps = dump.HeapsOf(process), len(process.Heaps) > 0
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
	if hasMaps && share.Known {
		h.addMappings(time, process)
	}
	h.addCollected(dump, process)
	// The profiles of a heap's peak are not those of the dump's time.
	seen := sighting{dump: n, time: time, cpu: process.CPUTime, bytes: share.Bytes().OrZero()}
	seen.richness = h.richness(process, hasMaps)
	seen.hasProfiles = len(process.Profiles) > 0 && !dump.HeapPeak
	if seen.hasProfiles {
		for i := range process.Profiles {
			profile := &process.Profiles[i]
			if live := h.addProfile(time, profile); h.isInCollectedHeap(profile.Heap) {
				seen.collectedBytes += live
				seen.hasNewProfile = seen.hasNewProfile || h.heaps[profile.Heap].total.hasJustChanged()
			}
		}
	}
	h.seen = append(h.seen, seen)
}

func (h *history) addMappings(time float64, process *model.ProcessSample) {
	var inMalloc, elsewhere int64
	hasHeap := false
	for i := range process.Maps {
		switch m := &process.Maps[i]; {
		case m.Category == model.CategoryMalloc:
			inMalloc += m.Anonymous + m.Swap
		case !h.isInCollectedHeap(m.Category):
			elsewhere += m.Anonymous + m.Swap
		default:
			hasHeap = true
		}
	}
	if !hasHeap && len(h.collected) > 0 {
		return // its runtime was not read in time
	}
	h.native.add(time, inMalloc+elsewhere)
	if live := h.nodes.pointsOf(model.MallocLive); len(live) > 0 && live[len(live)-1].Time == time {
		h.inUse.add(time, elsewhere+int64(live[len(live)-1].Value))
	}
}

func (h *history) addCollected(dump *model.Dump, process *model.ProcessSample) {
	// A dump within so many seconds of a requested collection was taken for it.
	const promptly = 1
	time, before := dump.Time.Seconds(), -1.0
	if len(h.seen) > 0 {
		before = h.seen[len(h.seen)-1].time
	}
	since := h.collections.between(before, time)
	request := h.collections.lastRequestUpTo(time)
	if dump.Trigger == model.Explicit && request >= 0 && time-request < promptly {
		h.settled, since = append(h.settled, time), collected{any: true, full: true, requested: true}
	}
	for path, reading := range h.readHeaps(process.Nodes) {
		h.collected[path] = cmp.Or(h.collected[path], &collectedHeap{})
		h.collected[path].add(time, reading, &h.collections, since)
	}
	for i := range process.Nodes {
		if node := &process.Nodes[i]; !node.Size.IsKnown() && h.RoleOf(node.Path) == model.RoleCollector {
			h.cycles.addTypes(time, h.Of(node.Path), process)
			if h.cycles.add(time, node) {
				h.collections.addUntimed(time)
			}
			return
		}
	}
}

func mappedShared(process *model.ProcessSample) (bytes int64) {
	for i := range process.Maps {
		if m := &process.Maps[i]; model.Under(m.Category, model.CategoryShared) {
			bytes += int64(m.Size)
		}
	}
	return bytes
}

// richness has a bit for each thing that makes the ledger of a dump say more, the most telling one highest.
func (d declared) richness(process *model.ProcessSample, hasMaps bool) (bits int) {
	dividesMalloc, hasProviders := false, d.HasProviderNodes(process)
	for i := range process.Nodes {
		hasProviders = hasProviders || d.Of(process.Nodes[i].Path).HoldsObjects(process.Nodes[i].Path)
		dividesMalloc = dividesMalloc || model.Under(process.Nodes[i].Path, model.MallocLive)
	}
	for _, has := range []bool{hasProviders, hasMaps, dividesMalloc} {
		bits <<= 1
		if has {
			bits++
		}
	}
	return bits
}

// heapHistory is one profiled heap over time.
type heapHistory struct {
	total    series
	interval int64
	// isResident is true if its bytes are a share of pages, and so move when relatives come, go or copy them.
	isResident bool
	// stacks is by the names of the frames, since each segment of a file has stacks of its own.
	stacks map[string]*series
}

// addProfile enters a profile, and returns its live bytes.
func (h *history) addProfile(time float64, profile *model.Profile) (total int64) {
	heap := h.heaps[profile.Heap]
	if heap == nil {
		heap = &heapHistory{stacks: map[string]*series{}}
		h.heaps[profile.Heap] = heap
	}
	heap.interval = max(heap.interval, profile.Interval)
	heap.isResident = heap.isResident || profile.HasResident()
	live := map[*model.Stack]int64{}
	for i := range profile.Samples {
		if bytes := profile.Samples[i].HeldBytes(); bytes > 0 {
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

// leastRise returns a rise that sampling error alone is most unlikely to give a series of the heap.
func (h *heapHistory) leastRise(s *series) float64 {
	const deviations = 4
	level := (s.points[0].Value + s.points[len(s.points)-1].Value) / 2
	return max(leastLeakBytes, deviations*math.Sqrt(float64(h.interval)*level))
}
