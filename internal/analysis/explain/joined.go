package explain

import (
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
)

// joinedSuffix follows the name of a heap that is shown together with malloc's.
const joinedSuffix = "+" + model.CategoryMalloc

// IsPartOf reports whether a heap is one of the two that a joined name stands for.
func IsPartOf(heap, joined string) bool {
	first, isJoined := strings.CutSuffix(joined, joinedSuffix)
	return isJoined && (heap == first || heap == model.CategoryMalloc)
}

// joinedName returns the one name for two of a process's profiles, or "" if the query keeps them apart.
func (q Query) joinedName(profiles []model.Profile, heaps model.Heaps) string {
	isAsked := strings.HasSuffix(q.Heap, joinedSuffix) || q.Heap == "" && q.JoinsHeaps
	// Providers report only malloc's blocks, and periods follow each profile by its name.
	if !isAsked || q.Reported.IsKnown() || q.Period.IsSet() {
		return ""
	}
	i := slices.IndexFunc(profiles, func(p model.Profile) bool { return heaps.Of(p.Heap).SpillsToMalloc })
	if i < 0 {
		return ""
	}
	return profiles[i].Heap + joinedSuffix
}
