package table

import (
	"cmp"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/model"
)

// Process is one process of one dump, with what is derived for it.
type Process struct {
	*model.ProcessSample
	Share *footprint.Share
	book  *ledger.AnalyzedDump
	index int
}

// Processes returns a dump's processes, the largest first.
func Processes(book *ledger.AnalyzedDump) []Process {
	processes := make([]Process, len(book.Dump.Processes))
	for i := range processes {
		processes[i] = Process{&book.Dump.Processes[i], &book.Census.Shares[i], book, i}
	}
	slices.SortStableFunc(processes, func(a, b Process) int {
		return cmp.Compare(b.Share.Bytes().OrZero(), a.Share.Bytes().OrZero())
	})
	return processes
}

// Discounted returns one of the process's figures without the observer's memory.
func (p Process) Discounted(figure model.Amount) model.Amount {
	return figure.Plus(model.Known(-min(p.Share.Discount, figure.OrZero())))
}

// PrivateFootprint is Chromium's figure of that name. It repeats inherited pages.
func (p Process) PrivateFootprint() model.Amount {
	return p.Discounted(p.RSSAnon.Plus(model.Known(p.Swap.OrZero())))
}

// SharedFootprint is the process's part of shared memory: by the importance of its
// claims if it reports segments, and otherwise by the kernel's figures.
func (p Process) SharedFootprint() model.Amount {
	if slices.ContainsFunc(p.Nodes, func(n model.Node) bool { return model.Under(n.Path, model.SharedMemoryRoot) }) {
		return model.Known(p.book.Graph.SharedFootprint[p.Proc])
	}
	return p.ifKnown(p.Share.Shared())
}

// mapped returns the proportional size of the process's mappings in a category.
func (p Process) mapped(category string) (bytes int64) {
	for i := range p.Maps {
		if p.Maps[i].Category == category {
			bytes += p.Maps[i].PSS
		}
	}
	return bytes
}

func (p Process) ifKnown(bytes int64) model.Amount {
	if !p.Share.Known {
		return model.Amount{}
	}
	return model.Known(bytes)
}

// Gaps lists what could not be measured or was refused, and why.
func (p Process) Gaps() []string {
	var gaps []string
	if p.Missing != "" {
		gaps = append(gaps, p.Missing)
	}
	for _, problem := range p.Problems {
		if !problem.Informational {
			gaps = append(gaps, problem.Text)
		}
	}
	return append(gaps, p.book.Graph.Problems[p.Proc]...)
}

type processRow struct {
	about
	Process
}

func (q Query) processRows(p page) []processRow {
	var rows []processRow
	for _, process := range Processes(p.AnalyzedDump) {
		if proc := q.Proc(process.Proc); q.wants(proc) {
			rows = append(rows, processRow{p.about(proc), process})
		}
	}
	return rows
}

func processesTable(q Query) *Table {
	type row = processRow
	return New("processes", processFields(
		Extra("ppid", ID, func(r row) any { return int64(r.proc.PPID) }),
		Of("type", Text, func(r row) any { return Optional(r.proc.Type) }),
		Of("footprint", Bytes, func(r row) any { return Amount(r.Share.Bytes()) }),
		Of("rss", Bytes, func(r row) any { return Amount(r.Discounted(r.RSS)) }),
		Extra("peak_rss", Bytes, func(r row) any { return Amount(r.Discounted(r.PeakRSS)) }),
		Of("pss", Bytes, func(r row) any { return Amount(r.Discounted(r.PSS)) }),
		Of("uss", Bytes, func(r row) any { return Amount(r.Discounted(r.PrivateClean.Plus(r.PrivateDirty))) }),
		Extra("private_dirty", Bytes, func(r row) any { return Amount(r.Discounted(r.PrivateDirty)) }),
		Of("swap", Bytes, func(r row) any { return Amount(r.Swap) }),
		Extra("private_footprint", Bytes, func(r row) any { return Amount(r.PrivateFootprint()) }),
		Extra("shared_footprint", Bytes, func(r row) any { return Amount(r.SharedFootprint()) }),
		Of("missing", Text, func(r row) any { return Optional(strings.Join(r.Gaps(), "; ")) }),
		Extra("estimated", Flag, func(r row) any { return r.Share.Estimated }),
		Extra("hugetlb", Bytes, func(r row) any { return Amount(r.Hugetlb) }),
		Extra("page_tables", Bytes, func(r row) any { return Amount(r.PageTables) }),
		Extra("file_backed", Bytes, func(r row) any { return Amount(r.PSSFile) }),
		Extra("device", Bytes, func(r row) any { return Amount(r.Share.Device) }),
		Extra("anon_huge_pages", Bytes, func(r row) any { return Amount(r.AnonHuge) }),
		Extra("observer", Bytes, func(r row) any { return Amount(r.ifKnown(r.Share.Discount)) }),
		Extra("threads", Count, func(r row) any { return Amount(r.ThreadCount) }),
		Extra("address_space_of", ID, func(r row) any {
			if r.Borrows == 0 {
				return nil
			}
			return int64(q.Proc(r.Borrows).PID)
		}),
		Extra("command", Text, func(r row) any { return Optional(strings.Join(r.proc.Args, " ")) }),
		Extra("labels", Text, func(r row) any { return Optional(strings.Join(r.proc.Labels, "|")) }),
		Extra("rss_anon", Bytes, func(r row) any { return Amount(r.Discounted(r.RSSAnon)) }),
		Extra("read_at", Seconds, func(r row) any { return seconds(r.book.Dump.Time + r.ReadAfter) }),
		Extra("answered_at", Seconds, func(r row) any {
			if len(r.Nodes)+len(r.Profiles) == 0 {
				return nil
			}
			return seconds(r.book.Dump.Time + r.AnsweredAfter)
		}),
	), fromDumps(q, withProcesses, q.processRows))
}

func ledgerTable(q Query) *Table {
	type row struct {
		about
		ledger.Row
	}
	return New("ledger", processFields(
		Of("path", Text, func(r row) any { return r.Path }),
		Of("bytes", Bytes, func(r row) any { return r.Bytes }),
		Of("swapped", Bytes, func(r row) any { return r.Swapped }),
	), fromDumps(q, withProcesses, func(p page) (rows []row) {
		for _, process := range q.processRows(p) {
			for _, line := range p.Rows(process.index) {
				rows = append(rows, row{process.about, line})
			}
		}
		return rows
	}))
}
