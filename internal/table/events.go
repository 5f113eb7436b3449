package table

import (
	"math"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/analysis/findings"
	"github.com/memcensus/memcensus/internal/model"
)

func eventsTable(q explain.Query) *Table {
	type row struct {
		about
		model.Event
	}
	var rows []row
	for _, event := range explain.Events(q.Recording) {
		if r := (row{aboutMoment(q, event.Time, event.Proc), event}); q.Selects(r.proc) {
			rows = append(rows, r)
		}
	}
	return New("events", append(
		[]Field[row]{Of("time", Seconds, func(r row) any { return seconds(r.Time) })},
		processFields(
			Of("kind", Text, func(r row) any { return r.Kind }),
			Of("name", Text, func(r row) any { return r.Name }),
			Of("duration", Seconds, func(r row) any {
				return CellIf(r.Duration != 0 || r.Kind == model.EventSpan, seconds(r.Duration))
			}),
			Extra("added", Bytes, func(r row) any { return Amount(r.Added) }),
			Extra("kept", Bytes, func(r row) any { return Amount(r.Kept) }),
		)...,
	), Records(rows))
}

func threeDecimals(value float64) float64 { return math.Round(value*1000) / 1000 }

func findingsTable(q explain.Query) *Table {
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
		ofLeak("bytes_per_second", Nested, func(g *findings.Growth) any { return threeDecimals(g.Rate) }),
		ofLeak("confidence", Nested, func(g *findings.Growth) any { return threeDecimals(g.Confidence) }),
		ofLeak("path", Text, func(g *findings.Growth) any { return Optional(g.Path) }),
		ofLeak("heap", Text, func(g *findings.Growth) any { return Optional(g.Heap) }),
		ofLeak("frames", Nested, func(g *findings.Growth) any { return CellIf(g.Frames != nil, g.Frames) }),
		ofLeak("time_left", Seconds, func(g *findings.Growth) any {
			return CellIf(g.TimeLeft != 0, seconds(g.TimeLeft))
		}),
	), lazily(func() (rows []row, err error) {
		review, err := findings.Examine(q.Recording)
		if err != nil {
			return nil, err
		}
		if review.Leaks.TooShort != "" {
			t.Hint += "; " + review.Leaks.TooShort
		} else if verdict := review.Leaks.Verdict(); len(verdict) > 0 {
			t.Hint += ". " + strings.TrimSuffix(verdict[0], ".")
		}
		for _, finding := range review.Findings {
			if proc := procIfAny(q, finding.Proc); q.Selects(proc) {
				rows = append(rows, row{about{finding.Dump, proc}, finding})
			}
		}
		return rows, nil
	}))
	return t.WithHint("nothing was found")
}
