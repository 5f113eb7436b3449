package verdict

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/memcensus/memcensus/internal/table"
)

// preferWholeDumps keeps the evidence against a part from resting on a dump in which
// processes were half gone. before is the part in the baseline.
func preferWholeDumps(results []Result, now, before *series) {
	for _, result := range results {
		diff := result.Evidence
		if result.Outcome != Broken || diff == nil {
			continue
		}
		start := -1
		if diff.Before.Recording != diff.After.Recording {
			before.preferWhole(&diff.Before, start)
		} else {
			start, _ = diff.Before.Dump()
		}
		now.preferWhole(&diff.After, start)
	}
}

// preferWhole moves a query from a dump that it names by number to a whole one after
// start, in which the line that is highest there is nearly as high.
func (s *series) preferWhole(q *table.Query, start int) {
	n, err := strconv.Atoi(string(q.At))
	if err != nil {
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
	q.At = table.AtDump(q.WholeInsteadOf(n, func(other int) (int64, bool) {
		p, found := pointOf(highest, other)
		return p.bytes, found && other > start
	}))
}

func pointOf(line []point, dump int) (point, bool) {
	if i, found := slices.BinarySearchFunc(line, dump, func(p point, dump int) int { return cmp.Compare(p.dump, dump) }); found {
		return line[i], true
	}
	return point{}, false
}
