package table

import (
	"cmp"
	"math"

	"github.com/memcensus/memcensus/internal/analysis/ownership"
	"github.com/memcensus/memcensus/internal/model"
)

const nodesHint = "nodes come from Go and Java programs, from those that use the SDK, and from `run --heap` and `run --browser`"

// globalProc stands for the nodes that belong to no process.
var globalProc = &model.ProcessInfo{Name: model.GlobalRoot}

// EffectiveSize returns a node's effective size in whole bytes.
func EffectiveSize(node *ownership.Node) model.Amount {
	if !node.Size.IsKnown() || node.View {
		return model.Amount{}
	}
	return model.Known(int64(max(min(math.Round(node.Effective), 1<<62), -1<<62)))
}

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

func (q Query) procOf(node *ownership.Node) *model.ProcessInfo {
	if node.Proc == 0 {
		return globalProc
	}
	return q.Proc(node.Proc)
}

func nodesTable(q Query) *Table {
	type row struct {
		about
		*ownership.Node
		graph *ownership.Graph
	}
	t := New("nodes", processFields(
		Of("size", Bytes, func(r row) any { return Amount(r.Size) }),
		Of("effective_size", Bytes, func(r row) any { return Amount(EffectiveSize(r.Node)) }),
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
	), fromDumps(q, withNodes, func(p page) (rows []row) {
		for n := range p.Graph.Nodes {
			if node := &p.Graph.Nodes[n]; q.wants(q.procOf(node)) {
				rows = append(rows, row{p.about(q.procOf(node)), node, p.Graph})
			}
		}
		return rows
	}))
	t.Hint = nodesHint
	return t
}

// NodeWarnings says whose nodes are absent or faulty in the last of the picked dumps.
func (q Query) NodeWarnings() ([]string, error) {
	picked := q.pick(withNodes)
	if len(picked) == 0 {
		picked = q.pick(withProcesses)
	}
	var gaps gapList
	for _, n := range picked[max(0, len(picked)-1):] {
		p, err := q.open(n)
		if err != nil {
			return nil, err
		}
		for _, process := range q.processRows(p) {
			q.noteProblems(&gaps, process.Proc, process.Problems)
			for _, fault := range p.Graph.Problems[process.Proc] {
				gaps.note(process.proc, fault)
			}
		}
	}
	return gaps.sentences(), nil
}

// ownersTable has a row for each edge: who owns a block, and how much of it they got.
func ownersTable(q Query) *Table {
	type row struct {
		about
		ownership.Portion
		owner, block *ownership.Node
	}
	t := New("owners", processFields(
		Of("path", Text, func(r row) any { return r.owner.Path }),
		Of("importance", Count, func(r row) any { return int64(r.Importance) }),
		Of("bytes", Bytes, func(r row) any { return int64(min(math.Round(r.Bytes), 1<<62)) }),
		Of("block_size", Bytes, func(r row) any { return Amount(r.block.Size) }),
		Of("block", Text, func(r row) any { return r.block.Path }),
		Extra("block_pid", ID, func(r row) any { return int64(q.procOf(r.block).PID) }),
	), fromDumps(q, withNodes, func(p page) (rows []row) {
		for n := range p.Graph.Nodes {
			for _, portion := range p.Graph.Split(ownership.Index(n)) {
				if owner := &p.Graph.Nodes[portion.Owner]; q.wants(q.procOf(owner)) {
					rows = append(rows, row{p.about(q.procOf(owner)), portion, owner, &p.Graph.Nodes[n]})
				}
			}
		}
		return rows
	}))
	t.Hint = nodesHint
	return t
}
