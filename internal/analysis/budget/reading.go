package budget

import (
	"cmp"
	"slices"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/model"
)

// covered is the memory that a budget covers in one process.
type covered struct {
	bytes model.Amount
	// isCoarse marks a node's value for a row that the dump is too light to show.
	isCoarse bool
}

// find sums what the budget covers in a process's ledger, or else in its nodes.
// set is the meter's number.
func (m *meter) find(part *ledger.Part, set int, detail model.Detail) (found covered) {
	inLedger, inNodes := part.Sum(set)
	if part.IsFolded(m.root) {
		return covered{bytes: inLedger.Or(inNodes)}
	}
	for _, row := range part.Rows() {
		switch {
		case !m.covers(row.Path):
		case isCoarse(row.Path, detail):
			found.isCoarse = true
		default:
			inLedger.Add(row.Bytes)
		}
	}
	if inLedger.IsKnown() {
		return covered{bytes: inLedger}
	}
	nodes := part.Nodes()
	for i := range nodes {
		node := &nodes[i]
		_, exactly := m.Path.MatchesPath(node.Path)
		if exactly && node.Size.IsKnown() && cmp.Or(node.Unit, model.UnitBytes) == model.UnitBytes {
			inNodes.Add(explain.EffectiveSize(node).Or(node.Size).OrZero())
		}
	}
	return covered{inNodes, found.isCoarse && inNodes.IsKnown()}
}

// isCoarse reports whether a row is unreliable because its dump is not detailed. Such a dump
// calls anonymous whatever no provider claims, and repeats the owners of mappings from an earlier one.
func isCoarse(path string, detail model.Detail) bool {
	return detail < model.Detailed &&
		(model.Under(path, model.CategoryAnonymous) || model.Under(path, model.CategoryMalloc) ||
			model.Under(path, model.MmapHeap))
}

// reading is what one dump says of a budget.
type reading struct {
	dump int
	time time.Duration
	// values has the sum under 0, or else one for each process. bytes is the largest.
	values []value
	bytes  int64
	// share is the footprint of the processes, and unexplained that of those in gap.
	share, unexplained int64
	gap                string
	// margin is how far bytes may be off, in a dump that has one.
	margin    int64
	processes int
	detail    model.Detail
	// silent counts the processes that have nothing that the budget covers. hasEnding is true if one is about to exit.
	silent    int
	hasEnding bool
	sightings []sighting

	isCoarse, isPartial bool
	// In a partial dump, a share of shared memory errs low, and a claim on it may err high.
	mayBeLow, mayBeHigh bool
}

// value is what a dump has for one line of a series.
type value struct {
	line  model.ProcessID
	bytes model.Amount // unknown if nothing is covered
}

func (r *reading) isEmpty() bool {
	return !slices.ContainsFunc(r.values, func(f value) bool { return f.bytes.IsKnown() })
}

// note adds one process to a reading.
func (m *meter) note(r *reading, process *model.ProcessSample, share *footprint.Share, found covered) {
	r.processes, r.share, r.isCoarse = r.processes+1, r.share+share.Bytes().OrZero(), r.isCoarse || found.isCoarse
	if margin := m.recording.Dumps[r.dump].Margin; margin > 0 {
		// All that the kernel counts for the process may be its own.
		r.margin = max(r.margin, margin) + max(0, process.Anonymous.OrZero()-share.Anonymous)
	}
	m.sight(r, process, share.Bytes().OrZero(), found)
	if m.Each {
		r.values = append(r.values, value{line: process.Proc})
	} else if len(r.values) == 0 {
		r.values = []value{{}}
	}
	if r.isPartial {
		r.mayBeLow = r.mayBeLow || len(process.Holdings) > 0 || !found.bytes.IsKnown()
		r.mayBeHigh = r.mayBeHigh || share.Estimated || m.Path.Text != "" &&
			slices.ContainsFunc(process.Nodes, isGlobal)
	}
	if found.bytes.IsKnown() {
		sum := &r.values[len(r.values)-1].bytes
		sum.Add(found.bytes.OrZero())
		r.bytes = max(r.bytes, sum.OrZero())
		return
	}
	proc := m.recording.Proc(process.Proc)
	r.silent, r.hasEnding = r.silent+1, r.hasEnding || explain.IsEnding(m.recording, process.Proc, r.dump)
	problem := slices.IndexFunc(process.Problems, model.Problem.IsGap)
	switch {
	case !share.Known:
		r.unexplained, r.gap = unreadable, proc.Label()+" could not be read: "+process.Missing
	case problem >= 0:
		r.unexplained = min(r.unexplained+share.Bytes().OrZero(), unreadable)
		r.gap = proc.Label() + ": " + process.Problems[problem].Text
	default:
		return
	}
	if m.Each {
		r.values = r.values[:len(r.values)-1]
	}
}

func isGlobal(node model.Node) bool { return model.Under(node.Path, model.GlobalRoot) }
