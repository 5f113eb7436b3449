package budget

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

// meter turns the readings of one budget, dump by dump, into its series.
type meter struct {
	Part
	recording *model.Recording
	// matched says of each process whether the budget is for it.
	matched map[model.ProcessID]bool
	// root is the first element of the path, unless that is a pattern.
	root   string
	window window

	// firm has what the dumps show, and coarse what nodes say in dumps too light to divide the ledger.
	firm, coarse series
	sawProcess   bool
	// zeros holds, for each line that has no value in the window yet, the first and the
	// last dump there that had nothing of it.
	zeros map[model.ProcessID][]point
	// floor is the highest value of a dump that had only some of the processes.
	floor point
	// last is the last dump that showed the path, and unseen those since that could not.
	last   reading
	unseen []reading
	// low has the dumps in which a process that was ending no longer reported the path.
	// silent counts the processes that did not report it in the last dump that is not low.
	low    map[int]bool
	silent int
	// unsure is the highest value that a dump suggested but could not prove.
	unsure doubt
	spikeWatch
}

// newMeter returns the meter of a part. It matches processes by their whole titles, which original has.
func newMeter(part Part, original, recording *model.Recording, w window) *meter {
	m := &meter{
		Part: part, recording: recording, window: w, silent: math.MaxInt,
		matched: map[model.ProcessID]bool{}, zeros: map[model.ProcessID][]point{}, low: map[int]bool{},
	}
	if root := model.RootOf(part.Path.Text); !strings.ContainsAny(root, `*?[\`) {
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

// covers reports whether a path counts towards the budget.
func (m *meter) covers(path string) bool {
	if m.Path.Text == "" || !strings.HasPrefix(path, m.root) {
		return false
	}
	matches, _ := m.Path.MatchesPath(path)
	return matches
}

// steadyPart divides a footprint, and gives how far it may have fallen and still count as the same.
const steadyPart = 10

// enter adds a reading to the series. Readings must come in time order.
func (m *meter) enter(r reading) {
	if r.processes == 0 {
		r.values = []value{{}}
	}
	m.sawProcess = m.sawProcess || r.processes > 0
	m.firm.noteMargin(r.dump, r.margin)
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
		m.doubt(min(r.bytes, r.share), r, "is too light to divide the ledger, but its nodes have more of the path; "+
			"`run --budget` takes detailed dumps")
	}
	if r.isCoarse || m.Path.Text != "" && r.processes > 0 && r.isEmpty() && cannotShow {
		if r.unexplained == unreadable {
			m.firm.suspect(r.unexplained, r.gap)
		}
		moved := r.share - m.last.share
		r.bytes, r.values = min(m.last.bytes+max(moved, -moved), r.share), nil
		m.unseen = append(m.unseen, r)
		return
	}
	// An earlier dump that could not show the path hides nothing if the footprint is still about as large.
	m.last = r
	m.unseen = slices.DeleteFunc(m.unseen, func(u reading) bool { return u.share <= r.share+r.share/steadyPart })
	m.record(&m.firm, r)
	m.firm.suspect(r.bytes+r.unexplained, r.gap)
	m.noteZeros(r)
	if r.hasEnding && r.silent > m.silent && !m.Each {
		m.low[r.dump] = true
	} else {
		m.silent = r.silent
	}
}

// record adds the known values of a reading to a series, after the zeros that their lines began with.
func (m *meter) record(s *series, r reading) {
	for _, f := range r.values {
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

// noteZeros remembers the lines that have no value yet, so that one which appears within the window grows
// from zero. One that vanishes keeps its last value, so that a process which ends does not hide its growth.
func (m *meter) noteZeros(r reading) {
	if r.time < m.window.from || r.time > m.window.to || r.gap != "" && !m.Each || m.Each && r.processes == 0 {
		return
	}
	for _, f := range r.values {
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

// enterPartial adds the reading of a partial dump. That can break a budget, but what it lacks is no gap.
func (m *meter) enterPartial(r reading) {
	switch {
	case r.isEmpty():
	case r.mayBeHigh || r.isCoarse:
		m.doubt(min(r.bytes, r.share), r, "has more of it, but is of one process and cannot tell its exact part")
	case !r.mayBeLow && (m.Each || r.processes >= m.countRunning(r.time)):
		m.record(&m.firm, r)
	default:
		if r.bytes > m.floor.bytes {
			m.floor = point{noDump, r.time, r.bytes}
		}
		// A lower bound tells something new only if it is above the value before it.
		r.values = slices.DeleteFunc(r.values, func(f value) bool {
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

// finish completes the series once all readings are entered, and returns it.
func (m *meter) finish() *series {
	s := &m.firm
	if s.lines == nil && m.coarse.lines != nil {
		s = &m.coarse
		s.margins = m.firm.margins
		s.suspect(m.firm.doubt.ceiling, m.firm.doubt.text)
		m.unseen = slices.DeleteFunc(m.unseen, func(r reading) bool { return r.isCoarse })
	}
	s.suspect(m.unsure.ceiling, m.unsure.text)
	for _, r := range m.unseen {
		s.suspect(r.bytes, describeDump(r.dump, r.time,
			"does not show the path, and the footprint had moved; `run --budget` takes detailed dumps"))
	}
	s.raise(m.floor)
	s.doubtLowEnd(m.recording, m.window, m.low)
	m.weighSpikes(s)
	switch {
	case s.lines != nil || s.spike != nil:
	case m.floor.bytes > 0:
		s.suspect(unbounded, "only dumps of single processes show it")
	case !m.sawProcess:
		s.absence = fmt.Sprintf("no process matches %q; "+
			"`memcensus report FILE --table processes --at all` lists them", m.Process.Text)
	case m.Path.Text == "":
		s.absence = cmp.Or(s.doubt.text, "the file holds no footprint")
	default:
		s.absence = fmt.Sprintf("no path matches %q; "+
			"`memcensus report FILE --table ledger` and `--table nodes` list them", m.Path.Text)
	}
	return s
}
