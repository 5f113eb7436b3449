package table

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/diff"
	"github.com/memcensus/memcensus/internal/model"
)

// Diff compares a moment of one recording with a moment of the same or another.
type Diff struct {
	Before, After Query
	// Value is the column that is compared; empty for the table's usual one.
	Value string
}

// comparison says how one table is compared.
type comparison struct {
	name, usualValue string
	weigh            weigh
	// fill enters both sides' figures into the tree.
	fill func(*Changes, Diff) error
	// isRow says which nodes of the tree the table has.
	isRow func(*diff.Node) bool
	key   []Field[*diff.Node]
}

func comparisons() []comparison {
	path := []Field[*diff.Node]{Of("path", Text, func(n *diff.Node) any { return strings.Join(n.Path(1), "/") })}
	changedLeaf := func(n *diff.Node) bool { return len(n.Children) == 0 && n.Parent.Parent != nil && n.Change() != 0 }
	return []comparison{
		{"processes", "footprint", withProcesses, (*Changes).fillProcesses, func(*diff.Node) bool { return true }, nil},
		{"ledger", "bytes", withProcesses, (*Changes).fillLedger, changedLeaf, path},
		{"nodes", "size", withNodes, (*Changes).fillNodes, func(n *diff.Node) bool { return n.Parent.Parent != nil && n.Largest > 0 }, append(path,
			Extra("leaf", Flag, func(n *diff.Node) any { return len(n.Children) == 0 }),
			Extra("unit", Text, func(n *diff.Node) any { return cmp.Or(n.Unit, model.UnitBytes) }))},
		{"maps", "pss", withMaps, (*Changes).fillMaps, changedLeaf, []Field[*diff.Node]{
			Of("category", Text, func(n *diff.Node) any { return n.Parent.Name }),
			Of("path", Text, func(n *diff.Node) any { return n.Name })}},
		{"stacks", Measures[0].Name, withStacks, (*Changes).fillStacks, changedLeaf, stackKey},
	}
}

// DiffNames returns the names that Diff.Changes takes.
func DiffNames() []string {
	var names []string
	for _, c := range comparisons() {
		names = append(names, c.name)
	}
	return names
}

// Changes is what changed in one table.
type Changes struct {
	comparison
	// Root has a part for each role, and below those the table's keys. It is ranked.
	Root *diff.Node
	// Kind is Bytes or Count.
	Kind Kind
	// Dumps are the numbers of those compared; unknown on a side that lacks the table.
	Dumps [2]model.Amount
	// Counts is the number of processes of each role, by its name in the tree.
	Counts map[string][2]int64
	// Warnings say what could not be compared, and why.
	Warnings []string

	value string
	roles [2]map[model.ProcessID]diff.Role
	named map[string]diff.Role
}

func (c *Changes) warn(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(c.Warnings, warning) {
		c.Warnings = append(c.Warnings, warning)
	}
}

var sideNames = [2]string{"before", "after"}

func (d Diff) side(side diff.Side) Query { return [2]Query{d.Before, d.After}[side] }

// Changes compares one table. A side that lacks it gives no rows, and a warning.
func (d Diff) Changes(name string) (*Changes, error) {
	all := comparisons()
	i := slices.IndexFunc(all, func(c comparison) bool { return c.name == name })
	if i < 0 {
		return nil, fmt.Errorf("the table %s cannot be compared; use %s", name, strings.Join(DiffNames(), ", "))
	}
	c := &Changes{
		comparison: all[i], Root: &diff.Node{Name: "total"}, Kind: Bytes, value: cmp.Or(d.Value, all[i].usualValue),
		Counts: map[string][2]int64{}, named: map[string]diff.Role{},
	}
	asked := d
	c.Dumps = d.pickDumps(c.weigh)
	if name == "stacks" {
		c.Dumps = d.pickStackDumps()
	} else {
		d.Before.At, d.After.At = AtDump(int(c.Dumps[diff.Before].OrZero())), AtDump(int(c.Dumps[diff.After].OrZero()))
	}
	for _, side := range diff.Sides {
		if !c.Dumps[side].IsKnown() {
			c.warn("the file %s has no %s to compare", sideNames[side], name)
		}
	}
	if len(c.Warnings) > 0 {
		return c, nil
	}
	for _, side := range diff.Sides {
		if q := asked.side(side); q.At == AtPeak && name != "stacks" {
			if why := q.whyNotLargest(int(c.Dumps[side].OrZero())); why != "" {
				c.warn("in the file %s, %s", sideNames[side], why)
			}
		}
	}
	oneIsAnonymized := d.Before.Info.Anonymized != d.After.Info.Anonymized
	if oneIsAnonymized {
		c.warn("only one file is anonymized, so a name that it hides shows as removed and added; totals still compare")
	}
	c.roles = diff.Match([2][]*model.ProcessInfo{procsOf(d.Before), procsOf(d.After)}, oneIsAnonymized)
	err := c.fill(c, d)
	c.Root.Rank()
	return c, err
}

func procsOf(q Query) []*model.ProcessInfo { return slices.Collect(maps.Values(q.Procs)) }

// roleNode returns the part of the tree that holds a process.
func (c *Changes) roleNode(side diff.Side, proc model.ProcessID) *diff.Node {
	role, known := c.roles[side][proc]
	if !known {
		role = diff.Role{Name: "process"}
	}
	if proc == 0 {
		role = diff.Role{Name: model.GlobalRoot}
	}
	name := role.String()
	c.named[name] = role
	return c.Root.Child(name)
}

// Table returns the comparison of one table. Its rows report any error.
func (d Diff) Table(name string) *Table {
	changes, err := d.Changes(name)
	if err != nil {
		return New(name, nil, func(yield func(int, error) bool) { yield(0, err) })
	}
	return changes.Table()
}

// Table has a row for each key that changed, and for every role of "processes".
// The largest change beneath a row decides its place.
func (c *Changes) Table() *Table {
	type row = *diff.Node
	role := func(n row) diff.Role { return c.named[n.Path(0)[0]] }
	value := func(side diff.Side) func(row) any {
		return func(n row) any {
			if n.Unknown[side] {
				return nil
			}
			return n.Values[side]
		}
	}
	changeKind := map[Kind]Kind{Bytes: Change, Count: Count}[c.Kind]
	fields := append([]Field[row]{
		Of("process", Text, func(n row) any { return role(n).Name }),
		Of("type", Text, func(n row) any { return Optional(role(n).Type) }),
		Of("before", c.Kind, value(diff.Before)),
		Of("after", c.Kind, value(diff.After)),
		Of("change", changeKind, func(n row) any {
			if !n.IsKnown() {
				return nil
			}
			return n.Change()
		}),
	}, c.key...)
	if c.name == "processes" {
		for _, side := range diff.Sides {
			fields = append(fields, Of("processes_"+sideNames[side], Count, func(n row) any { return c.Counts[n.Name][side] }))
		}
	}
	var rows []row
	for node := range c.Root.All() {
		if node != c.Root && c.isRow(node) {
			rows = append(rows, node)
		}
	}
	slices.SortStableFunc(rows, diff.Order)
	t := New(c.name, fields, Records(rows))
	t.Hint = "nothing changed"
	if !c.IsComparable() {
		t.Hint = "there is nothing to compare"
	}
	return t
}

// IsComparable reports whether both sides hold the table.
func (c *Changes) IsComparable() bool {
	return c.Dumps[diff.Before].IsKnown() && c.Dumps[diff.After].IsKnown()
}

// Name returns that of the table.
func (c *Changes) Name() string { return c.name }
