package table

import (
	"cmp"
	"slices"

	"github.com/memcensus/memcensus/internal/model"
)

func mapsTable(q Query) *Table {
	type row struct {
		about
		*model.Mapping
	}
	t := New("maps", processFields(
		Of("start", Address, func(r row) any { return r.Start }),
		Of("size", Bytes, func(r row) any { return int64(r.Size) }),
		Extra("offset", Address, func(r row) any { return r.Offset }),
		Of("perms", Text, func(r row) any { return r.Perms.String() }),
		Of("pss", Bytes, func(r row) any { return r.PSS }),
		Extra("rss", Bytes, func(r row) any { return r.RSS }),
		Extra("anonymous", Bytes, func(r row) any { return r.Anonymous }),
		Extra("private_dirty", Bytes, func(r row) any { return r.PrivateDirty }),
		Extra("private_clean", Bytes, func(r row) any { return r.PrivateClean }),
		Extra("shared_dirty", Bytes, func(r row) any { return r.SharedDirty }),
		Extra("shared_clean", Bytes, func(r row) any { return r.SharedClean }),
		Extra("swap", Bytes, func(r row) any { return r.Swap }),
		Extra("hugetlb", Bytes, func(r row) any { return r.PrivateHugetlb + r.SharedHugetlb }),
		Extra("pinned", Flag, func(r row) any { return r.Pinned }),
		Extra("build_id", Text, func(r row) any { return Optional(r.BuildID) }),
		Of("category", Text, func(r row) any { return r.Category }),
		Of("path", Text, func(r row) any { return r.Path }),
	), fromDumps(q, withMaps, func(p page) (rows []row) {
		for _, process := range q.processRows(p) {
			for i := range process.Maps {
				rows = append(rows, row{process.about, &process.Maps[i]})
			}
		}
		return rows
	}))
	t.Hint = "only detailed dumps hold mappings"
	return t
}

func sharedTable(q Query) *Table {
	type row struct {
		*model.Object
		dump, bytes, holders int64
	}
	t := New("shared", []Field[row]{
		Of("dump", ID, func(r row) any { return r.dump }),
		Of("name", Text, func(r row) any { return r.Name }),
		Of("kind", Text, func(r row) any { return string(r.Kind) }),
		Of("bytes", Bytes, func(r row) any { return r.bytes }),
		Of("lower_bound", Flag, func(r row) any { return !r.Size.IsKnown() }),
		Of("counted", Flag, func(r row) any { return r.Counted }),
		Of("used_outside", Flag, func(r row) any { return r.UsedOutside }),
		Of("processes", Count, func(r row) any { return r.holders }),
		Extra("path", Text, func(r row) any { return r.Path }),
	}, fromDumps(q, withProcesses, func(p page) (rows []row) {
		holders := map[uint32]int64{}
		for _, process := range q.processRows(p) {
			for _, holding := range process.Holdings {
				holders[holding.Object]++
			}
		}
		for i := range p.Dump.Objects {
			if object := &p.Dump.Objects[i]; q.PID == 0 || holders[object.ID] > 0 {
				rows = append(rows, row{object, int64(p.number), p.Census.ObjectBytes[i], holders[object.ID]})
			}
		}
		slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(b.bytes, a.bytes) })
		return rows
	}))
	t.Hint = "the processes held no shared memory"
	return t
}

func cgroupTable(q Query) *Table {
	type row struct {
		page
		*model.Cgroup
	}
	t := New("cgroup", []Field[row]{
		Of("dump", ID, func(r row) any { return int64(r.number) }),
		Of("path", Text, func(r row) any { return r.Path }),
		Extra("version", ID, func(r row) any { return int64(r.Version) }),
		Of("usage", Bytes, func(r row) any { return Amount(r.Usage) }),
		Of("limit", Bytes, func(r row) any { return Amount(r.Limit) }),
		Of("oom_kills", Count, func(r row) any { return Amount(r.OOMKills) }),
		Of("footprint", Bytes, func(r row) any { return r.Census.Total }),
		Extra("anonymous", Bytes, func(r row) any { return Amount(r.Anon) }),
		Extra("shared", Bytes, func(r row) any { return Amount(r.Shmem) }),
		Of("cache", Bytes, func(r row) any { return Amount(r.Cache) }),
		Extra("kernel", Bytes, func(r row) any { return Amount(r.Kernel) }),
	}, fromDumps(q, withProcesses, func(p page) []row {
		if p.Dump.Cgroup == nil {
			return nil
		}
		return []row{{p, p.Dump.Cgroup}}
	}))
	t.Hint = "the target was in no memory cgroup that could be read"
	return t
}
