package viewmodel

import (
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/table"
	"github.com/memcensus/memcensus/internal/units"
)

// file is one state of a Source.
type file struct {
	// Recording loads through a cache. whole does not, and is for passes over many dumps.
	*model.Recording
	whole    *model.Recording
	name     string
	revision int
	*memory

	summary func() table.Summary
	line    func() []model.Poll
	events  func() []model.Event
	answer  func() (*table.Answer, error)
}

// dumpKey stays the same while a recording grows, even if a late dump is put before it.
type dumpKey struct {
	number int
	time   time.Duration
}

// memory is what was worked out from single dumps. It outlasts a revision.
type memory struct {
	dumps   cache[dumpKey, *model.Dump]
	books   cache[dumpKey, *ledger.AnalyzedDump]
	layers  cache[layerKey, map[string]int64]
	amounts cache[layerKey, []amount]
	stacks  cache[string, *stacks]
}

// refresh returns f if the source has not grown. f may be nil.
func (f *file) refresh(source Source) (*file, error) {
	recording, err := source.Recording()
	if err != nil || f != nil && f.whole == recording {
		return f, err
	}
	cached := *recording
	next := &file{Recording: &cached, whole: recording, name: source.Name(), revision: 1, memory: &memory{}}
	if f != nil {
		next.revision, next.memory = f.revision+1, f.memory
	}
	cached.Load = func(n int) (*model.Dump, error) {
		return next.dumps.get(next.key(n), 4, func() (*model.Dump, error) { return recording.Load(n) })
	}
	next.summary = sync.OnceValue(func() table.Summary { return table.Summarize(recording) })
	next.line = sync.OnceValue(func() []model.Poll { return table.Timeline(recording) })
	next.events = sync.OnceValue(func() []model.Event { return table.Events(recording) })
	next.answer = sync.OnceValues(table.Query{Recording: recording, At: table.AtPeak}.Answer)
	return next, nil
}

func (f *file) key(n int) dumpKey { return dumpKey{n, f.Dumps[n].Time} }

func (f *file) query(n int) table.Query {
	return table.Query{Recording: f.Recording, At: table.AtDump(n), Books: f.book}
}

func (f *file) book(n int) (*ledger.AnalyzedDump, error) {
	return f.books.get(f.key(n), 3, func() (*ledger.AnalyzedDump, error) {
		dump, err := f.Load(n)
		if err != nil {
			return nil, err
		}
		return ledger.Analyze(dump).KeepRows(), nil
	})
}

// opening returns the dump that is selected at first, or -1.
func (f *file) opening() int {
	n, _ := f.query(0).Opening()
	return n
}

// holding says whether a dump has what a panel needs.
type holding func(*model.Totals) bool

func hasProcesses(t *model.Totals) bool { return t.Processes > 0 && !t.Partial }
func hasFootprint(t *model.Totals) bool { return t.Footprint > 0 && !t.Partial }
func hasMaps(t *model.Totals) bool      { return t.HasMaps }
func hasNodes(t *model.Totals) bool     { return t.HasNodes }
func hasStacks(t *model.Totals) bool    { return t.LiveHeap.IsKnown() }
func hasFinals(t *model.Totals) bool    { return t.HasFinals }
func hasChecked(t *model.Totals) bool   { return t.HasChecked }
func isDetailed(t *model.Totals) bool   { return t.Detail == model.Detailed && hasProcesses(t) }

func (f *file) all(holds holding) (numbers []int) {
	for n := range f.Dumps {
		if holds(&f.Dumps[n]) {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

func (f *file) has(holds holding) bool { return len(f.all(holds)) > 0 }

// nearest returns the dump closest in time to dump n that holds something, or -1.
func (f *file) nearest(n int, holds holding) int {
	if holds(&f.Dumps[n]) {
		return n
	}
	best := -1
	apart := func(other int) time.Duration { return (f.Dumps[other].Time - f.Dumps[n].Time).Abs() }
	for _, other := range f.all(holds) {
		if best < 0 || apart(other) < apart(best) {
			best = other
		}
	}
	return best
}

func (f *file) describe(n int) string {
	return fmt.Sprintf("dump %d at %s", n, units.Time(f.Dumps[n].Time))
}

// moment is the selection: one dump, or two that are compared.
type moment struct {
	at, since int
	compares  bool
}

func (q question) moment() (m moment, err error) {
	number := func(f *file, text string) int {
		n, parseErr := strconv.Atoi(text)
		if text == "" {
			n, parseErr = f.opening(), nil
		}
		if parseErr != nil || n < 0 || n >= len(f.Dumps) {
			err = fmt.Errorf("%s has no dump %s", f.name, text)
		}
		return n
	}
	m.at, m.compares = number(q.file, q.params["at"]), q.params["since"] != "" || q.Before != nil
	if m.compares {
		m.since = number(q.earlier, q.params["since"])
	}
	return m, err
}

// snap moves a selection to the nearest dumps that hold something, and says so.
func (q question) snap(frame *Frame, m moment, holds holding, what string) (snapped moment, found bool) {
	snapped = moment{at: q.nearest(m.at, holds), compares: m.compares}
	if m.compares {
		snapped.since = q.earlier.nearest(m.since, holds)
	}
	switch {
	case snapped.at < 0 || snapped.since < 0:
		return m, false
	case snapped == m:
	case m.compares:
		frame.note(false, fmt.Sprintf("This compares the nearest dumps with %s: %s and %s.", what, q.earlier.describe(snapped.since), q.describe(snapped.at)))
	default:
		frame.Notes = append(frame.Notes, Note{Text: fmt.Sprintf("This is the nearest with %s: %s.", what, q.describe(snapped.at)), Link: linkTo(snapped.at)})
	}
	return snapped, true
}

func linkTo(n int) Params { return Params{"at": strconv.Itoa(n), "since": ""} }
