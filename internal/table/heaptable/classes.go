package heaptable

import (
	"cmp"
	"slices"

	"github.com/memcensus/memcensus/internal/heapgraph"
	"github.com/memcensus/memcensus/internal/table"
)

// Measure is a column by which classes are ordered or compared.
type Measure string

// The measures of a class.
const (
	Shallow  Measure = "shallow"
	Retained Measure = "retained"
	Count    Measure = "count"
)

func (m Measure) of(total heapgraph.ClassTotal) int64 {
	switch m {
	case Count:
		return total.Count
	case Retained:
		return total.Retained
	default:
		return total.Bytes
	}
}

type classRow struct {
	*heapgraph.Class
	heapgraph.ClassTotal
}

// classRows returns the wanted classes that have instances.
func (q Query) classRows() []classRow {
	var rows []classRow
	for id := range q.Classes {
		if q.ByClass[id].Count > 0 && q.wants(heapgraph.ClassID(id)) {
			rows = append(rows, classRow{&q.Classes[id], q.ByClass[id]})
		}
	}
	return rows
}

func classesTable(q Query) *table.Table {
	rows, measure := q.classRows(), cmp.Or(q.Measure, Retained)
	slices.SortStableFunc(rows, func(a, b classRow) int {
		return cmp.Or(cmp.Compare(measure.of(b.ClassTotal), measure.of(a.ClassTotal)), cmp.Compare(a.Name, b.Name))
	})
	native := table.Of("native", table.Bytes, func(r classRow) any { return q.native(r.Native) })
	native.Extra = len(q.Native) == 0
	return newTable("classes", noMatchHint, []table.Field[classRow]{
		table.Of("count", table.Count, func(r classRow) any { return r.Count }),
		table.Of("shallow", table.Bytes, func(r classRow) any { return r.Bytes }),
		table.Of("retained", table.Bytes, func(r classRow) any { return r.Retained }),
		native,
		table.Of("class", table.Text, func(r classRow) any { return r.Name }),
		table.Extra("loader", table.Text, func(r classRow) any { return table.Optional(r.Loader) }),
	}, slices.Values(rows))
}

// unreachableTable has the objects that no strong path keeps alive.
func unreachableTable(q Query) *table.Table {
	type row struct {
		*heapgraph.Class
		heapgraph.Total
		reach heapgraph.Reach
	}
	var rows []row
	for _, class := range q.classRows() {
		for _, reach := range heapgraph.Reaches {
			if total := class.ByReach[reach]; reach != heapgraph.Strongly && total.Count > 0 {
				rows = append(rows, row{class.Class, total, reach})
			}
		}
	}
	slices.SortStableFunc(rows, func(a, b row) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Name, b.Name))
	})
	return newTable("unreachable", "every object is strongly reachable", []table.Field[row]{
		table.Of("reach", table.Text, func(r row) any { return r.reach.String() }),
		table.Of("count", table.Count, func(r row) any { return r.Count }),
		table.Of("shallow", table.Bytes, func(r row) any { return r.Bytes }),
		table.Of("class", table.Text, func(r row) any { return r.Name }),
		table.Extra("loader", table.Text, func(r row) any { return table.Optional(r.Loader) }),
	}, slices.Values(rows))
}

// Share is the part of some objects that belongs to one class.
type Share struct {
	Class   string `json:"class"`
	Count   int64  `json:"count"`
	Shallow int64  `json:"shallow"`
}

// largestShares returns the few largest classes of some objects, with their names.
func (q Query) largestShares(all []heapgraph.ClassShare) []Share {
	const maxClasses, minDivisor = 3, 20 // a class needs 1/20 of the bytes of the largest
	var shares []Share
	for _, share := range all[:min(len(all), maxClasses)] {
		if share.Bytes >= all[0].Bytes/minDivisor {
			shares = append(shares, Share{q.Classes[share.Class].Name, share.Count, share.Bytes})
		}
	}
	return shares
}
