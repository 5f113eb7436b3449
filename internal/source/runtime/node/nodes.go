package node

import (
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
)

const (
	heapPath     = wellknown.V8 + "/heap"
	codePath     = wellknown.V8 + "/code"
	mallocedPath = wellknown.V8 + "/malloced"
	buffersPath  = "node/array-buffers"
	// externalPath names no category: strings lie in malloc, and WebAssembly's memory in V8's pages.
	externalPath = "node/external"

	maxSpaces = 32
	// A worker's spaces are out of date once their sum is off by one part in stalePart.
	stalePart = 50
)

var spaceName = regexp.MustCompile(`^[a-z][a-z_]{0,63}$`)

// clamp keeps a size that the target reports within what sums can hold.
func clamp(bytes int64) int64 { return min(max(bytes, 0), 1<<48) }

func sized(path string, bytes int64, entries ...model.Entry) model.Node {
	return model.NewNode(path, model.Known(clamp(bytes)), entries...)
}

func entry(name, unit string, number int64) model.Entry {
	return model.NumberEntry(name, unit, clamp(number))
}

// describe returns the claims of a process's threads.
func describe(threads map[int]*usage) (report model.Report) {
	var malloced, buffers, external int64
	for _, thread := range slices.Sorted(maps.Keys(threads)) {
		u, root := threads[thread], heapPath
		if thread != mainThread {
			root = fmt.Sprintf("%s/workers/%d", wellknown.V8, thread)
		}
		report.Nodes = append(report.Nodes, u.heapNodes(root)...)
		malloced += clamp(u.Heap.Malloced)
		buffers += clamp(u.ArrayBuffers)
		external += clamp(u.Heap.External)
	}
	// A buffer can pass from thread to thread, so only the sums can be subtracted.
	report.Nodes = append(report.Nodes, sized(externalPath, external-buffers))
	for i, claim := range []model.Node{sized(buffersPath, buffers), sized(mallocedPath, malloced)} {
		home := model.NewNode(fmt.Sprintf("%s/__node%d", model.MallocLive, i), model.Amount{})
		report.Nodes = append(report.Nodes, claim, home)
		report.Edges = append(report.Edges, model.Edge{Source: claim.ID, Target: home.ID})
	}
	return report
}

// withTotals returns a busy worker's usage with new totals. It keeps the spaces from the worker's
// last full answer only as long as they add up to those.
func (u *usage) withTotals(used, committed int64) *usage {
	var updated usage
	if u != nil {
		updated = *u
	}
	var known int64
	for _, s := range updated.Spaces {
		known += s.Used
	}
	if max(known-used, used-known) > used/stalePart {
		updated.Spaces = []space{{Name: "used", Committed: committed, Used: used, Physical: committed}}
	}
	return &updated
}

func (u *usage) heapNodes(root string) []model.Node {
	nodes := []model.Node{model.NewNode(root, model.Amount{})}
	if u.Heap.Limit > 0 {
		nodes[0].Entries = []model.Entry{
			entry("limit", model.UnitBytes, u.Heap.Limit),
			entry("context_count", model.UnitObjects, u.Heap.Contexts),
			entry("detached_context_count", model.UnitObjects, u.Heap.Detached),
		}
	}
	var free int64
	for _, s := range u.Spaces[:min(len(u.Spaces), maxSpaces)] {
		if s.Committed > 0 && spaceName.MatchString(s.Name) {
			nodes = append(nodes, sized(root+"/"+s.Name, s.Used,
				entry("committed_size", model.UnitBytes, s.Committed),
				entry("physical_size", model.UnitBytes, s.Physical)))
			free += clamp(s.Physical) - clamp(s.Used)
		}
	}
	return append(nodes, sized(root+"/free", free))
}
