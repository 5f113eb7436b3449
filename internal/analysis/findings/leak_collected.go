package findings

import (
	"path"
	"regexp"
	"slices"
	"sort"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/growth"
	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/model"
)

// A collected heap holds garbage beside its live objects, and its runtime holds
// room for more. Both can grow for a long time in a healthy program.

// collectedHeaps has the heap of each runtime that collects garbage.
var collectedHeaps = map[string]string{
	model.CategoryGo: "go/heap", model.CategoryJava: "java/heap", model.CategoryV8: "v8/heap",
}

// slack names the nodes of such runtimes that hold no objects, or only young ones,
// and the tables that grow with the room that the heap has.
var slack = []string{
	"free", "free-heap", "unused", "released", "eden", "survivor", "young", "new_space", "new_large_object_space",
	"metadata", "gc-tables",
}

// arrayBuffers lie in malloc's memory, and only a collection frees them.
const arrayBuffers = "node/array-buffers"

// minorCollection matches the names of the collections that leave old objects
// alone, or may do: the Java agent calls every one a "collection pause".
var minorCollection = regexp.MustCompile(`(?i)young|minor|scavenge|incremental|^copy|^parnew|^collection pause`)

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
	return heap != "" && model.Under(node, heap) || model.Under(node, "v8/workers") || node == arrayBuffers
}

// collections is when a process collected all its garbage, in seconds.
type collections struct{ full []float64 }

func (c *collections) add(event model.Event) {
	// A Node without the agent shows no collections but those that were asked for.
	wasRequested := event.Kind == model.EventSpan && event.Name == "requested garbage collection"
	if wasRequested || event.Kind == model.EventGC && !minorCollection.MatchString(event.Name) {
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

// outlastedCollection reports whether a heap's growth is known to be of live objects.
func (h *history) outlastedCollection(verdict growth.Verdict) bool {
	return lastUpTo(h.collections.full, verdict.To) > verdict.Since+(verdict.To-verdict.Since)/4
}

// surelyCollectedAfter is for a heap whose size is known, but not its collections.
// Any runtime collects within so many seconds.
const surelyCollectedAfter = 10 * 60

// isMostlyBuffers reports whether Node's buffers account for a climb of malloc's memory.
func (h *history) isMostlyBuffers(c *climb) bool {
	buffers := h.nodes.byPath[arrayBuffers]
	return buffers != nil && growth.FloorSlope(buffers.points, c.From, c.To) > c.Rate/2
}

// isSlack is true for a row of a runtime whose growth is no leak by itself.
func isSlack(row string) bool {
	return collectedHeaps[rootOf(row)] != "" && slices.Contains(slack, path.Base(row))
}

// mayLieIn reports whether the blocks of a profiled heap can be in a ledger row.
func mayLieIn(heap, row string) bool {
	row = strings.TrimSuffix(row, "/"+ledger.Unattributed)
	runtime := rootOf(row)
	switch {
	case collectedHeaps[runtime] != "":
		return heap == runtime && (row == runtime || mayHoldGarbage(row))
	case runtime == model.CategoryMalloc || runtime == "mmap" || runtime == model.CategoryStacks:
		return collectedHeaps[heap] == ""
	}
	return true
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
