package table

import "github.com/memcensus/memcensus/internal/analysis/explain"

func lifetimesTable(q explain.Query) *Table {
	type row struct {
		about
		explain.Lifetime
	}
	return New("lifetimes", processFields(
		Of("heap", Text, func(r row) any { return r.Profile.Heap }),
		Of("allocated", Seconds, func(r row) any { return seconds(r.Born) }),
		Of("freed", Seconds, func(r row) any { return CellIf(r.Freed, seconds(r.Died)) }),
		Of("count", Count, func(r row) any { return r.Count }),
		Of("bytes", Bytes, func(r row) any { return r.Bytes }),
		Of("thread", Text, func(r row) any { return Optional(r.Site().Thread) }),
		Of("class", Text, func(r row) any { return Optional(r.Site().Class) }),
		Extra("loader", Text, func(r row) any { return Optional(r.Site().Loader) }),
		Extra("frames", Nested, func(r row) any { return r.Site().Stack.Names() }),
		Extra("locations", Nested, func(r row) any { return locations(r.Site().Stack) }),
		Extra("step", Seconds, func(r row) any { return seconds(r.Profile.Grain) }),
		Extra("sampled", Flag, func(r row) any { return r.Profile.Interval > 0 }),
	), lazily(func() (rows []row, err error) {
		lifetimes, err := q.Lifetimes()
		for _, life := range lifetimes {
			rows = append(rows, row{inDump(life.Dump, life.Profile.Proc), life})
		}
		return rows, err
	}))
}
