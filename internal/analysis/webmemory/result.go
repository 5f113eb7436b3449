package webmemory

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/memcensus/memcensus/internal/model"
)

// Result is what performance.measureUserAgentSpecificMemory() returns.
type Result struct {
	Bytes     int64   `json:"bytes"`
	Breakdown []Entry `json:"breakdown"`
}

// Entry is one part of a Result.
type Entry struct {
	Bytes       int64         `json:"bytes"`
	Attribution []Attribution `json:"attribution"`
	Types       []string      `json:"types"`
}

// AsPage returns a page's memory as its top frame may see it, largest entry first.
// Like the browser's own result it leaves out what was not measured, and has one
// empty entry.
func AsPage(page *model.WebPage) Result {
	groups := Groups(page)
	groupOf := map[int]int{}
	for g, group := range groups {
		for _, number := range group.Contexts {
			groupOf[number] = g
		}
	}

	var result Result
	positions := map[string]int{}
	for _, entry := range page.Entries {
		var owners []int
		for _, number := range entry.Contexts {
			if g, visible := groupOf[number]; visible {
				owners = append(owners, g)
			}
		}
		if !entry.Bytes.IsKnown() || len(owners) == 0 && !isOfOwnProcess(page, entry) {
			continue
		}
		slices.Sort(owners)
		owners = slices.Compact(owners)
		key := fmt.Sprint(entry.Type, owners)
		if _, seen := positions[key]; !seen {
			positions[key] = len(result.Breakdown)
			attribution := []Attribution{}
			for _, g := range owners {
				attribution = append(attribution, groups[g].Attribution)
			}
			result.Breakdown = append(result.Breakdown, Entry{Attribution: attribution, Types: []string{entry.Type}})
		}
		result.Breakdown[positions[key]].Bytes += entry.Bytes.OrZero()
		result.Bytes += entry.Bytes.OrZero()
	}
	result.Breakdown = append(result.Breakdown, Entry{Attribution: []Attribution{}, Types: []string{}})
	slices.SortStableFunc(result.Breakdown, func(a, b Entry) int { return cmp.Compare(b.Bytes, a.Bytes) })
	return result
}

// isOfOwnProcess is true for the DOM and the shared heap of the top frame's process,
// which the browser shows with no attribution.
func isOfOwnProcess(page *model.WebPage, entry model.WebPageEntry) bool {
	if len(entry.Contexts) > 0 || entry.Type != model.MemoryDOM && entry.Type != model.MemoryShared {
		return false
	}
	return slices.ContainsFunc(page.Entries, func(other model.WebPageEntry) bool {
		return other.Proc == entry.Proc && slices.Contains(other.Contexts, 1)
	})
}
