package heaptable

import (
	"cmp"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/heapgraph"
	"github.com/memcensus/memcensus/internal/table"
)

// Link is a reference to or from an object, and the Object at its other end.
type Link struct {
	Via      string // such as ".next"
	Strength heapgraph.Strength
	Object
}

func (q Query) link(ref heapgraph.Reference) Link {
	return Link{q.LabelText(ref.Label), ref.Label.Strength(), q.Describe(ref.Node)}
}

// Path is a path from a root, shortened for display. It is empty for an unreachable object.
type Path struct {
	RootKind string
	Steps    []Step // the first is the root, and has no Via
}

// Step is an object on a path.
type Step struct {
	Link
	Skipped int  // steps that were folded away before this one
	Repeats bool // they only repeat the ones before them
}

func (q Query) foldedPath(n heapgraph.NodeID) Path {
	folded := q.FoldedPathTo(n)
	path, steps := Path{RootKind: folded.RootKind}, folded.Steps
	// Roots may hang from synthetic groups, of which the last says what kind of root they are.
	for ; len(steps) > 1 && q.Class(steps[0].Node).Kind == heapgraph.Synthetic; steps = steps[1:] {
		path.RootKind = cmp.Or(strings.Trim(q.Details.Title(steps[0].Node), "()"), path.RootKind)
	}
	for i, step := range steps {
		link := Link{Object: q.Describe(step.Node)}
		if i > 0 {
			link = q.link(step.Reference)
		}
		path.Steps = append(path.Steps, Step{link, step.Skipped, step.Repeats})
	}
	return path
}

// Inspection is the report on one object: its sizes, its fields, and what keeps it alive.
type Inspection struct {
	Object
	Reach          heapgraph.Reach
	RetainedNative int64
	Heaps          []heapgraph.SpaceTotal // of what it retains
	Contents       []Share
	Dominator      *Object
	Path           Path
	Values         []heapgraph.Value
	// Of long lists only the start is given.
	References, Referrers         []Link
	MoreReferences, MoreReferrers int
}

// Inspect builds the report on the query's focus.
func (q Query) Inspect() *Inspection {
	const defaultLimit = 20
	n, limit := q.Focus, cmp.Or(q.Limit, defaultLimit)
	in := &Inspection{
		Object: q.Describe(n), Reach: q.Reach(n), RetainedNative: q.RetainedNative(n), Heaps: q.BySpace(q.Subtree(n)),
		Contents: q.largestShares(q.Contents(n)), Path: q.foldedPath(n), Values: q.values(n),
	}
	if dominator := q.dominator(n); dominator != heapgraph.None && q.Class(dominator).Kind != heapgraph.Synthetic {
		in.Dominator = new(q.Describe(dominator))
	}
	start := func(refs []heapgraph.Reference) (links []Link, more int) {
		for _, ref := range refs[:min(len(refs), limit)] {
			links = append(links, q.link(ref))
		}
		return links, len(refs) - len(links)
	}
	in.References, in.MoreReferences = start(q.largestFirst(slices.Collect(q.References(n))))
	in.Referrers, in.MoreReferrers = start(q.referrers())
	return in
}

// largestFirst puts what the focus retains ahead of what it only points to.
func (q Query) largestFirst(refs []heapgraph.Reference) []heapgraph.Reference {
	weight := func(ref heapgraph.Reference) int64 {
		if q.Dominator(ref.Node) != q.Focus {
			return 0
		}
		return q.Retained(ref.Node)
	}
	slices.SortStableFunc(refs, func(a, b heapgraph.Reference) int { return cmp.Compare(weight(b), weight(a)) })
	return refs
}

// referrers returns what points to the focus, the strongest references first.
func (q Query) referrers() []heapgraph.Reference {
	refs := slices.Collect(q.Referrers(q.Focus))
	slices.SortStableFunc(refs, func(a, b heapgraph.Reference) int {
		return cmp.Compare(a.Label.Strength(), b.Label.Strength())
	})
	return refs
}

func referrersTable(q Query) *table.Table {
	type row = heapgraph.Reference
	return newTable("referrers", "nothing points to this object",
		objectFields(q, func(r row) heapgraph.NodeID { return r.Node },
			table.Of("via", table.Text, func(r row) any { return q.LabelText(r.Label) }),
			table.Of("strength", table.Text, func(r row) any { return r.Label.Strength().String() }),
		), slices.Values(q.referrers()))
}

func fieldsTable(q Query) *table.Table {
	type row struct {
		heapgraph.Value
		node     heapgraph.NodeID
		strength string
	}
	rows := func(yield func(row) bool) {
		for _, value := range q.values(q.Focus) {
			if !yield(row{Value: value, node: heapgraph.None}) {
				return
			}
		}
		for ref := range q.References(q.Focus) {
			if !yield(row{heapgraph.Value{Name: q.LabelText(ref.Label), Type: "object"}, ref.Node,
				ref.Label.Strength().String()}) {
				return
			}
		}
	}
	return newTable("fields", "this object has none", objectFields(q, func(r row) heapgraph.NodeID { return r.node },
		table.Of("field", table.Text, func(r row) any { return r.Name }),
		table.Extra("type", table.Text, func(r row) any { return r.Type }),
		table.Of("value", table.Text, func(r row) any { return table.Optional(r.Text) }),
		table.Extra("strength", table.Text, func(r row) any { return table.Optional(r.strength) }),
	), rows)
}

func pathTable(q Query) *table.Table {
	path := q.PathTo(q.Focus)
	steps := func(yield func(int) bool) {
		for i := range path.Steps {
			if !yield(i) {
				return
			}
		}
	}
	return newTable("path", "this object is unreachable",
		objectFields(q, func(i int) heapgraph.NodeID { return path.Steps[i].Node },
			table.Extra("step", table.Count, func(i int) any { return int64(i) }),
			table.Of("via", table.Text, func(i int) any {
				if i == 0 {
					return path.RootKind
				}
				return q.LabelText(path.Steps[i].Label)
			}),
			table.Extra("strength", table.Text, func(i int) any { return path.Steps[i].Label.Strength().String() }),
		), steps)
}
