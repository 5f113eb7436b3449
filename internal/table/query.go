package table

import (
	"fmt"
	"iter"

	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/model"
)

// Query says which part of a recording a table shows.
type Query struct {
	*model.Recording
	At   At
	PID  int    // only this process, unless 0
	Heap string // only this heap's stacks, unless empty
	// Reported, if known, keeps only the stacks that providers reported so many times.
	Reported model.Amount
	Period   Period
	// Books, if set, opens a dump. It lets a caller that asks again and again keep what was derived.
	Books func(n int) (*ledger.AnalyzedDump, error)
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
	{"devices", devicesTable},
	{"stacks", stacksTable},
	{"lifetimes", lifetimesTable},
	{"contexts", contextsTable},
	{"usage", usageTable},
	{"cgroup", cgroupTable},
	{"timeline", timelineTable},
	{"spikes", spikesTable},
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
	if err := q.checkAt(); err != nil {
		return err
	}
	if err := q.checkPeriod(); err != nil {
		return err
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

func (q Query) wants(proc *model.ProcessInfo) bool {
	return q.PID == 0 || proc != nil && proc.PID == q.PID
}

// page is one loaded dump.
type page struct {
	*ledger.AnalyzedDump
	number int
}

func (q Query) open(n int) (page, error) {
	if q.Books != nil {
		book, err := q.Books(n)
		return page{book, n}, err
	}
	dump, err := q.Load(n)
	if err != nil {
		return page{}, err
	}
	return page{ledger.Analyze(dump), n}, nil
}

func (p page) about(proc *model.ProcessInfo) about { return about{model.Known(int64(p.number)), proc} }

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
