package findings

import (
	"cmp"
	"slices"

	"github.com/memcensus/memcensus/internal/model"
)

// heapWalk is the resident bytes that a walk found.
type heapWalk struct {
	live, free       int64
	trim, trimShared int64
	// stranded is the free part of slabs that hold live blocks, and strandedShared the part of it
	// that other processes map too, to judge by the whole process.
	stranded, strandedShared int64
	// trimWith names what does a trim, and trimAdvice and compactWith are clauses.
	trimWith, trimAdvice, compactWith string
	isEstimate                        bool
}

func readWalk(process *model.ProcessSample, heaps model.Heaps) (heapWalk, bool) {
	trim, walked := process.Entry(model.MallocFree, model.TrimEntry)
	if !walked {
		return heapWalk{}, false
	}
	entry := func(path, name string) model.Entry {
		found, _ := process.Entry(path, name)
		return found
	}
	walk := heapWalk{
		live: entry(model.MallocLive, model.ResidentEntry).Number,
		free: entry(model.MallocFree, model.ResidentEntry).Number,
		trim: trim.Number, trimShared: entry(model.MallocFree, model.TrimSharedEntry).Number,
		stranded:    entry(model.MallocFree, model.StrandedEntry).Number,
		trimWith:    cmp.Or(entry(model.MallocFree, model.TrimWithEntry).Text, model.StandardTrim),
		compactWith: entry(model.MallocFree, model.CompactWithEntry).Text,
		isEstimate:  entry(model.CategoryMalloc, model.EstimateEntry).IsText,
	}
	if anonymous := process.Anonymous.OrZero(); anonymous > 0 {
		shared := min(process.SharedDirty.OrZero(), anonymous)
		walk.strandedShared = int64(float64(walk.stranded) * float64(shared) / float64(anonymous))
	}
	for i := 0; i < len(process.Nodes) && walk.trimWith == model.StandardTrim; i++ {
		walk.trimAdvice = cmp.Or(walk.trimAdvice, heaps.Of(process.Nodes[i].Path).TrimAdvice)
	}
	return walk, true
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
