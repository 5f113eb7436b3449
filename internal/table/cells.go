package table

import (
	"time"

	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/model"
)

// Amount returns the cell for an amount: nil if it is unknown.
func Amount(amount model.Amount) any { return CellIf(amount.IsKnown(), amount.OrZero()) }

// Optional returns the cell for a text: nil if it is empty.
func Optional(text string) any { return CellIf(text != "", text) }

// CellIf returns a value if it is known, and otherwise nil.
func CellIf[T any](isKnown bool, value T) any {
	if !isKnown {
		return nil
	}
	return value
}

func seconds(d time.Duration) any { return d.Round(time.Microsecond).Seconds() }

// about is the start of every row that concerns a process.
type about struct {
	dump model.Amount
	proc *model.ProcessInfo // nil for a row about no process
}

func inDump(n int, proc *model.ProcessInfo) about { return about{model.Known(int64(n)), proc} }

func (a about) subject() about { return a }

// processFields returns the columns that every row about a process has.
func processFields[R interface{ subject() about }](rest ...Field[R]) []Field[R] {
	ofProc := func(value func(*model.ProcessInfo) any) func(R) any {
		return func(row R) any {
			if proc := row.subject().proc; proc != nil {
				return value(proc)
			}
			return nil
		}
	}
	return append([]Field[R]{
		Of("dump", ID, func(row R) any { return Amount(row.subject().dump) }),
		Of("pid", ID, ofProc(func(p *model.ProcessInfo) any { return int64(p.PID) })),
		Of("process", Text, ofProc(func(p *model.ProcessInfo) any { return p.Name })),
		Extra("proc", ID, ofProc(func(p *model.ProcessInfo) any { return int64(p.ID) })),
	}, rest...)
}

// procIfAny returns nil for the id 0, which stands for no process.
func procIfAny(q explain.Query, id model.ProcessID) *model.ProcessInfo {
	if id == 0 {
		return nil
	}
	return q.Proc(id)
}

// aboutMoment returns the start of a row for something that happened at a time. Its dump is the last before then.
func aboutMoment(q explain.Query, moment time.Duration, id model.ProcessID) about {
	if after := q.DumpAfter(moment); after > 0 {
		return inDump(after-1, procIfAny(q, id))
	}
	return about{proc: procIfAny(q, id)}
}

// metricFields returns the columns for the metrics from first to last. item finds their subject in a row.
func metricFields[R, T any](metrics explain.Metrics[T], first, last string, item func(R) T) (fields []Field[R]) {
	for _, metric := range metrics[metrics.Index(first) : metrics.Index(last)+1] {
		column := Column{Name: metric.Name, Kind: KindOf(metric.IsCount), Extra: metric.IsMinor}
		fields = append(fields, Field[R]{column, func(row R) any { return Amount(metric.Of(item(row))) }})
	}
	return fields
}

// KindOf returns the kind of a column of counts, or else of sizes.
func KindOf(isCount bool) Kind {
	if isCount {
		return Count
	}
	return Bytes
}
