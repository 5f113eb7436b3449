package heaptable

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/memcensus/memcensus/internal/heapgraph"
	"github.com/memcensus/memcensus/internal/table"
)

// Comparison is the change from one dump to a later one.
type Comparison struct {
	Before *heapgraph.Baseline
	Query  // about the later dump

	// newObjects is nil unless both dumps are of one process, and its runtime has stable ids.
	newObjects *heapgraph.NewObjects
}

// Compare returns the change between two dumps. It fails if their runtimes are unrelated.
func Compare(before *heapgraph.Baseline, after Query) (*Comparison, error) {
	if before.Family != after.Family {
		return nil, fmt.Errorf("the first dump is of %s and the second of %s; compare two of one program",
			before.Runtime, after.Runtime)
	}
	return &Comparison{before, after, after.Since(before)}, nil
}

// ComparisonNames returns the names that Comparison.Table takes.
func ComparisonNames() []string { return []string{"classes", "objects"} }

// Table returns the table with a name, or nil if there is none.
func (c *Comparison) Table(name string) *table.Table {
	switch name {
	case "classes":
		return c.classesTable()
	case "objects":
		var largest []heapgraph.NodeID
		hint := c.whyNoNewObjects()
		if c.newObjects != nil {
			largest, hint = c.Largest(c.OfClasses(c.newObjects.Nodes(), c.wants), c.Limit), "no object is new"
		}
		return newTable("objects", hint, objectFields(c.Query, itself), slices.Values(largest))
	}
	return nil
}

func (c *Comparison) whyNoNewObjects() string {
	return cmp.Or(c.WhyNoNewObjects, "new objects cannot be told from old ones")
}

// ClassChange is how the classes of one name changed. Loaders have no identity across dumps.
type ClassChange struct {
	Class         string
	Before, After heapgraph.ClassTotal
	New           heapgraph.Total
}

// changes returns the wanted classes that changed, those that grew most first.
func (c *Comparison) changes(measure Measure) []ClassChange {
	after, added := c.ByName(), map[string]heapgraph.Total{}
	if c.newObjects != nil {
		for _, share := range c.newObjects.ByClass {
			added[c.Classes[share.Class].Name] = share.Total
		}
	}
	for name := range c.Before.Classes {
		if _, ok := after[name]; !ok {
			after[name] = heapgraph.ClassTotal{}
		}
	}
	var changes []ClassChange
	for name, total := range after {
		change := ClassChange{name, c.Before.Classes[name], total, added[name]}
		differs := change.by(measure) != 0 || change.by(Count) != 0 || change.New.Count > 0
		if differs && (c.Pattern == nil || c.Pattern.MatchString(name)) {
			changes = append(changes, change)
		}
	}
	slices.SortFunc(changes, func(a, b ClassChange) int {
		return cmp.Or(cmp.Compare(b.by(measure), a.by(measure)), cmp.Compare(a.Class, b.Class))
	})
	return changes
}

func (c ClassChange) by(measure Measure) int64 { return measure.of(c.After) - measure.of(c.Before) }

func (c *Comparison) classesTable() *table.Table {
	measure, kind, changeKind := cmp.Or(c.Measure, Shallow), table.Bytes, table.Change
	if measure == Count {
		kind, changeKind = table.Count, table.Count
	}
	ifKnown := func(value int64) any { return table.CellIf(c.newObjects != nil, value) }
	return newTable("classes", "no class changed", []table.Field[ClassChange]{
		table.Extra("process", table.Text, func(ClassChange) any { return nil }),
		table.Of("before", kind, func(r ClassChange) any { return measure.of(r.Before) }),
		table.Of("after", kind, func(r ClassChange) any { return measure.of(r.After) }),
		table.Of("change", changeKind, func(r ClassChange) any { return r.by(measure) }),
		table.Extra("count_change", table.Count, func(r ClassChange) any { return r.by(Count) }),
		table.Extra("new_count", table.Count, func(r ClassChange) any { return ifKnown(r.New.Count) }),
		table.Extra("new_bytes", table.Bytes, func(r ClassChange) any { return ifKnown(r.New.Bytes) }),
		table.Of("class", table.Text, func(r ClassChange) any { return r.Class }),
	}, slices.Values(c.changes(measure)))
}

// Growth is the default output of `memcensus heap A B`: which classes changed, and what holds the new objects.
type Growth struct {
	Runtime       string
	Before, After heapgraph.Total
	// Partial is true if either dump is cut, so that what it lost passes for change.
	Partial bool
	// Changes has the classes that changed most, up or down. Others sums the rest.
	Changes []ClassChange
	Others  heapgraph.Total
	// New is nil unless both dumps are of one process, and its runtime has stable ids.
	New      *heapgraph.Total
	Holders  []Holder
	Warnings []string
}

// Holder is an old object that keeps new ones alive.
type Holder struct {
	Object
	New  heapgraph.Total
	Path Path
}

// Growth builds the default report on the two dumps.
func (c *Comparison) Growth() *Growth {
	const defaultClasses, maxHolders = 10, 3
	const notableDivisor = 20 // a holder is named from 1/20 of the new bytes
	g := &Growth{Runtime: c.Runtime, Before: c.Before.Total, After: c.Total()}
	changes := c.changes(Shallow)
	size := func(change ClassChange) int64 { return max(change.by(Shallow), -change.by(Shallow)) }
	slices.SortStableFunc(changes, func(a, b ClassChange) int { return cmp.Compare(size(b), size(a)) })
	for _, change := range changes {
		if len(g.Changes) < cmp.Or(c.Limit, defaultClasses) && size(change) > 0 {
			g.Changes = append(g.Changes, change)
		} else {
			g.Others = g.Others.Plus(heapgraph.Total{Count: change.by(Count), Bytes: change.by(Shallow)})
		}
	}
	if c.newObjects == nil {
		if c.StableIDs {
			g.Warnings = append(g.Warnings, c.whyNoNewObjects())
		}
		return g
	}
	g.New = &c.newObjects.Total
	for _, holder := range c.newObjects.Holders[:min(len(c.newObjects.Holders), maxHolders)] {
		if holder.Bytes >= g.New.Bytes/notableDivisor {
			g.Holders = append(g.Holders, Holder{c.Describe(holder.Node), holder.Total, c.foldedPath(holder.Node)})
		}
	}
	return g
}
