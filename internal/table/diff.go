package table

import (
	"cmp"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/calltree"
	"github.com/memcensus/memcensus/internal/analysis/diff"
	"github.com/memcensus/memcensus/internal/model"
)

// OfChanges returns the table of a diff.
func OfChanges(changes *diff.Changes) *Table {
	type row = *diff.Node
	kind, changeKind := Bytes, Change
	if changes.IsCount {
		kind, changeKind = Count, Count
	}
	role := func(n row) diff.Role { return changes.Roles[n.Path()[0]] }
	fields := []Field[row]{
		Of("process", Text, func(n row) any { return role(n).Name }),
		Of("type", Text, func(n row) any { return Optional(role(n).Type) }),
	}
	for _, side := range diff.Sides {
		amount := func(n row) any { return CellIf(!n.Value.Unknown[side], n.Value.Amounts[side]) }
		fields = append(fields, Of(side.String(), kind, amount))
	}
	change := func(n row) any { return CellIf(n.Value.IsKnown(), n.Value.Change()) }
	fields = append(fields, Of("change", changeKind, change))
	path := Of("path", Text, func(n row) any { return strings.Join(n.Path()[1:], "/") })
	switch changes.Name {
	case diff.Processes:
		for _, side := range diff.Sides {
			count := func(n row) any { return changes.Counts[n.Name][side] }
			fields = append(fields, Of("processes_"+side.String(), Count, count))
		}
	case diff.Ledger:
		fields = append(fields, path)
	case diff.Nodes:
		fields = append(fields, path,
			Extra("leaf", Flag, func(n row) any { return len(n.Children) == 0 }),
			Extra("unit", Text, func(n row) any { return cmp.Or(n.Value.Unit, model.UnitBytes) }))
	case diff.Maps:
		fields = append(fields,
			Of("category", Text, func(n row) any { return n.Parent.Name }),
			Of("path", Text, func(n row) any { return n.Name }))
	case diff.Stacks:
		fields = append(fields,
			Of("noise", kind, func(n row) any { return n.Value.Noise() }),
			Of("significant", Flag, func(n row) any { return n.Value.IsSignificant() }),
			Of("heap", Text, func(n row) any { return n.Path()[1] }),
			Of("class", Text, func(n row) any { return Optional(strings.TrimPrefix(n.Name, calltree.ClassPrefix)) }),
			Of("frames", Nested, func(n row) any { return n.Parent.Path()[2:] }))
	}
	t := New(changes.Name, fields, Records(changes.Rows()))
	t.Hint = "nothing changed"
	if !changes.IsComparable() {
		t.Hint = "there is nothing to compare"
	}
	return t
}
