package jvm

import (
	"fmt"

	"github.com/memcensus/memcensus/internal/format/hsperf"
)

// These limits are above what any collector has.
const (
	maxGenerations = 4
	maxSpaces      = 4
)

// space is a part of the heap. The two survivor spaces count as one.
type space struct {
	name            string
	used, committed int64
}

// heap is what the counters say of the Java heap.
type heap struct {
	spaces                 []space
	used, committed, limit int64
	// outsideEden is what a collection leaves, and what is allocated in the old generation.
	outsideEden int64
}

// size reads a counter of bytes, clamped so that sums cannot overflow.
func size(c *hsperf.Counters, name string) int64 {
	value, _ := c.Number(name)
	return min(max(value, 0), 1<<52)
}

func readHeap(c *hsperf.Counters) (h heap) {
	// Serial and Parallel divide the limit; the others give each generation all of it.
	policy := c.Text("sun.gc.policy.name")
	dividesLimit := policy == "Copy:MSC" || policy == "ParScav:MSC"
	for g := range maxGenerations {
		generation := fmt.Sprintf("sun.gc.generation.%d.", g)
		limit := size(c, generation+"maxCapacity") &^ 1023 // G1 once added a few bytes
		if limit == 0 {
			continue // a collector without generations leaves the first empty
		}
		if dividesLimit {
			limit += h.limit
		}
		h.limit = max(h.limit, limit)
		h.committed += size(c, generation+"capacity")
		for s := range maxSpaces {
			prefix := fmt.Sprintf("%sspace.%d.", generation, s)
			if name := c.Text(prefix + "name"); name != "" {
				h.add(space{spaceName(g, name), size(c, prefix+"used"), size(c, prefix+"capacity")})
			}
		}
	}
	if len(h.spaces) == 1 {
		h.spaces[0].name = "objects"
	}
	return h
}

func (h *heap) add(s space) {
	h.used += s.used
	if s.name != "eden" {
		h.outsideEden += s.used
	}
	if last := len(h.spaces) - 1; last >= 0 && h.spaces[last].name == s.name {
		h.spaces[last].used += s.used
		h.spaces[last].committed += s.committed
		return
	}
	h.spaces = append(h.spaces, s)
}

func spaceName(generation int, name string) string {
	switch {
	case generation > 0:
		return "old"
	case name == "eden":
		return name
	case name == "s0" || name == "s1":
		return "survivor"
	}
	return "young"
}
