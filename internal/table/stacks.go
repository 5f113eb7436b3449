package table

import (
	"cmp"
	"slices"

	"github.com/memcensus/memcensus/internal/analysis/calltree"
	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/model"
)

// Location is an element of the "locations" column.
type Location struct {
	Module any `json:"module"`
	File   any `json:"file"`
	Line   any `json:"line"`
	// Address tells apart calls on one line. With a module it is a virtual address of that file.
	Address any `json:"address"`
}

// locations returns an element for each of the stack's names.
func locations(stack *model.Stack) []Location {
	list := []Location{}
	if stack.Cut {
		list = append(list, Location{})
	}
	for _, frame := range stack.Frames {
		location := Location{Address: CellIf(frame.Address != 0, frame.Address)}
		if frame.Module != nil {
			location.Module = Optional(frame.Module.Path)
		}
		if len(frame.Lines) == 0 {
			list = append(list, location)
		}
		for _, line := range frame.Lines {
			location.File, location.Line = Optional(line.File), CellIf(line.Number > 0, line.Number)
			list = append(list, location)
		}
	}
	return list
}

type stackRow struct {
	about
	*model.Sample
	profile  *model.ProcessProfile
	heapPeak bool
	// Of older blocks, those freed in the period; unknown without one.
	olderBytes, olderCount model.Amount
}

func stackRows(profiles explain.Profiles) (rows []stackRow, _ error) {
	for i := range profiles.List {
		profile := &profiles.List[i]
		for j := range profile.Samples {
			row := stackRow{
				about: inDump(profiles.Dump, profile.Proc), Sample: &profile.Samples[j],
				profile: profile, heapPeak: profiles.HeapPeak,
			}
			if older := profiles.Older; older != nil {
				row.olderBytes, row.olderCount = model.Known(older[j].Bytes), model.Known(older[j].Count)
			}
			rows = append(rows, row)
		}
	}
	slices.SortStableFunc(rows, func(a, b stackRow) int {
		return cmp.Or(cmp.Compare(b.HeldBytes(), a.HeldBytes()), cmp.Compare(b.AllocatedBytes, a.AllocatedBytes))
	})
	return rows, nil
}

func stacksTable(q explain.Query) *Table {
	type row = stackRow
	fields := processFields(
		Of("heap", Text, func(r row) any { return r.profile.Heap }),
		Of("frames", Nested, func(r row) any { return r.Stack.Names() }),
		Extra("locations", Nested, func(r row) any { return locations(r.Stack) }),
		Of("thread", Text, func(r row) any { return Optional(r.Thread) }),
		Of("class", Text, func(r row) any { return Optional(r.Class) }),
	)
	measured := func(measures []calltree.Measure) {
		for _, measure := range measures {
			value := func(r row) any { return measure.Of(r.Sample) }
			fields = append(fields, Of(measure.Name, KindOf(measure.IsCount), value))
		}
	}
	// The measures of freed blocks come later, so that a reader of CSV finds the others where they were.
	const firstFreed, afterFreed = 4, 6
	measured(calltree.Measures[:firstFreed])
	fields = append(fields,
		Of("sampled", Flag, func(r row) any { return r.profile.Interval > 0 }),
		Extra("interval", Bytes, func(r row) any { return r.profile.Interval }),
		Extra("lost", Count, func(r row) any { return r.profile.Lost }),
		Extra("reported", Count, func(r row) any { return Amount(r.Reported) }),
		Extra("reporters", Text, func(r row) any { return Optional(r.Reporters) }),
		Extra("heap_peak", Flag, func(r row) any { return r.heapPeak }),
		Of("ended", Flag, func(r row) any { return r.profile.Ended }),
	)
	measured(calltree.Measures[firstFreed:afterFreed])
	fields = append(fields,
		Extra("older_freed_bytes", Bytes, func(r row) any { return Amount(r.olderBytes) }),
		Extra("older_freed_count", Count, func(r row) any { return Amount(r.olderCount) }),
		Extra("loader", Text, func(r row) any { return Optional(r.Loader) }),
		Extra("min_length", Count, func(r row) any { return Amount(r.MinLength) }),
		Extra("max_length", Count, func(r row) any { return Amount(r.MaxLength) }),
		Of(calltree.ResidentBytes.Name, Bytes, func(r row) any { return Amount(r.Resident) }),
	)
	return New("stacks", fields, fromBatches(q.Profiles(), stackRows)).WithHint("no stack was recorded")
}
