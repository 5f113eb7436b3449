package table

import (
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/analysis/webmemory"
	"github.com/memcensus/memcensus/internal/model"
)

// Attribution is an element of the "attribution" column: a frame or a worker.
type Attribution struct {
	Scope     string               `json:"scope"`
	URL       string               `json:"url"`
	Container *webmemory.Container `json:"container,omitempty"`
	// Context numbers it within its dump, from 1 and in tree order. Parent is the
	// number of the frame or worker that holds it, or 0.
	Context int `json:"context"`
	Parent  int `json:"parent"`
}

// Attributions is a cell of the "attribution" column.
type Attributions []Attribution

// String is the cell as text shows it.
func (a Attributions) String() string {
	names := make([]string, len(a))
	for i, attribution := range a {
		names[i] = attribution.URL
		if attribution.Container != nil && attribution.Container.ID != "" {
			names[i] += " #" + attribution.Container.ID
		}
	}
	return strings.Join(names, ", ")
}

func attributions(page *model.WebPage, numbers []int) Attributions {
	cell := Attributions{}
	for _, number := range numbers {
		if c := page.Context(number); c != nil {
			attribution := Attribution{Scope: c.Scope, URL: c.URL, Context: number, Parent: c.Parent}
			if c.Contained {
				attribution.Container = &webmemory.Container{ID: c.ContainerID, Src: c.ContainerSrc}
			}
			cell = append(cell, attribution)
		}
	}
	return cell
}

func contextsTable(q explain.Query) *Table {
	type row struct {
		about
		model.WebPageEntry
		page *model.WebPage
	}
	return New("contexts", processFields(
		Of("bytes", Bytes, func(r row) any { return Amount(r.Bytes) }),
		Of("types", Nested, func(r row) any { return []string{r.Type} }),
		Of("method", Text, func(r row) any { return Optional(r.Method) }),
		Of("attribution", Nested, func(r row) any { return attributions(r.page, r.Contexts) }),
		Extra("missing", Text, func(r row) any { return Optional(r.Missing) }),
	), fromDumps(q, explain.WithWebPage, func(n int, analyzed *ledger.AnalyzedDump) (rows []row) {
		for _, entry := range analyzed.Dump.WebPage.Entries {
			if proc := procIfAny(q, entry.Proc); q.Selects(proc) {
				rows = append(rows, row{inDump(n, proc), entry, &analyzed.Dump.WebPage})
			}
		}
		return rows
	})).WithHint("frames and workers come from `memcensus page URL -o FILE`")
}
