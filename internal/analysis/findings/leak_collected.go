package findings

import (
	"cmp"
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
// the tables that grow with the room that the heap has, and compiled code, which has a limit.
var slack = []string{
	"free", "free-heap", "unused", "released", "eden", "survivor", "young", "new_space", "new_large_object_space",
	"metadata", "gc-tables", "code", "code_space", "malloced",
}

// NoCollection starts the name of the mark that says why a collection could not be forced.
const NoCollection = "no forced collection: "

// arrayBuffers lie in malloc's memory, and only a collection frees them.
const nodeRoot, arrayBuffers = "node", "node/array-buffers"

// minorCollection matches the names of the collections that leave old objects
// alone, or may do: the Java agent calls every one a "collection pause".
var minorCollection = regexp.MustCompile(`(?i)young|minor|scavenge|incremental|^copy|^parnew|^collection pause|^G1 concurrent`)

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

func isFree(node string) bool { return path.Base(node) == "free" }

// compiles is true for the runtimes that have a just-in-time compiler.
func compiles(runtime string) bool {
	return runtime == model.CategoryJava || runtime == model.CategoryV8
}

func (h *history) compiles() bool {
	return h.collected[collectedHeaps[model.CategoryJava]] != nil || h.collected[collectedHeaps[model.CategoryV8]] != nil
}

// collections is when those of a process ended, in seconds.
type collections struct {
	// full has those of all its garbage, and any the others too.
	full, any []float64
	// requests are the spans of those that we asked for, and refusal says why some failed.
	requests [][2]float64
	refusal  string
}

// collected says which kinds of collection a stretch of time has.
type collected struct{ any, full, requested bool }

// IsRequestedCollection is true for the span of a collection that memcensus asked for, unless that failed.
func IsRequestedCollection(event model.Event) bool {
	return event.Kind == model.EventSpan && event.Name == "requested garbage collection"
}

func (c *collections) add(event model.Event) {
	end := (event.Time + event.Duration).Seconds()
	switch reason, isRefusal := strings.CutPrefix(event.Name, NoCollection); {
	case event.Kind == model.EventMark && isRefusal:
		c.refusal = reason
	case IsRequestedCollection(event):
		c.requests = append(c.requests, [2]float64{event.Time.Seconds(), end})
	case event.Kind == model.EventGC:
		c.any = append(c.any, end)
		if !minorCollection.MatchString(event.Name) {
			c.full = append(c.full, end)
		}
	}
}

func (c *collections) sort() {
	slices.Sort(c.full)
	slices.Sort(c.any)
	slices.SortFunc(c.requests, func(a, b [2]float64) int { return cmp.Compare(a[1], b[1]) })
}

// lastRequestUpTo returns the end of the latest request that is not after a moment, or -1.
func (c *collections) lastRequestUpTo(moment float64) float64 {
	if after := sort.Search(len(c.requests), func(i int) bool { return c.requests[i][1] > moment }); after > 0 {
		return c.requests[after-1][1]
	}
	return -1
}

// between counts a request too, since a Node without the agent shows no other collection.
func (c *collections) between(from, to float64) collected {
	full := max(lastUpTo(c.full, to), c.lastRequestUpTo(to)) > from
	return collected{any: full || lastUpTo(c.any, to) > from, full: full}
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

// surelyCollectedAfter is for a heap whose size is known, but not its collections.
// Any runtime collects within so many seconds.
const surelyCollectedAfter = 10 * 60

// outlastedCollection reports whether a heap's growth is known to be of live objects.
func (h *history) outlastedCollection(verdict growth.Verdict) bool {
	if heap := h.collected[collectedHeaps[model.CategoryV8]]; heap != nil && heap.isOpaque && verdict.To-verdict.Since >= surelyCollectedAfter {
		return true
	}
	from, last := verdict.Since+(verdict.To-verdict.Since)/4, lastUpTo(h.collections.full, verdict.To)
	return last > from || h.compiles() && h.collections.lastRequestUpTo(verdict.To) > from
}

// mayBeHeldByGarbage is for growth outside a collected heap, where dead objects may keep their buffers.
func (h *history) mayBeHeldByGarbage(verdict growth.Verdict) bool {
	return h.compiles() && !h.outlastedCollection(verdict) || h.mayHoldCycles(verdict.Since, verdict.To)
}

// withoutGarbage keeps the points that directly follow a requested collection, if there are enough.
func (h *history) withoutGarbage(points []growth.Point) []growth.Point {
	settled := slices.DeleteFunc(slices.Clone(points), func(p growth.Point) bool {
		_, found := slices.BinarySearch(h.settled, p.Time)
		return !found
	})
	if len(h.judgeable(settled)) < growth.MinPoints {
		return points
	}
	return settled
}

// mayLieIn reports whether the blocks of a profiled heap can be in a ledger row.
func mayLieIn(heap, row string) bool {
	row = strings.TrimSuffix(row, "/"+ledger.Unattributed)
	runtime := rootOf(row)
	switch {
	case collectedHeaps[runtime] != "":
		return heap == runtime && (row == runtime || mayHoldGarbage(row))
	case runtime == model.CategoryMalloc || runtime == nodeRoot || runtime == "mmap" || runtime == model.CategoryStacks:
		return collectedHeaps[heap] == ""
	}
	return true
}
