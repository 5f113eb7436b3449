package explain

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/analysis/ownership"
	"github.com/memcensus/memcensus/internal/model"
)

// A dump is torn if its providers' nodes do not fit the kernel's counters, and whole otherwise. Providers
// are asked after the kernel, so a process that winds down in between has its full size and reports nothing.
// No flag shows that; only a comparison with the dumps around it does.

const (
	// These divide a dump's size. notableOverclaim is how much providers may claim beyond what the kernel charges,
	// lightPenalty what a less detailed dump must gain, and chanceGain what two whole dumps differ by anyway.
	notableOverclaim, lightPenalty, chanceGain = 20, 10, 100
	// heapDrift divides a process's claims, and gives how far a heap moves between dumps by itself.
	heapDrift = 10
	// endingWithin is how long before its exit a process counts as winding down.
	endingWithin = 3 * time.Second
)

// IsEnding reports whether a process may be winding down in dump n: if it exits soon, or
// this is one of its last two dumps.
func IsEnding(recording *model.Recording, id model.ProcessID, n int) bool {
	exit, dumps := recording.Proc(id).Exit, recording.Dumps
	return exit != nil && (exit.Time < dumps[n].Time+endingWithin || n+2 >= len(dumps) || exit.Time <= dumps[n+2].Time)
}

// WholeInsteadOf returns a whole dump that can stand in for a torn dump n, or else n. It is never smaller by more
// than n leaves unexplained. size gives the value that matters in a dump, and whether the dump has it.
func (q Query) WholeInsteadOf(n int, size func(n int) (int64, bool)) int {
	if q.Load == nil || q.Dumps[n].Partial {
		return n
	}
	ownSize, _ := size(n)
	shortfall := func(other int) int64 {
		bytes, _ := size(other)
		return max(0, ownSize-bytes)
	}
	within := func(part int64) []int {
		return q.candidates(n, func(other int) (int64, bool) {
			bytes, has := size(other)
			return bytes, has && shortfall(other) <= ownSize/part
		})
	}
	candidates := within(tornShortfall)
	if len(candidates) == 0 {
		return n
	}
	own, err := q.coverageOf(n)
	switch {
	case err != nil:
		return n // whoever shows the dump reports that
	case own.isSuspect, own.inflated > 0:
	case own.overclaimed > own.total/notableOverclaim:
		candidates = within(slightShortfall)
	default:
		return n
	}
	best, mostGain := n, int64(0)
	for _, other := range candidates {
		candidate, err := q.coverageOf(other)
		if err != nil {
			continue
		}
		gain := own.lacks(candidate) - candidate.lacks(own) - shortfall(other) + own.inflated - candidate.inflated
		excess := own.overclaimed - candidate.overclaimed
		isNear := shortfall(other) <= ownSize/slightShortfall
		if max(excess, -excess) > own.total/notableOverclaim && (excess < 0 || isNear) {
			gain += excess
		}
		if q.Dumps[other].Detail < q.Dumps[n].Detail {
			gain -= own.total / lightPenalty
		}
		if gain > mostGain+own.total/chanceGain {
			best, mostGain = other, gain
		}
	}
	return best
}

// candidates returns a sample of the settled dumps that could stand in for n, largest first. As a flaw may
// last for many dumps, it takes the largest beyond each of several distances, on both sides.
func (q Query) candidates(n int, size func(int) (int64, bool)) (candidates []int) {
	rank := func(other int) int64 {
		bytes, _ := size(other)
		if q.Dumps[other].Detail < q.Dumps[n].Detail {
			bytes -= bytes / lightPenalty
		}
		return bytes
	}
	largerFirst := func(a, b int) int { return cmp.Compare(rank(b), rank(a)) }
	for _, step := range []int{-1, 1} {
		var fit []int // the nearest first
		for other := n + step; other >= 0 && other < len(q.Dumps); other += step {
			t := &q.Dumps[other]
			_, has := size(other)
			if has && t.Settled && !t.Partial && t.Detail >= min(model.Light, q.Dumps[n].Detail) {
				fit = append(fit, other)
			}
		}
		for _, passed := range [...]int{0, 1, 4, 16, 64} {
			if len(fit) > 0 {
				candidates = append(candidates, slices.MinFunc(fit[min(passed, len(fit)-1):], largerFirst))
			}
		}
	}
	slices.SortFunc(candidates, func(a, b int) int { return cmp.Or(largerFirst(a, b), cmp.Compare(a, b)) })
	return slices.Compact(candidates)
}

// coverage is how much of each process a dump explains.
type coverage struct {
	processes map[model.ProcessID]processCoverage
	total     int64
	// overclaimed is what providers claim and the kernel does not charge.
	overclaimed int64
	// inflated is what the index has above the dump. Version 0.1 counted a shared object more
	// than once while processes were mapping it.
	inflated  int64
	isSuspect bool
}

type processCoverage struct {
	// share is its part of the footprint, and claimed the size of its own providers' nodes.
	share, claimed int64
	// isSuspect marks a process that was ending, or whose providers failed. Others may just have no nodes.
	isSuspect, isUnread bool
}

func (q Query) coverageOf(n int) (*coverage, error) {
	analyzed, err := q.Analyze(n)
	if err != nil {
		return nil, err
	}
	t := &coverage{processes: map[model.ProcessID]processCoverage{}, total: analyzed.Footprint.Total}
	t.inflated = max(0, q.Dumps[n].Footprint-t.total)
	for i := range analyzed.Dump.Processes {
		process := &analyzed.Dump.Processes[i]
		own := processCoverage{share: analyzed.Footprint.Shares[i].Bytes().OrZero(), isUnread: process.Missing != ""}
		own.isSuspect = own.isUnread || IsEnding(q.Recording, process.Proc, n) ||
			slices.ContainsFunc(process.Problems, model.Problem.IsGap)
		first, end := analyzed.Graph.Of(process.Proc)
		for _, node := range analyzed.Graph.Nodes[first:end] {
			if node.Parent == ownership.None && !node.View && isProgramsOwn(node.Path) {
				own.claimed = model.SaturatingSum(own.claimed, max(0, node.Size.OrZero()))
			}
		}
		if len(process.Nodes) > 0 {
			// What others bear is no sign of a tear: each of several forked processes claims all that it has inherited.
			isShared := func(row ledger.Row) bool { return strings.HasSuffix(row.Path, ledger.SharedWithOthers) }
			t.overclaimed += ledger.Overclaimed(slices.DeleteFunc(slices.Clone(analyzed.Rows(i)), isShared))
		}
		t.processes[process.Proc], t.isSuspect = own, t.isSuspect || own.isSuspect
	}
	return t, nil
}

// lacks returns how much of its footprint t leaves unexplained, and other does not.
func (t *coverage) lacks(other *coverage) (bytes int64) {
	for id, own := range t.processes {
		switch theirs, found := other.processes[id]; {
		case !found || !own.isSuspect:
		case own.isUnread && !theirs.isUnread:
			bytes += max(own.share, theirs.share)
		default:
			// A process that was smaller had less to claim.
			expected := float64(theirs.claimed) * min(1, float64(own.share)/float64(max(theirs.share, 1)))
			if lost := expected - float64(own.claimed); lost > expected/heapDrift {
				bytes += int64(min(lost, float64(own.share)))
			}
		}
	}
	return bytes
}
