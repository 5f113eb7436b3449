package table

import (
	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/analysis/usage"
)

type usageRow struct {
	about
	usage.Usage
}

func usageTable(q explain.Query) *Table {
	var fields []Field[usageRow]
	for category, name := range usage.Columns {
		fields = append(fields, Of(name, Bytes, func(r usageRow) any { return Amount(r.Parts[category]) }))
	}
	fields = append(fields,
		Of("total", Bytes, func(r usageRow) any { return Amount(r.Total()) }),
		Extra("system", Bytes, func(r usageRow) any { return Amount(r.System()) }),
		Extra("total_pss", Bytes, func(r usageRow) any { return Amount(r.TotalPSS) }),
		Extra("method", Text, func(r usageRow) any { return r.Method }),
	)
	// Pick among the dumps that can tell the most categories apart.
	content := explain.WithProcesses
	if q.Has(explain.WithMaps) {
		content = explain.WithMaps
	} else if q.Has(explain.WithNodes) {
		content = explain.WithNodes
	}
	return New("usage", processFields(fields...), fromProcesses(q, content, func(process processRow) []usageRow {
		return []usageRow{{process.about, usage.Of(process.analyzed, process.Index)}}
	}))
}
