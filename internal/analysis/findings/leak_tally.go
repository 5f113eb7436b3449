package findings

import (
	"maps"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/growth"
)

// cause is a ledger row or a stack, and the rate at which it grows.
type cause struct {
	names []string
	rate  float64
}

func (c cause) path() string { return strings.Join(c.names, "/") }

// tally is a tree of rows or of frames, with its bytes in each of a few dumps.
type tally struct {
	bytes    [placingDumps]int64
	children map[string]*tally
}

func (t *tally) add(names []string, bytes *[placingDumps]int64) {
	for _, name := range names {
		if t.children[name] == nil {
			if t.children == nil {
				t.children = map[string]*tally{}
			}
			t.children[name] = &tally{}
		}
		t = t.children[name]
		for column := range bytes {
			t.bytes[column] += bytes[column]
		}
	}
}

func (t *tally) rate(at []sighting) float64 {
	if len(at) == 0 {
		return 0
	}
	points := make([]growth.Point, len(at))
	for i := range at {
		points[i] = growth.Point{Time: at[i].time, Value: float64(t.bytes[i])}
	}
	// A step is no part of a leak.
	if step := stepIn(t.bytes[:len(at)]); step > 0 {
		rise := points[step].Value - points[step-1].Value
		for i := step; i < len(points); i++ {
			points[i].Value, points[i].Time = points[i].Value-rise, points[i].Time-(at[step].time-at[step-1].time)
		}
	}
	return growth.Slope(points)
}

// stepIn returns the column that has most of the whole rise, or 0.
func stepIn(bytes []int64) int {
	const fewest, stepPart = 5, 0.75
	for i, whole := 1, bytes[len(bytes)-1]-bytes[0]; i < len(bytes) && len(bytes) >= fewest && whole > 0; i++ {
		if float64(bytes[i]-bytes[i-1]) > stepPart*float64(whole) {
			return i
		}
	}
	return 0
}

// deepest follows the child that grows fastest, for as long as that has at least
// the given rate.
func (t *tally) deepest(at []sighting, least float64) (found cause) {
	for {
		name, fastest := "", least
		for _, candidate := range slices.Sorted(maps.Keys(t.children)) {
			if rate := t.children[candidate].rate(at); rate > fastest {
				name, fastest = candidate, rate
			}
		}
		if fastest == least {
			return found
		}
		t, found = t.children[name], cause{append(found.names, name), fastest}
	}
}

// find returns the part of the tree whose path ends with some names, and that path.
func (t *tally) find(names []string, depth int) ([]string, *tally) {
	const longestPrefix = 8
	below := t
	for i := 0; i < len(names) && below != nil; i++ {
		below = below.children[names[i]]
	}
	if below != nil || depth == longestPrefix {
		return slices.Clone(names), below
	}
	for _, name := range slices.Sorted(maps.Keys(t.children)) {
		if path, below := t.children[name].find(names, depth+1); below != nil {
			return append([]string{name}, path...), below
		}
	}
	return nil, nil
}
