// Package explain selects the part of a recording that a report shows: the dump that stands for a moment, its
// processes, and the heap profiles. Tables, diffs and budgets all select through it, so they agree.
package explain

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/memcensus/memcensus/internal/analysis/calltree"
	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/model"
)

// Query selects a part of a recording.
type Query struct {
	*model.Recording
	At   At
	PID  int    // only this process, unless 0
	Heap string // only this heap's stacks, unless empty
	// Reported, if known, keeps only the stacks that providers reported so many times.
	Reported model.Amount
	Period   Period
	// Frames says which frames the stacks keep.
	Frames calltree.Frames
	// JoinsHeaps shows a heap that spills to malloc and that of malloc as one, unless Heap names either.
	JoinsHeaps bool
	// Cache, if set, replaces loading and analyzing a dump, for a caller that asks again and again.
	Cache func(n int) (*ledger.AnalyzedDump, error)
}

// Check returns an error if the recording lacks a dump, a mark or a pid that the query names.
func (q Query) Check() error {
	if err := q.checkAt(); err != nil {
		return err
	}
	if err := q.checkPeriod(); err != nil {
		return err
	}
	if q.PID != 0 && !slices.ContainsFunc(slices.Collect(maps.Values(q.Procs)), q.Selects) {
		return fmt.Errorf("the recording has no process with pid %d; `--table processes --at all` lists them", q.PID)
	}
	return q.checkReported()
}

// Selects reports whether a process passes the query's filter. proc may be nil.
func (q Query) Selects(proc *model.ProcessInfo) bool {
	return q.PID == 0 || proc != nil && proc.PID == q.PID
}

// Analyze loads dump n, and works out its footprint and ownership.
func (q Query) Analyze(n int) (*ledger.AnalyzedDump, error) {
	if q.Cache != nil {
		return q.Cache(n)
	}
	dump, err := q.Load(n)
	if err != nil {
		return nil, err
	}
	return ledger.Analyze(dump), nil
}

// OneDump loads the dump that At picks. If preferred rejects that one, and accepts the one
// that the nodes table shows, it returns the latter.
func (q Query) OneDump(preferred func(*model.Dump) bool) (*model.Dump, error) {
	var first *model.Dump
	for _, n := range append(q.Pick(WithProcesses), q.Pick(WithNodes)...) {
		dump, err := q.Load(n)
		if err != nil || preferred(dump) {
			return dump, err
		}
		first = cmp.Or(first, dump)
	}
	if first == nil {
		return nil, errors.New("the file holds no dump of any process")
	}
	return first, nil
}
