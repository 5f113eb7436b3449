package prose

import (
	"cmp"
	"fmt"

	"github.com/memcensus/memcensus/internal/analysis/calltree"
	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/table"
	"github.com/memcensus/memcensus/internal/units"
)

// usualAllocator goes without saying.
const usualAllocator = "glibc"

// NoClasses says where the classes of allocated objects come from.
const NoClasses = "only a JVM recorded with --heap has them; use another --tree"

// WhyEmpty says how to fill a table that has no rows. It knows which programs give a table
// that has no hint of its own.
func WhyEmpty(t *table.Table) string {
	switch {
	case t.Hint != "":
	case t.Name == "nodes" || t.Name == "owners":
		return "nodes come from Go and Java programs, from those that use the SDK, " +
			"and from `run --heap` and `run --browser`"
	case t.Name == "lifetimes":
		return "only a JVM recorded with --heap has them, once it or the recording has ended, " +
			"or after `memcensus ctl dump`"
	}
	return t.Hint
}

// WhyNoStacks says how to get the stacks that a query does not find.
func WhyNoStacks(q explain.Query) string {
	if q.Period.IsSet() && (q.Has(explain.WithStacks) || q.Has(explain.WithFinals)) {
		return "no recorded block was " + DescribePeriod(q)
	}
	if wanted := q.Heap; wanted != "" {
		q.Heap = ""
		var names []string
		heaps, _ := q.HeapsToShow(calltree.LiveBytes)
		for _, heap := range heaps {
			names = append(names, heap.Name)
		}
		if len(names) > 0 {
			return fmt.Sprintf("there is no heap named %q here, only %s", wanted, explain.ListSome(names))
		}
	}
	switch warnings, _ := StackWarnings(q); {
	case len(warnings) > 0 && q.Info.Profiled:
		return "the warnings say why"
	case len(warnings) > 0:
		return "the warnings say why, and without --heap only Go programs have any"
	case q.Info.Profiled:
		return "no allocation was sampled in the selected processes while they were profiled"
	}
	return "stacks come from `memcensus run --heap`, and from Go programs that import a pprof package or the SDK"
}

// DescribePeriod says when the selected blocks were allocated. It is empty without a period.
func DescribePeriod(q explain.Query) string {
	start, end := q.Bounds()
	switch {
	case !q.Period.IsSet():
		return ""
	case end == explain.Forever:
		return "allocated from " + units.Time(start) + " on"
	}
	return "allocated from " + units.Time(start) + " to " + units.Time(end)
}

// UnownedMemory returns the label of a web page's memory of some type that is no frame's or worker's own.
func UnownedMemory(memoryType string) string {
	return "(" + cmp.Or(map[string]string{
		model.MemoryShared:   "JavaScript of no one frame",
		model.MemoryDetached: "frames that were removed",
		model.MemoryCanvas:   "canvas",
	}[memoryType], memoryType) + ")"
}

// WorkerKinds names the scopes of a web page's workers.
var WorkerKinds = map[string]string{
	model.ScopeDedicatedWorker: "worker",
	model.ScopeSharedWorker:    "shared worker",
	model.ScopeServiceWorker:   "service worker",
}

// NoResident says why no heap has resident bytes.
const NoResident = "only the mmap heap has them, once a detailed dump has seen its mappings"
