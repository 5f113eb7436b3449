package explain

import (
	"cmp"
	"slices"

	"github.com/memcensus/memcensus/internal/model"
)

// Lifetime is one entry of a heap's history, with the profile and the dump that hold it.
type Lifetime struct {
	model.Lifetime
	Profile *model.ProcessProfile
	Dump    int
}

// Site returns the sample that says where the blocks were allocated.
func (l Lifetime) Site() *model.Sample { return &l.Profile.Samples[l.Sample] }

// histories returns the latest profile with lifetimes of each heap. Only a process's
// final profile, the last dump and those that were asked for can have them.
func (q Query) histories() (map[heapKey]timedProfile, error) {
	latest := map[heapKey]timedProfile{}
	hasHistory := func(p timedProfile) bool { return p.Grain > 0 }
	isLast, isLastAsked := true, true
	for n, totals := range slices.Backward(q.Dumps) {
		if totals.HasFinals {
			if err := q.readProfiles(n, true, latest, hasHistory); err != nil {
				return nil, err
			}
		}
		asked := totals.Trigger == model.Explicit
		if !totals.LiveHeap.IsKnown() || !isLast && (!asked || !isLastAsked) {
			continue
		}
		if err := q.readProfiles(n, false, latest, hasHistory); err != nil {
			return nil, err
		}
		isLast, isLastAsked = false, isLastAsked && (!asked || totals.Partial)
	}
	return latest, nil
}

// Lifetimes returns what was allocated in the period, the earliest first.
func (q Query) Lifetimes() ([]Lifetime, error) {
	histories, err := q.histories()
	start, end := q.Bounds()
	var list []Lifetime
	for _, history := range histories {
		for _, life := range history.Lifetimes {
			middle := life.Born + history.Grain/2
			if life.Sample >= 0 && life.Sample < len(history.Samples) && start <= middle && middle < end {
				list = append(list, Lifetime{life, &history.ProcessProfile, history.dump})
			}
		}
	}
	slices.SortStableFunc(list, func(a, b Lifetime) int {
		return cmp.Or(cmp.Compare(a.Born, b.Born), cmp.Compare(a.Profile.Proc.ID, b.Profile.Proc.ID),
			cmp.Compare(a.Profile.Heap, b.Profile.Heap))
	})
	return list, err
}
