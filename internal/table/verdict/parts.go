package verdict

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/format/budget"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/table"
	"github.com/memcensus/memcensus/internal/units"
)

// measure returns a series for each part.
func (j *judge) measure(recording *model.Recording, parts []budget.Part, w window) ([]*series, error) {
	all := make([]*series, len(parts))
	var meters []*meter
	for i, part := range parts {
		if part.Process.Text == "" && part.Path.Text == "" && !part.Each {
			all[i] = footprintSeries(recording)
		} else {
			meters = append(meters, &meter{Part: part, recording: recording, into: &all[i]})
		}
	}
	if err := j.readDumps(recording, meters, w); err != nil {
		return nil, err
	}
	for _, m := range meters {
		m.finish()
	}
	for _, s := range all {
		s.suspect(unbounded, damage(recording))
		if kept := recording.Info.KeptFrom; kept > 0 {
			s.suspect(unbounded, fmt.Sprintf("the first %s of the recording was not kept", units.Time(kept)))
		}
	}
	return all, nil
}

func (j *judge) readDumps(recording *model.Recording, meters []*meter, w window) error {
	if len(meters) == 0 || len(recording.Dumps) == 0 {
		return nil
	}
	numbers, err := j.chooseDumps(recording, w)
	if err != nil {
		return err
	}
	for _, n := range numbers {
		dump, err := recording.Load(n)
		if err != nil {
			return err
		}
		book := &ledger.Book{Dump: dump, Census: footprint.Measure(dump)}
		if slices.ContainsFunc(meters, func(m *meter) bool { return m.Path.Text != "" }) {
			book = ledger.NewBook(dump)
		}
		sheet := &sheet{Book: book, number: n, rows: map[int][]ledger.Row{}}
		for _, m := range meters {
			m.read(sheet)
		}
	}
	return nil
}

// mostRows bounds the nodes, mappings and processes that are read without --every-dump.
const (
	mostRows    = 1_000_000
	fewestDumps = 40
)

// chooseDumps returns all whole dumps, or of a long recording the largest of each
// stretch and those at the ends of the window.
func (j *judge) chooseDumps(recording *model.Recording, w window) ([]int, error) {
	var whole []int
	for n, totals := range recording.Dumps {
		if !totals.Partial && totals.Processes > 0 {
			whole = append(whole, n)
		}
	}
	if j.EveryDump || len(whole) <= fewestDumps {
		return whole, nil
	}
	largest := func(numbers []int) int {
		return slices.MaxFunc(numbers, func(a, b int) int {
			x, y := &recording.Dumps[a], &recording.Dumps[b]
			return cmp.Or(cmp.Compare(x.Detail, y.Detail), cmp.Compare(x.Footprint, y.Footprint))
		})
	}
	sample, err := recording.Load(largest(whole))
	if err != nil {
		return nil, err
	}
	rows := 1
	for i := range sample.Processes {
		rows += 1 + len(sample.Processes[i].Nodes) + len(sample.Processes[i].Maps)/8
	}
	stretch := len(whole) / max(mostRows/rows, fewestDumps)
	if stretch < 2 {
		return whole, nil
	}
	chosen := map[int]bool{whole[0]: true, whole[len(whole)-1]: true}
	for numbers := range slices.Chunk(whole, stretch) {
		chosen[largest(numbers)] = true
	}
	for _, n := range whole {
		if time := recording.Dumps[n].Time; time == w.from || time == w.to {
			chosen[n] = true
		}
	}
	j.warn(fmt.Sprintf("processes and paths were measured in the largest dump of every %d; --every-dump reads all %s", stretch, units.Count(int64(len(whole)))))
	return slices.Sorted(maps.Keys(chosen)), nil
}

// sheet is one dump, whose ledgers the meters share.
type sheet struct {
	*ledger.Book
	number int
	rows   map[int][]ledger.Row
}

func (s *sheet) ledger(process int) []ledger.Row {
	if _, made := s.rows[process]; !made {
		s.rows[process] = s.Rows(process)
	}
	return s.rows[process]
}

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
	into       **series
	found      [places]series
	sawProcess bool
	// empty is the last detailed dump before the first that had the path.
	empty []point
}

func (m *meter) read(s *sheet) {
	at := point{dump: s.number, time: s.Dump.Time}
	var sums [places]map[model.ProcID]int64
	var unexplained int64
	var gap string
	for i := range s.Dump.Processes {
		process, share := &s.Dump.Processes[i], &s.Census.Shares[i]
		proc := m.recording.Proc(process.Proc)
		if !m.Process.MatchesProcess(proc) || process.Gone {
			continue
		}
		m.sawProcess = true
		line := model.ProcID(0)
		if m.Each {
			line = proc.ID
		}
		figures := m.figures(s, i)
		for place, figure := range figures {
			if sums[place] == nil {
				sums[place] = map[model.ProcID]int64{}
			}
			if figure.IsKnown() {
				sums[place][line] += figure.OrZero()
			}
		}
		switch problem := slices.IndexFunc(process.Problems, func(p model.Problem) bool { return !p.Remark }); {
		case !share.Known && !figures[inNodes].IsKnown():
			unexplained, gap = math.MaxInt64/2, proc.Label()+" could not be read: "+process.Missing
		case problem >= 0 && m.Path.Text != "" && figures == [places]model.Amount{}:
			unexplained, gap = min(unexplained+share.Bytes().OrZero(), math.MaxInt64/2), proc.Label()+": "+process.Problems[problem].Text
		}
	}
	for place := range places {
		var largest int64
		for line, bytes := range sums[place] {
			m.found[place].add(line, point{at.dump, at.time, bytes})
			largest = max(largest, bytes)
		}
		m.found[place].suspect(largest+unexplained, gap)
	}
	// What malloc says of itself is absent from many dumps that have it.
	if m.sawProcess && gap == "" && s.Dump.Detail == model.Detailed && m.found[inLedger].lines == nil && m.found[inNodes].lines == nil &&
		!strings.HasPrefix(m.Path.Text, model.CategoryMalloc) {
		m.empty = append(m.empty, at)
	}
}

// figures returns what the budget covers in the i-th process.
func (m *meter) figures(s *sheet, i int) (figures [places]model.Amount) {
	if m.Path.Text == "" {
		return [places]model.Amount{inLedger: s.Census.Shares[i].Bytes()}
	}
	for _, row := range s.ledger(i) {
		if matches, _ := m.Path.MatchesPath(row.Path); matches {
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
