package table

import (
	"iter"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/analysis/ledger"
)

type processRow struct {
	about
	explain.Process
	analyzed *ledger.AnalyzedDump
}

// fromProcesses yields the records that each selected process of each picked dump gives.
func fromProcesses[R any](q explain.Query, content explain.Content, records func(processRow) []R) iter.Seq2[R, error] {
	return fromDumps(q, content, func(n int, analyzed *ledger.AnalyzedDump) (all []R) {
		for _, process := range q.SelectedProcesses(analyzed) {
			all = append(all, records(processRow{inDump(n, q.Proc(process.Proc)), process, analyzed})...)
		}
		return all
	})
}

func processesTable(q explain.Query) *Table {
	type row = processRow
	metrics := func(first, last string) []Field[row] {
		return metricFields(explain.ProcessMetrics, first, last, func(r row) explain.Process { return r.Process })
	}
	return New("processes", slices.Concat(processFields(
		Extra("ppid", ID, func(r row) any { return int64(r.proc.PPID) }),
		Of("type", Text, func(r row) any { return Optional(r.proc.Type) }),
	), metrics("footprint", "shared_footprint"), []Field[row]{
		Of("missing", Text, func(r row) any { return Optional(strings.Join(r.Gaps(), "; ")) }),
		Extra("estimated", Flag, func(r row) any { return r.Share.Estimated }),
	}, metrics("hugetlb", "threads"), []Field[row]{
		Extra("address_space_of", ID, func(r row) any { return CellIf(r.Borrows != 0, int64(q.Proc(r.Borrows).PID)) }),
		Extra("command", Text, func(r row) any { return Optional(strings.Join(r.proc.Args, " ")) }),
		Extra("labels", Text, func(r row) any { return Optional(strings.Join(r.proc.Labels, "|")) }),
	}, metrics("rss_anon", "rss_anon"), []Field[row]{
		Extra("read_at", Seconds, func(r row) any { return seconds(r.analyzed.Dump.Time + r.ReadAfter) }),
		Extra("answered_at", Seconds, func(r row) any {
			return CellIf(len(r.Nodes)+len(r.Profiles) > 0, seconds(r.analyzed.Dump.Time+r.AnsweredAfter))
		}),
	}), fromProcesses(q, explain.WithProcesses, func(r row) []row { return []row{r} }))
}

func ledgerTable(q explain.Query) *Table {
	type row struct {
		about
		ledger.Row
	}
	return New("ledger", append(
		processFields(Of("path", Text, func(r row) any { return r.Path })),
		metricFields(explain.LedgerMetrics, "bytes", "objects", func(r row) ledger.Row { return r.Row })...,
	), fromProcesses(q, explain.WithProcesses, func(process processRow) (rows []row) {
		for _, line := range process.Rows() {
			rows = append(rows, row{process.about, line})
		}
		return rows
	}))
}
