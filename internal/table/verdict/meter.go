package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/format/budget"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/table"
	"github.com/memcensus/memcensus/internal/units"
)

// The places where a budget's figure may be found, the preferred one first.
const (
	inLedger = iota
	inNodes
	places
)

// meter follows one budget through the dumps.
type meter struct {
	budget.Part
	recording  *model.Recording
	original   *model.Recording // the same, with whole titles
	into       **series
	found      [places]series
	sawProcess bool
	// empty holds the dumps before the first that had anything of it.
	empty []point
	// last is the last dump that showed the path, and unseen those since that could not.
	last   reading
	unseen []reading
}

// reading is what one dump says of a budget.
type reading struct {
	point
	// sums has, for each place, the sum under 0 or else a figure for each process.
	sums [places]map[model.ProcID]int64
	// share is the footprint of the processes, and unexplained that of those in gap.
	share, unexplained int64
	gap                string
	processes          int
	detail             model.Detail
}

func (r *reading) isEmpty() bool { return len(r.sums[inLedger])+len(r.sums[inNodes]) == 0 }

func (m *meter) take(s *sheet) reading {
	r := reading{point: point{dump: s.number, time: s.Dump.Time}, detail: s.Dump.Detail, sums: [places]map[model.ProcID]int64{{}, {}}}
	for i := range s.Dump.Processes {
		process, share := &s.Dump.Processes[i], &s.Census.Shares[i]
		proc := m.recording.Proc(process.Proc)
		if !m.Process.MatchesProcess(m.original.Proc(process.Proc)) || process.Gone {
			continue
		}
		r.processes, r.share = r.processes+1, r.share+share.Bytes().OrZero()
		line := model.ProcID(0)
		if m.Each {
			line = proc.ID
		}
		figures := m.figures(s, i)
		for place, figure := range figures {
			if figure.IsKnown() {
				r.sums[place][line] += figure.OrZero()
				r.bytes = max(r.bytes, r.sums[place][line])
			}
		}
		switch problem := slices.IndexFunc(process.Problems, func(p model.Problem) bool { return !p.Remark }); {
		case !share.Known && !figures[inNodes].IsKnown():
			r.unexplained, r.gap = unbounded/2, proc.Label()+" could not be read: "+process.Missing
		case problem >= 0 && m.Path.Text != "" && figures == [places]model.Amount{}:
			r.unexplained, r.gap = min(r.unexplained+share.Bytes().OrZero(), unbounded/2), proc.Label()+": "+process.Problems[problem].Text
		}
	}
	return r
}

func (m *meter) enter(r reading) {
	m.sawProcess = m.sawProcess || r.processes > 0
	// Only a detailed dump divides private memory, and not each of them divides malloc's.
	cannotShow := r.detail < model.Detailed || strings.HasPrefix(m.Path.Text, model.CategoryMalloc+"/")
	if m.Path.Text != "" && r.processes > 0 && r.isEmpty() && cannotShow {
		moved := r.share - m.last.share
		r.bytes = min(m.last.bytes+max(moved, -moved), r.share)
		m.unseen = append(m.unseen, r)
		return
	}
	// What has stayed until now has been seen.
	m.last, m.unseen = r, slices.DeleteFunc(m.unseen, func(u reading) bool { return u.share <= r.share+r.share/10 })
	for place := range places {
		for line, bytes := range r.sums[place] {
			m.found[place].add(line, point{r.dump, r.time, bytes})
		}
		m.found[place].suspect(r.bytes+r.unexplained, r.gap)
	}
	if r.gap == "" && m.found[inLedger].lines == nil && m.found[inNodes].lines == nil {
		m.empty = append(m.empty, r.point)
	}
}

// figures returns what the budget covers in the i-th process.
func (m *meter) figures(s *sheet, i int) (figures [places]model.Amount) {
	if m.Path.Text == "" {
		return [places]model.Amount{inLedger: s.Census.Shares[i].Bytes()}
	}
	for _, row := range s.ledger(i) {
		// A lighter dump calls anonymous whatever no provider claims.
		isCoarse := s.Dump.Detail < model.Detailed && (model.Under(row.Path, model.CategoryAnonymous) || model.Under(row.Path, model.CategoryMalloc))
		if matches, _ := m.Path.MatchesPath(row.Path); matches && !isCoarse {
			figures[inLedger] = model.Known(figures[inLedger].OrZero() + row.Bytes)
		}
	}
	first, end := s.Graph.Of(s.Dump.Processes[i].Proc)
	for n := first; n < end; n++ {
		node := &s.Graph.Nodes[n]
		if _, exactly := m.Path.MatchesPath(node.Path); exactly && node.Size.IsKnown() && cmp.Or(node.Unit, model.UnitBytes) == model.UnitBytes {
			figures[inNodes] = model.Known(figures[inNodes].OrZero() + table.EffectiveSize(node).Or(node.Size).OrZero())
		}
	}
	return figures
}

func (m *meter) finish() {
	s := &m.found[inLedger]
	if s.lines == nil && m.found[inNodes].lines != nil {
		s = &m.found[inNodes]
	}
	for _, r := range m.unseen {
		s.suspect(r.bytes, fmt.Sprintf("dump %d, at %s, does not show the path, and the footprint had moved; `run --budget` takes detailed dumps", r.dump, units.Time(r.time)))
	}
	switch *m.into = s; {
	case s.lines != nil && !m.Each:
		s.lines[0] = append(m.empty, s.lines[0]...)
	case s.lines != nil:
	case !m.sawProcess:
		s.absence = fmt.Sprintf("no process matches %q; `memcensus report FILE --table processes --at all` lists them", m.Process.Text)
	case m.Path.Text == "":
		s.absence = cmp.Or(s.doubt.text, "the file holds no footprint")
	default:
		s.absence = fmt.Sprintf("no path matches %q; `memcensus report FILE --table ledger` and `--table nodes` list them", m.Path.Text)
	}
}
