package findings

import (
	"slices"

	"github.com/memcensus/memcensus/internal/model"
)

// heapWalk is the resident bytes that a walk found.
type heapWalk struct {
	live, free       int64
	trim, trimShared int64
}

func readWalk(process *model.ProcessSample) (heapWalk, bool) {
	trim, walked := process.Entry(model.MallocFree, model.TrimEntry)
	if !walked {
		return heapWalk{}, false
	}
	live, _ := process.Entry(model.MallocLive, model.ResidentEntry)
	free, _ := process.Entry(model.MallocFree, model.ResidentEntry)
	trimShared, _ := process.Entry(model.MallocFree, model.TrimSharedEntry)
	return heapWalk{live.Number, free.Number, trim.Number, trimShared.Number}, true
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
	isLater := func(t *model.Totals) bool { return t.Time > since && !mayHoldWalks(t) }
	numbers = append(numbers, sampleDumps(recording, isLater)...)
	slices.Sort(numbers)
	return numbers
}
