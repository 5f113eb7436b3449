package viewmodel

import (
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/prose"
	"github.com/memcensus/memcensus/internal/units"
)

// file is a Source at one revision, with the results that have been computed from it.
type file struct {
	// Recording loads through a cache. uncached does not, and is for passes over many dumps.
	*model.Recording
	uncached *model.Recording
	name     string
	revision int
	*dumpCache

	summary     func() explain.Summary
	line        func() []model.Poll
	events      func() []model.Event
	explanation func() (*prose.Narrative, error)
}

// dumpKey identifies a dump. It stays the same while a recording grows, even if a late dump is put before it.
type dumpKey struct {
	number int
	time   time.Duration
}

// The capacities of the caches.
const (
	cachedDumps     = 4
	cachedAnalyses  = 3
	cachedStacks    = 3
	cachedFlames    = 8
	cachedLayers    = 20 * maxSamples
	cachedPathSizes = 2 * historySamples
)

// dumpCache holds the results for single dumps. They stay valid when the recording grows.
type dumpCache struct {
	dumps     cache[dumpKey, *model.Dump]
	analyses  cache[dumpKey, *ledger.AnalyzedDump]
	layers    cache[layerKey, map[string]int64]
	pathSizes cache[layerKey, []pathSize]
	stacks    cache[string, *stacks]
}

// refresh returns the current revision of a source, which is f if it has not grown. f may be nil.
func (f *file) refresh(source Source) (*file, error) {
	recording, err := source.Recording()
	if err != nil || f != nil && f.uncached == recording {
		return f, err
	}
	cached := *recording
	next := &file{Recording: &cached, uncached: recording, name: source.Name(), revision: 1, dumpCache: &dumpCache{}}
	if f != nil {
		next.revision, next.dumpCache = f.revision+1, f.dumpCache
	}
	cached.Load = func(n int) (*model.Dump, error) {
		return next.dumps.get(next.key(n), cachedDumps, func() (*model.Dump, error) { return recording.Load(n) })
	}
	next.summary = sync.OnceValue(func() explain.Summary { return explain.Summarize(recording) })
	next.line = sync.OnceValue(func() []model.Poll { return explain.Timeline(recording) })
	next.events = sync.OnceValue(func() []model.Event { return explain.Events(recording) })
	next.explanation = sync.OnceValues(func() (*prose.Narrative, error) {
		return prose.Narrate(explain.Query{Recording: recording, At: explain.AtPeak})
	})
	return next, nil
}

func (f *file) key(n int) dumpKey { return dumpKey{n, f.Dumps[n].Time} }

func (f *file) query(n int) explain.Query {
	return explain.Query{Recording: f.Recording, At: explain.AtDump(n), Cache: f.analyzed}
}

func (f *file) analyzed(n int) (*ledger.AnalyzedDump, error) {
	return f.analyses.get(f.key(n), cachedAnalyses, func() (*ledger.AnalyzedDump, error) {
		dump, err := f.Load(n)
		if err != nil {
			return nil, err
		}
		return ledger.Analyze(dump).KeepRows(), nil
	})
}

// defaultDump returns the dump that is selected at first, or -1.
func (f *file) defaultDump() int {
	n, _ := f.query(0).Opening()
	return n
}

// dumpFilter reports whether a dump has what a panel needs.
type dumpFilter func(*model.Totals) bool

var (
	hasMaps, hasNodes, hasWebPage = explain.WithMaps.In, explain.WithNodes.In, explain.WithWebPage.In
	hasStacks, hasFinals          = explain.WithStacks.In, explain.WithFinals.In
)

func hasProcesses(t *model.Totals) bool { return t.Processes > 0 && !t.Partial }
func hasFootprint(t *model.Totals) bool { return t.Footprint > 0 && !t.Partial }
func hasChecked(t *model.Totals) bool   { return t.HasChecked }
func isDetailed(t *model.Totals) bool   { return t.Detail == model.Detailed && hasProcesses(t) }

// all returns the numbers of the dumps that pass a filter.
func (f *file) all(filter dumpFilter) (numbers []int) {
	for n := range f.Dumps {
		if filter(&f.Dumps[n]) {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

func (f *file) has(filter dumpFilter) bool { return len(f.all(filter)) > 0 }

// nearest returns the dump closest in time to dump n that passes a filter, or -1.
func (f *file) nearest(n int, filter dumpFilter) int {
	if filter(&f.Dumps[n]) {
		return n
	}
	best := -1
	apart := func(other int) time.Duration { return (f.Dumps[other].Time - f.Dumps[n].Time).Abs() }
	for _, other := range f.all(filter) {
		if best < 0 || apart(other) < apart(best) {
			best = other
		}
	}
	return best
}

func (f *file) describe(n int) string {
	return fmt.Sprintf("dump %d at %s", n, units.Time(f.Dumps[n].Time))
}

// selection is the dump that the panels show, or the two that they compare.
type selection struct {
	at, since int
	compares  bool
}

func (r request) selection() (sel selection, err error) {
	number := func(f *file, text string) int {
		n, parseErr := strconv.Atoi(text)
		if text == "" {
			n, parseErr = f.defaultDump(), nil
		}
		if parseErr != nil || n < 0 || n >= len(f.Dumps) {
			err = fmt.Errorf("%s has no dump %s", f.name, text)
		}
		return n
	}
	sel.at, sel.compares = number(r.file, r.params["at"]), r.params["since"] != "" || r.Before != nil
	if sel.compares {
		sel.since = number(r.earlier, r.params["since"])
	}
	return sel, err
}

// snapSelection moves a selection to the nearest dumps that pass a filter, and adds a note if it moved.
// what names the data that the filter asks for.
func (r request) snapSelection(panel *Panel, sel selection, filter dumpFilter, what string) (selection, bool) {
	snapped := selection{at: r.nearest(sel.at, filter), compares: sel.compares}
	if sel.compares {
		snapped.since = r.earlier.nearest(sel.since, filter)
	}
	switch {
	case snapped.at < 0 || snapped.since < 0:
		return sel, false
	case snapped == sel:
	case sel.compares:
		panel.addNotes(false, fmt.Sprintf("This compares the nearest dumps with %s: %s and %s.",
			what, r.earlier.describe(snapped.since), r.describe(snapped.at)))
	default:
		panel.addLinkNote(fmt.Sprintf("This is the nearest with %s: %s.", what, r.describe(snapped.at)), snapped.at)
	}
	return snapped, true
}

func linkTo(n int) Params { return Params{"at": strconv.Itoa(n), "since": ""} }
