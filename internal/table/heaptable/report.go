package heaptable

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/memcensus/memcensus/internal/heapgraph"
	"github.com/memcensus/memcensus/internal/table"
	"github.com/memcensus/memcensus/internal/tree"
	"github.com/memcensus/memcensus/internal/units"
)

// RetainerReport is the default output of `memcensus heap`: what holds the memory of one dump.
type RetainerReport struct {
	Runtime string
	Total   heapgraph.Total
	Partial bool
	// Overview divides all bytes by reach, and the strongly reachable among the retainers.
	Overview *tree.Sum
	// Division divides all bytes by heap or by native context. It is nil if there is only one.
	Division  *tree.Sum
	Retainers []Retainer
	Findings  []Finding
	// Notes are smaller facts, and Method says how sizes were found.
	Notes    []string
	Method   string
	Warnings []string
}

// Retainer is one of the largest holders of memory. No byte belongs to two.
type Retainer struct {
	Object
	Peers        int64 // above 1 if it stands for many objects of its class
	Rest         bool  // its larger parts are retainers of their own
	Bytes        int64
	Accumulation Object
	Contents     []Share
	Path         Path // to the accumulation
}

// Title returns the name of a retainer in a list.
func (r Retainer) Title() string {
	if r.Rest {
		return "the rest of " + r.Name
	}
	return Several(r.Peers, r.Name)
}

func (q Query) retainers(limit int) []Retainer {
	var retainers []Retainer
	for _, r := range q.Retainers() {
		retainer := Retainer{
			Object: q.Describe(r.Node), Peers: r.Peers, Rest: r.Rest, Bytes: r.Bytes,
			Accumulation: q.Describe(r.Accumulation), Contents: q.largestShares(r.Contents), Path: q.foldedPath(r.Accumulation),
		}
		if r.Peers > 1 {
			retainer.Name = q.Class(r.Node).Name
		}
		retainers = append(retainers, retainer)
		if len(retainers) == limit {
			break
		}
	}
	return retainers
}

func retainersTable(q Query) *table.Table {
	return newTable("retainers", "no object or class holds 2% of the heap", []table.Field[Retainer]{
		idField(q, "id", false, func(r Retainer) heapgraph.NodeID { return r.Node }),
		table.Of("retained", table.Bytes, func(r Retainer) any { return r.Bytes }),
		table.Extra("count", table.Count, func(r Retainer) any { return r.Peers }),
		table.Extra("class", table.Text, func(r Retainer) any { return q.Class(r.Node).Name }),
		table.Of("name", table.Text, func(r Retainer) any { return r.Title() }),
		idField(q, "accumulation", true, func(r Retainer) heapgraph.NodeID { return r.Accumulation.Node }),
		table.Of("accumulates_in", table.Text, func(r Retainer) any { return r.Accumulation.Name }),
		table.Extra("contents", table.Nested, func(r Retainer) any { return r.Contents }),
		table.Extra("path", table.Nested, func(r Retainer) any { return r.Path.vias() }),
	}, slices.Values(q.retainers(q.Limit)))
}

// RetainerReport builds the default report on the heap.
func (q Query) RetainerReport() *RetainerReport {
	const defaultRetainers = 5
	a := &RetainerReport{
		Runtime: q.Runtime, Total: q.Total(), Partial: q.Partial, Method: q.Format + ". Sizes: " + q.Layout + ".",
		Retainers: q.retainers(cmp.Or(q.Limit, defaultRetainers)), Findings: q.findings(),
		Division: q.division(), Notes: q.notes(), Warnings: q.Caveats(),
	}
	strong := &tree.Sum{Name: "strongly reachable", Value: q.TotalWithReach(heapgraph.Strongly).Bytes}
	rest := &tree.Sum{Name: "(all else)", Value: strong.Value}
	for _, retainer := range a.Retainers {
		strong.Children = append(strong.Children, &tree.Sum{Name: retainer.Title(), Value: retainer.Bytes})
		rest.Value -= retainer.Bytes
	}
	if len(strong.Children) > 0 {
		strong.Children = append(strong.Children, rest)
	}
	a.Overview = &tree.Sum{Name: "all objects", Value: a.Total.Bytes, Children: []*tree.Sum{
		strong,
		{Name: "only softly reachable", Value: q.TotalWithReach(heapgraph.Softly).Bytes},
		{Name: "only weakly reachable", Value: q.TotalWithReach(heapgraph.Weakly).Bytes},
		{Name: "unreachable", Value: q.TotalWithReach(heapgraph.Unreachable).Bytes},
	}}
	return a
}

func (q Query) division() *tree.Sum {
	root := &tree.Sum{Name: "by heap", Value: q.Total().Bytes}
	for _, space := range q.BySpace(q.Nodes()) {
		root.Children = append(root.Children, &tree.Sum{Name: space.Name, Value: space.Bytes})
	}
	// Contexts are worth a place only where the embedder has named them, as a browser does.
	if details, ok := q.Details.(heapgraph.ContextDetails); ok && details.HasNamedContexts() {
		root.Name = "by native context"
		for _, context := range details.Contexts() {
			if context.Node != heapgraph.None {
				context.Name += " " + q.idText(context.Node)
			}
			root.Children = append(root.Children, &tree.Sum{Name: context.Name, Value: context.Bytes})
		}
	}
	if len(root.Children) < 2 {
		return nil
	}
	return root
}

func (q Query) notes() []string {
	const notableDivisor = 100 // copies get a note from 1/100 of the heap
	var notes []string
	if native := q.RetainedNative(q.Top()); native > 0 {
		notes = append(notes, fmt.Sprintf("Beside the heap, %s of native memory is tied to %s.",
			units.Bytes(native), units.Plural(len(q.Native), "object")))
	}
	if wasted := q.wastedByDuplicates(); wasted > q.Total().Bytes/notableDivisor {
		notes = append(notes, fmt.Sprintf("Copies of %s waste %s (--table duplicates).",
			units.Plural(len(q.Duplicates), "string"), units.Bytes(wasted)))
	}
	return notes
}

// Caveats returns the warnings that apply to every table and report of the heap.
func (q Query) Caveats() []string {
	// A sound JVM dump has a thousand or so dangling references, to objects that class data sharing has not loaded.
	const usualAbsent, usualAbsentDivisor = 5000, 100
	warnings := slices.Clone(q.Warnings)
	switch {
	case slices.ContainsFunc(q.Roots, func(root heapgraph.Root) bool { return root.Kind == heapgraph.AssumedRoot }):
		warnings = append(warnings,
			"objects whose holders were lost are taken to be roots, so paths and retained sizes are a guide only")
	case !q.Partial && q.Absent > max(usualAbsent, int64(len(q.Edges))/usualAbsentDivisor):
		warnings = append(warnings,
			units.Plural(int(q.Absent), "reference")+" to objects that the dump lacks could not be followed")
	}
	return warnings
}
