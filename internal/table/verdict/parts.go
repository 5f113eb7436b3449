package verdict

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/format/budget"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

// measure returns a series for each part. Its patterns are matched with the names in original.
func (j *judge) measure(original, recording *model.Recording, parts []budget.Part, w window) ([]*series, error) {
	all := make([]*series, len(parts))
	var meters []*meter
	for i, part := range parts {
		if part.Process.Text == "" && part.Path.Text == "" && !part.Each {
			all[i] = footprintSeries(recording)
		} else {
			meters = append(meters, &meter{Part: part, recording: recording, original: original, into: &all[i]})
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
	// Dumps are loaded in turn, measured side by side, and entered in turn.
	pending := make(chan chan []reading, 2)
	go func() {
		defer close(pending)
		for _, n := range numbers {
			var dump *model.Dump
			if dump, err = recording.Load(n); err != nil {
				return
			}
			readings := make(chan []reading, 1)
			pending <- readings
			go func() { readings <- takeAll(meters, n, dump) }()
		}
	}()
	for readings := range pending {
		for i, r := range <-readings {
			meters[i].enter(r)
		}
	}
	return err
}

func takeAll(meters []*meter, n int, dump *model.Dump) (readings []reading) {
	s := &sheet{Book: &ledger.Book{Dump: dump, Census: footprint.Measure(dump)}, number: n, rows: map[int][]ledger.Row{}}
	if slices.ContainsFunc(meters, func(m *meter) bool { return m.Path.Text != "" }) {
		s.Book = ledger.NewBook(dump)
	}
	for _, m := range meters {
		readings = append(readings, m.take(s))
	}
	return readings
}

// mostRows bounds the nodes, mappings and processes that are read without --every-dump.
const (
	mostRows    = 600_000
	fewestDumps = 30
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
