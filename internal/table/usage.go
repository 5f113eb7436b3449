package table

import (
	"fmt"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/usage"
	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

type usageRow struct {
	about
	usage.Usage
}

func usageTable(q Query) *Table {
	var fields []Field[usageRow]
	for category, name := range wellknown.SummaryNames {
		fields = append(fields, Of(name, Bytes, func(r usageRow) any { return Amount(r.Parts[category]) }))
	}
	fields = append(fields,
		Of("total", Bytes, func(r usageRow) any { return Amount(r.Total()) }),
		Extra("system", Bytes, func(r usageRow) any { return Amount(r.System()) }),
		Extra("total_pss", Bytes, func(r usageRow) any { return Amount(r.TotalPSS) }),
		Extra("method", Text, func(r usageRow) any { return r.Method }),
	)
	return New("usage", processFields(fields...), fromDumps(q, q.withCategories(), func(p page) (rows []usageRow) {
		for _, process := range q.processRows(p) {
			rows = append(rows, usageRow{process.about, usage.Of(p.AnalyzedDump, process.index)})
		}
		return rows
	}))
}

// withCategories picks among the dumps that can tell the most categories apart.
func (q Query) withCategories() weigh {
	for _, weigh := range []weigh{withMaps, withNodes} {
		if slices.ContainsFunc(q.Dumps, func(t model.Totals) bool { _, holds := weigh(&t); return holds }) {
			return weigh
		}
	}
	return withProcesses
}

// sayAndroidUsage gives the figures that Android's own tools show.
func (a *Answer) sayAndroidUsage() {
	var sum usage.Usage
	for i := range a.Book.Dump.Processes {
		if own, isAndroid := usage.Declared(&a.Book.Dump.Processes[i]); isAndroid {
			for c, part := range own.Parts {
				sum.Parts[c] = sum.Parts[c].Plus(model.Known(part.OrZero())).Or(part)
			}
			sum.TotalPSS, a.IsAndroid = model.Known(sum.TotalPSS.OrZero()+own.TotalPSS.OrZero()), true
		}
	}
	if !a.IsAndroid {
		return
	}
	var parts []string
	for c, part := range sum.Parts {
		if part.IsKnown() {
			parts = append(parts, wellknown.SummaryNames[c]+" "+units.Bytes(part.OrZero()))
		}
	}
	if sum.TotalPSS.OrZero() == 0 { // an export does not keep it
		a.Context = append(a.Context, "Android counts "+strings.Join(parts, ", ")+".")
		return
	}
	a.Context = append(a.Context, fmt.Sprintf("Android counts a total PSS of %s: %s, and %s shared with the system or swapped.",
		units.Bytes(sum.TotalPSS.OrZero()), strings.Join(parts, ", "), units.Bytes(sum.System().OrZero())))
}
