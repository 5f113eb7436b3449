package table

import (
	"cmp"
	"slices"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/analysis/ownership"
	"github.com/memcensus/memcensus/internal/model"
)

// Providers are asked after the kernel. A process that winds down in between has its full
// size and says nothing of it, and no flag shows that: only the dumps around it do.

const (
	// A whole dump may be smaller by these parts of a flawed one, and never by more than the flaw hides.
	tornShortfall, slightShortfall = 5, 30
	// endingWithin is how long before its exit a process counts as winding down.
	endingWithin = 3 * time.Second
)

// IsEnding reports whether a process may be winding down in dump n: if it exits soon, or
// this is one of its last two dumps.
func IsEnding(recording *model.Recording, id model.ProcessID, n int) bool {
	exit, dumps := recording.Proc(id).Exit, recording.Dumps
	return exit != nil && (exit.Time < dumps[n].Time+endingWithin || n+2 >= len(dumps) || exit.Time <= dumps[n+2].Time)
}

// WholeInsteadOf returns a dump that can stand in for dump n and explains more, or else n.
// size gives the figure that matters in a dump, and whether the dump has it.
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
		return q.rivals(n, func(other int) (int64, bool) {
			bytes, has := size(other)
			return bytes, has && shortfall(other) <= ownSize/part
		})
	}
	rivals := within(tornShortfall)
	if len(rivals) == 0 {
		return n
	}
	own, err := q.testify(n)
	switch {
	case err != nil:
		return n // whoever shows the dump reports that
	case own.isSuspect, own.inflated > 0:
	case own.overclaimed > own.total/20:
		rivals = within(slightShortfall)
	default:
		return n
	}
	best, mostGain := n, int64(0)
	for _, other := range rivals {
		rival, err := q.testify(other)
		if err != nil {
			continue
		}
		gain := own.lacks(rival) - rival.lacks(own) - shortfall(other) + own.inflated - rival.inflated
		if excess := own.overclaimed - rival.overclaimed; max(excess, -excess) > own.total/20 && (excess < 0 || shortfall(other) <= ownSize/slightShortfall) {
			gain += excess
		}
		if q.Dumps[other].Detail < q.Dumps[n].Detail {
			gain -= own.total / 10
		}
		// Rivals come largest first, and two whole ones differ a little by chance.
		if gain > mostGain+own.total/100 {
			best, mostGain = other, gain
		}
	}
	return best
}

// rivals samples the settled dumps that could stand in for n, largest first. As a flaw may
// last for many dumps, it takes the largest beyond each of several distances, on both sides.
func (q Query) rivals(n int, size func(int) (int64, bool)) (rivals []int) {
	rank := func(other int) int64 {
		bytes, _ := size(other)
		if q.Dumps[other].Detail < q.Dumps[n].Detail {
			bytes -= bytes / 10
		}
		return bytes
	}
	largerFirst := func(a, b int) int { return cmp.Compare(rank(b), rank(a)) }
	for _, step := range []int{-1, 1} {
		var fit []int // the nearest first
		for other := n + step; other >= 0 && other < len(q.Dumps); other += step {
			t := &q.Dumps[other]
			if _, has := size(other); has && t.Settled && !t.Partial && t.Detail >= min(model.Light, q.Dumps[n].Detail) {
				fit = append(fit, other)
			}
		}
		for _, passed := range [...]int{0, 1, 4, 16, 64} {
			if len(fit) > 0 {
				rivals = append(rivals, slices.MinFunc(fit[min(passed, len(fit)-1):], largerFirst))
			}
		}
	}
	slices.SortFunc(rivals, func(a, b int) int { return cmp.Or(largerFirst(a, b), cmp.Compare(a, b)) })
	return slices.Compact(rivals)
}

// testimony is how much a dump says of each process.
type testimony struct {
	processes map[model.ProcessID]witness
	total     int64
	// overclaimed is what providers claim and the kernel does not charge.
	overclaimed int64
	// inflated is what the index has above the dump. Version 0.1 counted a shared object more
	// than once while processes were mapping it.
	inflated  int64
	isSuspect bool
}

type witness struct {
	share, told int64
	// isSuspect marks a process that was ending, or whose providers failed. Others may well have nothing to say.
	isSuspect, isUnread bool
}

func (q Query) testify(n int) (*testimony, error) {
	p, err := q.open(n)
	if err != nil {
		return nil, err
	}
	t := &testimony{processes: map[model.ProcessID]witness{}, total: p.Census.Total, inflated: max(0, q.Dumps[n].Footprint-p.Census.Total)}
	for i := range p.Dump.Processes {
		process := &p.Dump.Processes[i]
		w := witness{share: p.Census.Shares[i].Bytes().OrZero(), isUnread: process.Missing != ""}
		w.isSuspect = w.isUnread || IsEnding(q.Recording, process.Proc, n) ||
			slices.ContainsFunc(process.Problems, func(p model.Problem) bool { return !p.Informational })
		first, end := p.Graph.Of(process.Proc)
		for _, node := range p.Graph.Nodes[first:end] {
			if node.Parent == ownership.None && !node.View && isTold(node.Path) {
				w.told = model.SaturatingSum(w.told, max(0, node.Size.OrZero()))
			}
		}
		if len(process.Nodes) > 0 {
			t.overclaimed += ledger.Overclaimed(p.Rows(i))
		}
		t.processes[process.Proc], t.isSuspect = w, t.isSuspect || w.isSuspect
	}
	return t, nil
}

// lacks returns how much of its footprint t leaves unexplained, and other does not.
func (t *testimony) lacks(other *testimony) (bytes int64) {
	for id, own := range t.processes {
		switch theirs, found := other.processes[id]; {
		case !found || !own.isSuspect:
		case own.isUnread && !theirs.isUnread:
			bytes += max(own.share, theirs.share)
		default:
			// A process that was smaller had less to tell, and a heap moves by a tenth by itself.
			expected := float64(theirs.told) * min(1, float64(own.share)/float64(max(theirs.share, 1)))
			if lost := expected - float64(own.told); lost > expected/10 {
				bytes += int64(min(lost, float64(own.share)))
			}
		}
	}
	return bytes
}
