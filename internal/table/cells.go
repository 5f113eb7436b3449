package table

import (
	"time"

	"github.com/memcensus/memcensus/internal/model"
)

// Amount returns the cell for an amount: nil if it is unknown.
func Amount(amount model.Amount) any {
	if value, known := amount.Get(); known {
		return value
	}
	return nil
}

// Optional returns the cell for a text: nil if it is empty.
func Optional(text string) any {
	if text == "" {
		return nil
	}
	return text
}

func seconds(d time.Duration) any { return d.Round(time.Microsecond).Seconds() }

// about is the start of every row that concerns a process.
type about struct {
	dump model.Amount
	proc *model.ProcessInfo // nil for a row about no process
}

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
