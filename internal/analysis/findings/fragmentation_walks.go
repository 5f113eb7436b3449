package findings

import (
	"slices"

	"github.com/memcensus/memcensus/internal/model"
)

// The nodes and entries in which a recording keeps a walk of malloc's heap.
const (
	LivePath = model.CategoryMalloc + "/live"
	FreePath = model.CategoryMalloc + "/free"

	ResidentEntry   = "resident_size"
	TrimEntry       = "trim_size"
	TrimSharedEntry = "trim_shared_size"
	// NoWalkEntry, on malloc's root, says why there are no figures.
	NoWalkEntry = "walk"
)

// heapWalk is the resident bytes that a walk found.
type heapWalk struct {
	live, free       int64
	trim, trimShared int64
}

func findEntry(process *model.ProcessSample, path, name string) (model.Entry, bool) {
	for i := range process.Nodes {
		if node := &process.Nodes[i]; node.Path == path {
			if at := slices.IndexFunc(node.Entries, func(e model.Entry) bool { return e.Name == name }); at >= 0 {
				return node.Entries[at], true
			}
		}
	}
	return model.Entry{}, false
}

func readWalk(process *model.ProcessSample) (heapWalk, bool) {
	trim, walked := findEntry(process, FreePath, TrimEntry)
	if !walked {
		return heapWalk{}, false
	}
	live, _ := findEntry(process, LivePath, ResidentEntry)
	free, _ := findEntry(process, FreePath, ResidentEntry)
	trimShared, _ := findEntry(process, FreePath, TrimSharedEntry)
	return heapWalk{live.Number, free.Number, trim.Number, trimShared.Number}, true
}

// WhyNoWalk says why a process's heap is not divided into live and free. It is
// empty if some source did divide it, or if there is no heap to speak of.
func WhyNoWalk(process *model.ProcessSample) string {
	if slices.ContainsFunc(process.Nodes, func(n model.Node) bool { return n.Path == LivePath }) {
		return ""
	}
	reason, _ := findEntry(process, model.CategoryMalloc, NoWalkEntry)
	return reason.Text
}

func mayHoldWalks(t *model.Totals) bool { return t.Detail == model.Detailed && t.HasNodes }

// dumpsSinceFirstWalk returns the dumps that may hold a walk and, since any dump can
// show that memory was returned, a choice of the later ones.
func dumpsSinceFirstWalk(recording *model.Recording) []int {
	numbers := sampleDumps(recording, mayHoldWalks)
	if len(numbers) == 0 {
		return nil
	}
	since := recording.Dumps[numbers[0]].Time
	numbers = append(numbers, sampleDumps(recording, func(t *model.Totals) bool { return t.Time > since && !mayHoldWalks(t) })...)
	slices.Sort(numbers)
	return numbers
}
