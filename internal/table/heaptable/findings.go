package heaptable

import (
	"fmt"
	"slices"

	"github.com/memcensus/memcensus/internal/heapgraph"
	"github.com/memcensus/memcensus/internal/table"
	"github.com/memcensus/memcensus/internal/units"
)

// Finding is a leak that shows in the state of the objects themselves, with the path that keeps them alive.
type Finding struct {
	heapgraph.Leak
	Text    string
	Largest Object
	Path    Path // to the largest
}

func (q Query) findings() []Finding {
	var findings []Finding
	for _, leak := range q.Leaks() {
		findings = append(findings, Finding{leak, q.leakText(leak), q.Describe(leak.Example), q.foldedPath(leak.Example)})
	}
	return findings
}

func (q Query) leakText(leak heapgraph.Leak) string {
	subject := units.Plural(int(leak.Count), "instance") + " of " + q.Class(leak.Example).Name
	if leak.Kind.Noun != "" {
		subject = units.Plural(int(leak.Count), leak.Kind.Noun)
	}
	format := "%s are %s but still held, and retain %s"
	if leak.Count == 1 {
		format = "%s is %s but still held, and retains %s"
	}
	return fmt.Sprintf(format, subject, leak.Kind.State, units.Bytes(leak.Retained))
}

// vias returns each reference of a path as text, from its root.
func (p Path) vias() []string {
	var vias []string
	for i, step := range p.Steps {
		if step.Skipped > 0 {
			vias = append(vias, fmt.Sprintf("(%d more)", step.Skipped))
		}
		if i == 0 {
			step.Via = p.RootKind
		}
		vias = append(vias, step.Via+" → "+step.Name)
	}
	return vias
}

func findingsTable(q Query) *table.Table {
	return newTable("findings", "nothing was found", []table.Field[Finding]{
		table.Of("kind", table.Text, func(f Finding) any { return f.Kind.Name }),
		table.Extra("pid", table.ID, func(Finding) any { return nil }),
		table.Extra("count", table.Count, func(f Finding) any { return f.Count }),
		table.Of("bytes", table.Bytes, func(f Finding) any { return f.Retained }),
		idField(q, "id", false, func(f Finding) heapgraph.NodeID { return f.Example }),
		table.Extra("class", table.Text, func(f Finding) any { return q.Class(f.Example).Name }),
		table.Of("text", table.Text, func(f Finding) any { return f.Text }),
		table.Extra("path", table.Nested, func(f Finding) any { return f.Path.vias() }),
	}, slices.Values(q.findings()))
}
