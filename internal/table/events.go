package table

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/findings"
	"github.com/memcensus/memcensus/internal/model"
)

// Events returns the recorded events together with each start, exec and exit.
func Events(recording *model.Recording) []model.Event {
	var events []model.Event
	execed := map[int]bool{} // by pid: its last proc ended in exec
	for _, id := range slices.Sorted(maps.Keys(recording.Procs)) {
		proc := recording.Procs[id]
		switch {
		case execed[proc.PID]:
			events = append(events, model.Event{Time: proc.Start, Proc: id, Kind: model.EventExec, Name: proc.Name})
		case proc.Start > 0:
			events = append(events, model.Event{Time: proc.Start, Proc: id, Kind: model.EventStart, Name: proc.Name})
		}
		execed[proc.PID] = proc.Exit != nil && proc.Exit.Exec
		if proc.Exit != nil && !proc.Exit.Exec {
			events = append(events, model.Event{Time: proc.Exit.Time, Proc: id, Kind: model.EventExit, Name: describeExit(proc.Exit)})
		}
	}
	events = append(events, recording.Events...)
	slices.SortStableFunc(events, func(a, b model.Event) int { return cmp.Compare(a.Time, b.Time) })
	return events
}

func describeExit(exit *model.Exit) string {
	switch {
	case exit.Signal != 0:
		return model.SignalName(exit.Signal)
	case exit.Code.IsKnown():
		return fmt.Sprintf("status %d", exit.Code.OrZero())
	}
	return "status unknown"
}

func (q Query) procIfAny(id model.ProcessID) *model.ProcessInfo {
	if id == 0 {
		return nil
	}
	return q.Proc(id)
}

func (q Query) dumpBefore(moment time.Duration) model.Amount {
	if after := sort.Search(len(q.Dumps), func(n int) bool { return q.Dumps[n].Time > moment }); after > 0 {
		return model.Known(int64(after - 1))
	}
	return model.Amount{}
}

func eventsTable(q Query) *Table {
	type row struct {
		about
		model.Event
	}
	var rows []row
	for _, event := range Events(q.Recording) {
		if r := (row{about{q.dumpBefore(event.Time), q.procIfAny(event.Proc)}, event}); q.wants(r.proc) {
			rows = append(rows, r)
		}
	}
	return New("events", append(
		[]Field[row]{Of("time", Seconds, func(r row) any { return seconds(r.Time) })},
		processFields(
			Of("kind", Text, func(r row) any { return r.Kind }),
			Of("name", Text, func(r row) any { return r.Name }),
			Of("duration", Seconds, func(r row) any {
				if r.Duration == 0 && r.Kind != model.EventSpan {
					return nil
				}
				return seconds(r.Duration)
			}),
			Extra("added", Bytes, func(r row) any { return Amount(r.Added) }),
			Extra("kept", Bytes, func(r row) any { return Amount(r.Kept) }),
		)...,
	), Records(rows))
}

func findingsTable(q Query) *Table {
	type row struct {
		about
		findings.Finding
	}
	ofLeak := func(name string, kind Kind, value func(*findings.Growth) any) Field[row] {
		return Extra(name, kind, func(r row) any {
			if r.Growth == nil {
				return nil
			}
			return value(r.Growth)
		})
	}
	var t *Table
	t = New("findings", processFields(
		Of("kind", Text, func(r row) any { return r.Kind }),
		Extra("time", Seconds, func(r row) any { return seconds(r.Time) }),
		Of("bytes", Bytes, func(r row) any { return Amount(r.Bytes) }),
		Of("text", Text, func(r row) any { return r.Text }),
		ofLeak("from_dump", ID, func(g *findings.Growth) any { return int64(g.FromDump) }),
		ofLeak("bytes_per_second", Nested, func(g *findings.Growth) any { return math.Round(g.Rate*1000) / 1000 }),
		ofLeak("confidence", Nested, func(g *findings.Growth) any { return math.Round(g.Confidence*1000) / 1000 }),
		ofLeak("path", Text, func(g *findings.Growth) any { return Optional(g.Path) }),
		ofLeak("heap", Text, func(g *findings.Growth) any { return Optional(g.Heap) }),
		ofLeak("frames", Nested, func(g *findings.Growth) any {
			if g.Frames == nil {
				return nil
			}
			return g.Frames
		}),
		ofLeak("time_left", Seconds, func(g *findings.Growth) any {
			if g.TimeLeft == 0 {
				return nil
			}
			return seconds(g.TimeLeft)
		}),
	), func(yield func(row, error) bool) {
		review, err := findings.Examine(q.Recording)
		if err != nil {
			yield(row{}, err)
			return
		}
		if review.Leaks.TooShort != "" {
			t.Hint += "; " + review.Leaks.TooShort
		} else if verdict := review.Leaks.Verdict(); len(verdict) > 0 {
			t.Hint += ". " + strings.TrimSuffix(verdict[0], ".")
		}
		for _, finding := range review.Findings {
			if proc := q.procIfAny(finding.Proc); q.wants(proc) && !yield(row{about{finding.Dump, proc}, finding}, nil) {
				return
			}
		}
	})
	t.Hint = "nothing was found"
	return t
}
