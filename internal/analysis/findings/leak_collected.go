package findings

import (
	"path"
	"regexp"
	"slices"
	"sort"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/growth"
	"github.com/memcensus/memcensus/internal/model"
)

// A collected heap holds garbage beside its live objects, and its runtime holds
// room for more. Both can grow for a long time in a healthy program.

// collectedHeaps has the heap of each runtime that collects garbage.
var collectedHeaps = map[string]string{
	model.CategoryGo: "go/heap", model.CategoryJava: "java/heap", model.CategoryV8: "v8/heap",
}

// slack names the nodes of such runtimes that hold no objects, or only young ones.
var slack = []string{
	"free", "free-heap", "unused", "released", "eden", "survivor", "new_space", "new_large_object_space",
}

// minorCollection matches the names of the collections that leave old objects alone.
var minorCollection = regexp.MustCompile(`(?i)young|minor|scavenge|incremental|^copy|^parnew`)

func rootOf(path string) string {
	root, _, _ := strings.Cut(path, "/")
	return root
}

// holdsLiveData is false for the nodes whose growth says nothing by itself.
func holdsLiveData(node string) bool {
	switch root := rootOf(node); {
	case root == model.TracingRoot || root == model.GlobalRoot || root == model.SharedMemoryRoot:
		return false
	case root == model.CategoryMalloc:
		return model.Under(node, LivePath)
	case collectedHeaps[root] != "":
		// V8's heaps include their free part.
		isV8Heap := root == model.CategoryV8 && (node == collectedHeaps[root] || model.Under(node, "v8/workers") && strings.Count(node, "/") < 3)
		return node != root && !isV8Heap && !slices.Contains(slack, path.Base(node))
	}
	return true
}

// mayHoldGarbage is true for the nodes that only a collection makes smaller.
func mayHoldGarbage(node string) bool {
	heap := collectedHeaps[rootOf(node)]
	return heap != "" && model.Under(node, heap) || model.Under(node, "v8/workers") || node == "node/array-buffers"
}

// collections is when a process collected its garbage, in seconds.
type collections struct{ all, full []float64 }

func (c *collections) add(event model.Event) {
	c.all = append(c.all, event.Time.Seconds())
	if !minorCollection.MatchString(event.Name) {
		c.full = append(c.full, event.Time.Seconds())
	}
}

// addUntimed notes a full collection that only a counter shows.
func (c *collections) addUntimed(time float64) {
	at, _ := slices.BinarySearch(c.full, time)
	c.full = slices.Insert(c.full, at, time)
}

// lastUpTo returns the latest of some times that is not after a moment, or -1.
func lastUpTo(times []float64, moment float64) float64 {
	if after := sort.Search(len(times), func(i int) bool { return times[i] > moment }); after > 0 {
		return times[after-1]
	}
	return -1
}

// proof is how far growth in a collected heap is known to be of live objects.
type proof int

const (
	// proven growth has outlasted a full collection, or is no garbage by nature.
	proven proof = iota
	// plausible growth is not known to have outlasted one, but is large for its heap.
	plausible
	unproven
)

func (h *history) prove(s *series, verdict growth.Verdict) proof {
	early, lowest := verdict.Since+(verdict.To-verdict.Since)/4, s.lowestSince(verdict.Since)
	switch {
	case lastUpTo(h.collections.full, verdict.To) > early:
		return proven
	case lastUpTo(h.collections.all, verdict.To) > early && s.lowestSince(verdict.From)+verdict.Rise() >= 2*lowest:
		return plausible
	}
	return unproven
}

// proveUnseen is for a heap whose size is known, but not its collections. Any
// runtime collects within minutes.
func proveUnseen(heap *series, verdict growth.Verdict) proof {
	const longEnough = 10 * 60
	switch {
	case verdict.To-verdict.Since >= longEnough:
		return proven
	case verdict.Rise() >= heap.lowestSince(verdict.From)/4:
		return plausible
	}
	return unproven
}

// afterCollection follows what the last collection left in a heap, which is its
// floor without the noise of where the dumps happen to fall.
type afterCollection struct {
	series
	// The last dump's time, and the runtime's counters then.
	time                  float64
	allocated, cycles     model.Amount
	allocatedAtCollection model.Amount
}

func (a *afterCollection) add(time float64, heap *model.Node, log *collections) {
	var left, allocated, cycles model.Amount
	for _, entry := range heap.Entries {
		switch entry.Name {
		case "size_after_gc", "live_after_gc":
			left = model.Known(entry.Number)
		case "total_allocated":
			allocated = model.Known(entry.Number)
		case "gc_cycles":
			cycles = model.Known(entry.Number)
		}
	}
	if a.cycles.IsKnown() && cycles.OrZero() > a.cycles.OrZero() {
		at := lastUpTo(log.full, time)
		if at <= a.time {
			at = time
			log.addUntimed(at)
		}
		// Between two dumps, allocation is taken to go at an even pace.
		since := float64(allocated.OrZero()-a.allocated.OrZero()) * (time - at) / (time - a.time)
		a.allocatedAtCollection = allocated.Plus(model.Known(-int64(since)))
	}
	a.time, a.allocated, a.cycles = time, allocated, cycles
	estimate := heap.Size.Plus(a.allocatedAtCollection).Plus(model.Known(-allocated.OrZero()))
	if bytes, known := left.Or(estimate).Get(); known {
		a.series.add(time, bytes)
	}
}
