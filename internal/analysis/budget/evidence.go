package budget

import (
	"cmp"
	"maps"
	"slices"

	"github.com/memcensus/memcensus/internal/analysis/explain"
)

// preferWholeDumps moves the evidence of broken results from torn dumps to whole ones.
// now is the series of their part, and before that of the baseline.
func preferWholeDumps(results []Result, now, before *series) {
	for _, result := range results {
		evidence := result.Evidence
		if result.Outcome != Broken || evidence == nil {
			continue
		}
		start := -1
		if evidence.Before.Recording != evidence.After.Recording {
			before.preferWhole(&evidence.Before, start)
		} else {
			start, _ = evidence.Before.Dump()
		}
		now.preferWhole(&evidence.After, start)
	}
}

// preferWhole moves a query from a dump that it names by number to a whole one after
// start, in which the line that is highest there is nearly as high.
func (s *series) preferWhole(q *explain.Query, start int) {
	n, isNumber := q.At.Number()
	if !isNumber {
		return
	}
	var highest []point
	var most int64
	for _, line := range slices.Sorted(maps.Keys(s.lines)) {
		if own, found := pointOf(s.lines[line], n); found && own.bytes > most {
			highest, most = s.lines[line], own.bytes
		}
	}
	if highest == nil {
		return
	}
	q.At = explain.AtDump(q.WholeInsteadOf(n, func(other int) (int64, bool) {
		p, found := pointOf(highest, other)
		return p.bytes, found && other > start
	}))
}

func pointOf(line []point, dump int) (point, bool) {
	i, found := slices.BinarySearchFunc(line, dump, func(p point, dump int) int { return cmp.Compare(p.dump, dump) })
	if found {
		return line[i], true
	}
	return point{}, false
}
