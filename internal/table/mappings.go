package table

import (
	"cmp"
	"slices"

	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/model"
)

func mapsTable(q explain.Query) *Table {
	type row struct {
		about
		*model.Mapping
	}
	metrics := func(first, last string) []Field[row] {
		return metricFields(explain.MappingMetrics, first, last, func(r row) *model.Mapping { return r.Mapping })
	}
	return New("maps", slices.Concat(processFields(
		Of("start", Address, func(r row) any { return r.Start }),
	), metrics("size", "size"), []Field[row]{
		Extra("offset", Address, func(r row) any { return r.Offset }),
		Of("perms", Text, func(r row) any { return r.Perms.String() }),
	}, metrics("pss", "hugetlb"), []Field[row]{
		Extra("pinned", Flag, func(r row) any { return r.Pinned }),
		Extra("build_id", Text, func(r row) any { return Optional(r.BuildID) }),
		Of("category", Text, func(r row) any { return r.Category }),
		Of("path", Text, func(r row) any { return r.Path }),
	}), fromProcesses(q, explain.WithMaps, func(process processRow) (rows []row) {
		for i := range process.Maps {
			rows = append(rows, row{process.about, &process.Maps[i]})
		}
		return rows
	})).WithHint("only detailed dumps hold mappings")
}

func sharedTable(q explain.Query) *Table {
	type row struct {
		*model.Object
		dump, bytes, holders int64
	}
	return New("shared", []Field[row]{
		Of("dump", ID, func(r row) any { return r.dump }),
		Of("name", Text, func(r row) any { return r.Name }),
		Of("kind", Text, func(r row) any { return string(r.Kind) }),
		Of("bytes", Bytes, func(r row) any { return r.bytes }),
		Of("lower_bound", Flag, func(r row) any { return !r.Size.IsKnown() }),
		Of("counted", Flag, func(r row) any { return r.Counted }),
		Of("used_outside", Flag, func(r row) any { return r.UsedOutside }),
		Of("processes", Count, func(r row) any { return r.holders }),
		Extra("path", Text, func(r row) any { return r.Path }),
	}, fromDumps(q, explain.WithProcesses, func(n int, analyzed *ledger.AnalyzedDump) (rows []row) {
		holders := map[uint32]int64{}
		for _, process := range q.SelectedProcesses(analyzed) {
			for _, holding := range process.Holdings {
				holders[holding.Object]++
			}
		}
		for i := range analyzed.Dump.Objects {
			if object := &analyzed.Dump.Objects[i]; q.PID == 0 || holders[object.ID] > 0 {
				rows = append(rows, row{object, int64(n), analyzed.Footprint.ObjectBytes[i], holders[object.ID]})
			}
		}
		slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(b.bytes, a.bytes) })
		return rows
	})).WithHint("the processes held no shared memory")
}

func cgroupTable(q explain.Query) *Table {
	type row struct {
		*model.Cgroup
		dump, footprint int64
	}
	return New("cgroup", []Field[row]{
		Of("dump", ID, func(r row) any { return r.dump }),
		Of("path", Text, func(r row) any { return r.Path }),
		Extra("version", ID, func(r row) any { return int64(r.Version) }),
		Of("usage", Bytes, func(r row) any { return Amount(r.Usage) }),
		Of("limit", Bytes, func(r row) any { return Amount(r.Limit) }),
		Of("oom_kills", Count, func(r row) any { return Amount(r.OOMKills) }),
		Of("footprint", Bytes, func(r row) any { return r.footprint }),
		Extra("anonymous", Bytes, func(r row) any { return Amount(r.Anon) }),
		Extra("shared", Bytes, func(r row) any { return Amount(r.Shmem) }),
		Of("cache", Bytes, func(r row) any { return Amount(r.Cache) }),
		Extra("kernel", Bytes, func(r row) any { return Amount(r.Kernel) }),
	}, fromDumps(q, explain.WithProcesses, func(n int, analyzed *ledger.AnalyzedDump) []row {
		if analyzed.Dump.Cgroup == nil {
			return nil
		}
		return []row{{analyzed.Dump.Cgroup, int64(n), analyzed.Footprint.Total}}
	})).WithHint("the target was in no memory cgroup that could be read")
}
