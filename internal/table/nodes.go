package table

import (
	"cmp"

	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/analysis/ownership"
	"github.com/memcensus/memcensus/internal/model"
)

// Entry is a cell of the "entries" column.
type Entry struct {
	Value any    `json:"value"`
	Unit  string `json:"unit"`
}

func entryCells(entries []model.Entry) map[string]Entry {
	cells := make(map[string]Entry, len(entries))
	for _, entry := range entries {
		if entry.IsText {
			cells[entry.Name] = Entry{entry.Text, entry.Unit}
		} else {
			cells[entry.Name] = Entry{entry.Number, entry.Unit}
		}
	}
	return cells
}

func nodesTable(q explain.Query) *Table {
	type row struct {
		about
		*ownership.Node
		graph *ownership.Graph
	}
	sizes := metricFields(explain.NodeMetrics, "size", "effective_size", func(r row) *ownership.Node { return r.Node })
	return New("nodes", append(processFields(sizes...),
		Of("path", Text, func(r row) any { return r.Path }),
		Extra("leaf", Flag, func(r row) any { return r.Leaf }),
		Extra("unit", Text, func(r row) any { return cmp.Or(r.Unit, model.UnitBytes) }),
		Extra("kind", Text, func(r row) any { return Optional(string(r.Kind)) }),
		Of("entries", Nested, func(r row) any { return entryCells(r.Entries) }),
		Extra("owns", Text, func(r row) any {
			if r.Owns == ownership.None {
				return nil
			}
			return r.graph.Nodes[r.Owns].Path
		}),
		Extra("description", Text, func(r row) any {
			if r.Reported == nil {
				return nil
			}
			return Optional(r.Reported.Description)
		}),
	), fromDumps(q, explain.WithNodes, func(n int, analyzed *ledger.AnalyzedDump) (rows []row) {
		for i := range analyzed.Graph.Nodes {
			if node := &analyzed.Graph.Nodes[i]; q.Selects(q.ProcOf(node)) {
				rows = append(rows, row{inDump(n, q.ProcOf(node)), node, analyzed.Graph})
			}
		}
		return rows
	}))
}

// ownersTable has a row for each edge: who owns a block, and how much of it they got.
func ownersTable(q explain.Query) *Table {
	type row struct {
		about
		ownership.Portion
		owner, block *ownership.Node
	}
	return New("owners", processFields(
		Of("path", Text, func(r row) any { return r.owner.Path }),
		Of("importance", Count, func(r row) any { return int64(r.Importance) }),
		Of("bytes", Bytes, func(r row) any { return explain.WholeBytes(r.Bytes) }),
		Of("block_size", Bytes, func(r row) any { return Amount(r.block.Size) }),
		Of("block", Text, func(r row) any { return r.block.Path }),
		Extra("block_pid", ID, func(r row) any { return int64(q.ProcOf(r.block).PID) }),
	), fromDumps(q, explain.WithNodes, func(n int, analyzed *ledger.AnalyzedDump) (rows []row) {
		for i := range analyzed.Graph.Nodes {
			for _, portion := range analyzed.Graph.Split(ownership.Index(i)) {
				if owner := &analyzed.Graph.Nodes[portion.Owner]; q.Selects(q.ProcOf(owner)) {
					rows = append(rows, row{inDump(n, q.ProcOf(owner)), portion, owner, &analyzed.Graph.Nodes[i]})
				}
			}
		}
		return rows
	}))
}
