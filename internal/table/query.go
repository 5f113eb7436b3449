package table

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/model"
)

// At picks dumps: "peak", "first", "last", "all" or a number.
type At string

// The named choices of At.
const (
	AtPeak  At = "peak"
	AtFirst At = "first"
	AtLast  At = "last"
	AtAll   At = "all"
)

// ParseAt checks the text of --at.
func ParseAt(text string) (At, error) {
	at := At(strings.ToLower(text))
	if n, err := strconv.Atoi(text); err == nil && n >= 0 || slices.Contains([]At{AtPeak, AtFirst, AtLast, AtAll}, at) {
		return at, nil
	}
	return "", fmt.Errorf("%q picks no dump; use peak, first, last, all or a dump's number", text)
}

// Query says which part of a recording a table shows.
type Query struct {
	*model.Recording
	At   At
	PID  int    // only this process, unless 0
	Heap string // only this heap's stacks, unless empty
	// Reported, if known, keeps only the stacks that providers reported so many times.
	Reported model.Amount
}

// builders lists the tables of a recording.
var builders = []struct {
	name  string
	build func(Query) *Table
}{
	{"summary", summaryTable},
	{"dumps", dumpsTable},
	{"processes", processesTable},
	{"ledger", ledgerTable},
	{"nodes", nodesTable},
	{"owners", ownersTable},
	{"maps", mapsTable},
	{"shared", sharedTable},
	{"stacks", stacksTable},
	{"cgroup", cgroupTable},
	{"timeline", timelineTable},
	{"events", eventsTable},
	{"findings", findingsTable},
}

// Names returns the names that Query.Table takes.
func Names() []string {
	var names []string
	for _, builder := range builders {
		names = append(names, builder.name)
	}
	return names
}

// Table returns the table with a name, or nil if there is none.
func (q Query) Table(name string) *Table {
	for _, builder := range builders {
		if builder.name == name {
			return builder.build(q)
		}
	}
	return nil
}

// Check reports a dump or a pid that the recording does not have.
func (q Query) Check() error {
	if n, err := strconv.Atoi(string(q.At)); err == nil && n >= len(q.Dumps) {
		return fmt.Errorf("there is no dump %d: the recording has %d, counted from 0; `--table dumps` lists them", n, len(q.Dumps))
	}
	if q.PID == 0 {
		return q.checkReported()
	}
	for _, proc := range q.Procs {
		if proc.PID == q.PID {
			return q.checkReported()
		}
	}
	return fmt.Errorf("the recording has no process with pid %d; `--table processes --at all` lists them", q.PID)
}

func (q Query) wants(proc *model.Proc) bool { return q.PID == 0 || proc != nil && proc.PID == q.PID }

// weigh says whether a dump holds a table, and how it ranks for AtPeak.
type weigh func(*model.Totals) (weight int64, holds bool)

func withProcesses(t *model.Totals) (int64, bool) { return t.Footprint, t.Processes > 0 }
func withMaps(t *model.Totals) (int64, bool)      { return t.Footprint, t.HasMaps }
func withNodes(t *model.Totals) (int64, bool)     { return t.Footprint, t.HasNodes }
func withStacks(t *model.Totals) (int64, bool)    { return t.LiveHeap.Get() }

// pick returns the numbers of the dumps that At names.
func (q Query) pick(weigh weigh) []int {
	if n, err := strconv.Atoi(string(q.At)); err == nil {
		if n >= len(q.Dumps) {
			return nil
		}
		return []int{n}
	}
	var holding []int
	peak, heaviest := 0, int64(0)
	for n := range q.Dumps {
		weight, holds := weigh(&q.Dumps[n])
		if !holds {
			continue
		}
		if len(holding) == 0 || weight > heaviest || weight == heaviest && q.Dumps[n].Detail > q.Dumps[peak].Detail {
			peak, heaviest = n, weight
		}
		holding = append(holding, n)
	}
	switch {
	case len(holding) == 0 || q.At == AtAll:
		return holding
	case q.At == AtFirst:
		return holding[:1]
	case q.At == AtLast:
		return holding[len(holding)-1:]
	}
	return []int{peak}
}

// page is one loaded dump.
type page struct {
	*ledger.Book
	number int
}

func (q Query) open(n int) (page, error) {
	dump, err := q.Load(n)
	if err != nil {
		return page{}, err
	}
	return page{ledger.NewBook(dump), n}, nil
}

func (p page) about(proc *model.Proc) about { return about{model.Known(int64(p.number)), proc} }

// fromDumps yields the records that each picked dump gives.
func fromDumps[R any](q Query, weigh weigh, records func(page) []R) iter.Seq2[R, error] {
	return func(yield func(R, error) bool) {
		for _, n := range q.pick(weigh) {
			p, err := q.open(n)
			if err != nil {
				var none R
				yield(none, err)
				return
			}
			for _, record := range records(p) {
				if !yield(record, nil) {
					return
				}
			}
		}
	}
}
