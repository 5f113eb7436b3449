package budget

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

// meter follows one budget through the dumps.
type meter struct {
	Part
	recording *model.Recording
	// matched says of each process whether the budget is for it.
	matched map[model.ProcessID]bool
	// root is the first element of the path, unless that is a pattern.
	root   string
	window window
	into   **series

	// firm has what the dumps show, and coarse what nodes say in dumps too light to divide the ledger.
	firm, coarse series
	sawProcess   bool
	// zeros holds, for each line that has no figure in the window yet, the first and the
	// last dump there that had nothing of it.
	zeros map[model.ProcessID][]point
	// floor is the highest figure of a dump that had only some of the processes.
	floor point
	// last is the last dump that showed the path, and unseen those since that could not.
	last   reading
	unseen []reading
	// low has the dumps in which a process that was ending no longer told of the path, and
	// silent counts the processes that did not in the last other one.
	low    map[int]bool
	silent int
	// unsure is the most that a dump said without proving it.
	unsure doubt
	spikeWatch
}

// newMeter matches the part's pattern with the whole titles in original.
func newMeter(part Part, original, recording *model.Recording, w window, into **series) *meter {
	m := &meter{
		Part: part, recording: recording, window: w, into: into, silent: math.MaxInt,
		matched: map[model.ProcessID]bool{}, zeros: map[model.ProcessID][]point{}, low: map[int]bool{},
	}
	if root, _, _ := strings.Cut(part.Path.Text, "/"); !strings.ContainsAny(root, `*?[\`) {
		m.root = root
	}
	for id, proc := range original.Procs {
		m.matched[id] = part.Process.MatchesProcess(proc)
	}
	m.watchSpikes()
	return m
}

func (m *meter) matches(id model.ProcessID) bool {
	matches, known := m.matched[id]
	return matches || !known && m.Process.MatchesProcess(&model.ProcessInfo{ID: id})
}

func (m *meter) covers(path string) bool {
	if m.Path.Text == "" || !strings.HasPrefix(path, m.root) {
		return false
	}
	matches, _ := m.Path.MatchesPath(path)
	return matches
}

// finding is what a budget covers in one process.
type finding struct {
	bytes model.Amount
	// isCoarse marks a node's figure for a row that the dump is too light to show.
	isCoarse bool
}

// find looks in the ledger, and failing that among the nodes. set is the meter's number.
func (m *meter) find(part *ledger.Part, set int, detail model.Detail) (found finding) {
	inLedger, inNodes := part.Sum(set)
	if part.IsFolded(m.root) {
		return finding{bytes: inLedger.Or(inNodes)}
	}
	for _, row := range part.Rows() {
		switch {
		case !m.covers(row.Path):
		case isCoarse(row.Path, detail):
			found.isCoarse = true
		default:
			inLedger = model.Known(inLedger.OrZero() + row.Bytes)
		}
	}
	if inLedger.IsKnown() {
		return finding{bytes: inLedger}
	}
	nodes := part.Nodes()
	for i := range nodes {
		node := &nodes[i]
		if _, exactly := m.Path.MatchesPath(node.Path); exactly && node.Size.IsKnown() && cmp.Or(node.Unit, model.UnitBytes) == model.UnitBytes {
			inNodes = model.Known(inNodes.OrZero() + explain.EffectiveSize(node).Or(node.Size).OrZero())
		}
	}
	return finding{inNodes, found.isCoarse && inNodes.IsKnown()}
}

// isCoarse is true for the rows of a lighter dump, which calls anonymous whatever no provider claims.
func isCoarse(path string, detail model.Detail) bool {
	return detail < model.Detailed && (model.Under(path, model.CategoryAnonymous) || model.Under(path, model.CategoryMalloc))
}

// reading is what one dump says of a budget.
type reading struct {
	dump int
	time time.Duration
	// figures has the sum under 0, or else one for each process. bytes is the largest.
	figures []figure
	bytes   int64
	// share is the footprint of the processes, and unexplained that of those in gap.
	share, unexplained int64
	gap                string
	processes          int
	detail             model.Detail
	// silent counts the processes that have nothing of it. hasEnding is true if one of them is about to exit.
	silent    int
	hasEnding bool
	sightings []sighting

	isCoarse, isPartial bool
	// In a partial dump, a share of shared memory errs low, and a claim on it may err high.
	mayBeLow, mayBeHigh bool
}

type figure struct {
	line  model.ProcessID
	bytes model.Amount // unknown if the dump has nothing of it
}

func (r *reading) isEmpty() bool {
	return !slices.ContainsFunc(r.figures, func(f figure) bool { return f.bytes.IsKnown() })
}

// note adds one process to a reading.
func (m *meter) note(r *reading, process *model.ProcessSample, share *footprint.Share, found finding) {
	r.processes, r.share, r.isCoarse = r.processes+1, r.share+share.Bytes().OrZero(), r.isCoarse || found.isCoarse
	m.sight(r, process, share.Bytes().OrZero(), found)
	if m.Each {
		r.figures = append(r.figures, figure{line: process.Proc})
	} else if len(r.figures) == 0 {
		r.figures = []figure{{}}
	}
	if r.isPartial {
		r.mayBeLow = r.mayBeLow || len(process.Holdings) > 0 || !found.bytes.IsKnown()
		r.mayBeHigh = r.mayBeHigh || share.Estimated || m.Path.Text != "" && slices.ContainsFunc(process.Nodes, isGlobal)
	}
	if found.bytes.IsKnown() {
		sum := &r.figures[len(r.figures)-1].bytes
		*sum = model.Known(sum.OrZero() + found.bytes.OrZero())
		r.bytes = max(r.bytes, sum.OrZero())
		return
	}
	proc := m.recording.Proc(process.Proc)
	r.silent, r.hasEnding = r.silent+1, r.hasEnding || explain.IsEnding(m.recording, process.Proc, r.dump)
	switch problem := slices.IndexFunc(process.Problems, func(p model.Problem) bool { return !p.Informational }); {
	case !share.Known:
		r.unexplained, r.gap = unbounded/2, proc.Label()+" could not be read: "+process.Missing
	case problem >= 0:
		r.unexplained, r.gap = min(r.unexplained+share.Bytes().OrZero(), unbounded/2), proc.Label()+": "+process.Problems[problem].Text
	default:
		return
	}
	if m.Each {
		r.figures = r.figures[:len(r.figures)-1]
	}
}

func isGlobal(node model.Node) bool { return model.Under(node.Path, model.GlobalRoot) }

// enter takes the readings in time order.
func (m *meter) enter(r reading) {
	if r.processes == 0 {
		r.figures = []figure{{}}
	}
	m.sawProcess = m.sawProcess || r.processes > 0
	m.enterSightings(r)
	if r.isPartial {
		m.enterPartial(r)
		return
	}
	// Only a detailed dump divides private memory, and not each of them divides malloc's.
	cannotShow := r.detail < model.Detailed || strings.HasPrefix(m.Path.Text, model.CategoryMalloc+"/")
	if r.isCoarse {
		m.record(&m.coarse, r)
		m.coarse.suspect(r.bytes+r.unexplained, r.gap)
		m.doubt(min(r.bytes, r.share), r, "is too light to divide the ledger, but its nodes have more of the path; `run --budget` takes detailed dumps")
	}
	if r.isCoarse || m.Path.Text != "" && r.processes > 0 && r.isEmpty() && cannotShow {
		if r.unexplained == unbounded/2 {
			m.firm.suspect(r.unexplained, r.gap)
		}
		moved := r.share - m.last.share
		r.bytes, r.figures = min(m.last.bytes+max(moved, -moved), r.share), nil
		m.unseen = append(m.unseen, r)
		return
	}
	// What has stayed until now has been seen.
	m.last, m.unseen = r, slices.DeleteFunc(m.unseen, func(u reading) bool { return u.share <= r.share+r.share/10 })
	m.record(&m.firm, r)
	m.firm.suspect(r.bytes+r.unexplained, r.gap)
	m.noteZeros(r)
	if r.hasEnding && r.silent > m.silent && !m.Each {
		m.low[r.dump] = true
	} else {
		m.silent = r.silent
	}
}

func (m *meter) record(s *series, r reading) {
	for _, f := range r.figures {
		bytes, known := f.bytes.Get()
		if !known {
			continue
		}
		if zeros := m.zeros[f.line]; zeros != nil && s == &m.firm {
			for _, zero := range zeros {
				s.add(f.line, zero)
			}
			delete(m.zeros, f.line)
		}
		s.add(f.line, point{r.dump, r.time, bytes})
	}
}

// noteZeros lets what appears within the window grow from nothing. What vanishes keeps
// its last figure, so that a process which ends does not take its growth along.
func (m *meter) noteZeros(r reading) {
	if r.time < m.window.from || r.time > m.window.to || r.gap != "" && !m.Each || m.Each && r.processes == 0 {
		return
	}
	for _, f := range r.figures {
		if !f.bytes.IsKnown() && !m.hasBegun(f.line) {
			zeros := m.zeros[f.line]
			m.zeros[f.line] = append(zeros[:min(len(zeros), 1)], point{r.dump, r.time, 0})
		}
	}
}

// hasBegun reports whether a line has reached the window.
func (m *meter) hasBegun(line model.ProcessID) bool {
	points := m.firm.lines[line]
	return len(points) > 0 && points[len(points)-1].time >= m.window.from
}

// enterPartial takes a dump of chosen processes. It can speak against a budget, but what it lacks is no gap.
func (m *meter) enterPartial(r reading) {
	switch {
	case r.isEmpty():
	case r.mayBeHigh || r.isCoarse:
		m.doubt(min(r.bytes, r.share), r, "has more of it, but is of one process and cannot tell its exact part")
	case !r.mayBeLow && (m.Each || r.processes >= m.countRunning(r.time)):
		m.record(&m.firm, r)
	default:
		if r.bytes > m.floor.bytes {
			m.floor = point{-1, r.time, r.bytes}
		}
		// A lower bound tells something new only if it is above the figure before it.
		r.figures = slices.DeleteFunc(r.figures, func(f figure) bool {
			points := m.firm.lines[f.line]
			return !m.hasBegun(f.line) || f.bytes.OrZero() <= points[len(points)-1].bytes
		})
		m.record(&m.firm, r)
	}
}

func (m *meter) countRunning(at time.Duration) (count int) {
	for id, proc := range m.recording.Procs {
		if m.matched[id] && proc.Start <= at && (proc.Exit == nil || proc.Exit.Time >= at) {
			count++
		}
	}
	return count
}

func (m *meter) doubt(ceiling int64, r reading, why string) {
	if ceiling > m.unsure.ceiling {
		m.unsure = doubt{ceiling, describeDump(r.dump, r.time, why)}
	}
}

func describeDump(n int, at time.Duration, what string) string {
	return fmt.Sprintf("dump %d, at %s, %s", n, units.Time(at), what)
}

func (m *meter) finish() {
	s := &m.firm
	if s.lines == nil && m.coarse.lines != nil {
		s = &m.coarse
		s.suspect(m.firm.doubt.ceiling, m.firm.doubt.text)
		m.unseen = slices.DeleteFunc(m.unseen, func(r reading) bool { return r.isCoarse })
	}
	s.suspect(m.unsure.ceiling, m.unsure.text)
	for _, r := range m.unseen {
		s.suspect(r.bytes, describeDump(r.dump, r.time, "does not show the path, and the footprint had moved; `run --budget` takes detailed dumps"))
	}
	s.raise(m.floor)
	s.doubtLowEnd(m.recording, m.window, m.low)
	m.weighSpikes(s)
	*m.into = s
	switch {
	case s.lines != nil || s.spike != nil:
	case m.floor.bytes > 0:
		s.suspect(unbounded, "only dumps of single processes show it")
	case !m.sawProcess:
		s.absence = fmt.Sprintf("no process matches %q; `memcensus report FILE --table processes --at all` lists them", m.Process.Text)
	case m.Path.Text == "":
		s.absence = cmp.Or(s.doubt.text, "the file holds no footprint")
	default:
		s.absence = fmt.Sprintf("no path matches %q; `memcensus report FILE --table ledger` and `--table nodes` list them", m.Path.Text)
	}
}
