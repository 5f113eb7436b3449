package table

import (
	"time"

	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/model"
)

func spikesTable(q explain.Query) *Table {
	type row struct {
		about
		model.Spike
	}
	var rows []row
	// A process's own high may come again as its part of a sum, some nanoseconds apart.
	listed := map[model.Spike]bool{}
	for _, spike := range q.Spikes {
		spike.Time = spike.Time.Round(time.Millisecond)
		if r := (row{aboutMoment(q, spike.Time, spike.Proc), spike}); q.Selects(r.proc) && !listed[spike] {
			rows, listed[spike] = append(rows, r), true
		}
	}
	return New("spikes", append(
		[]Field[row]{Of("time", Seconds, func(r row) any { return seconds(r.Time) })},
		processFields(
			Of("at_least", Bytes, func(r row) any { return CellIf(!r.Possible, r.Bytes) }),
			Of("possible", Bytes, func(r row) any { return CellIf(r.Possible, r.Bytes) }),
			Of("evidence", Text, func(r row) any { return string(r.Evidence) }),
			Extra("unnamed", Bytes, func(r row) any { return r.Unnamed }),
		)...,
	), Records(rows)).WithHint("nothing rose above the dumps around it")
}
