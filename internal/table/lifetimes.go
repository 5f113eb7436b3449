package table

import (
	"cmp"
	"slices"

	"github.com/memcensus/memcensus/internal/model"
)

type lifetimeRow struct {
	about
	model.Lifetime
	profile *model.ProcessProfile
}

func (r lifetimeRow) site() *model.Sample { return &r.profile.Samples[r.Sample] }

// histories returns the latest profile with lifetimes of each heap. Only a process's
// final profile, the last dump and those that were asked for can have them.
func (q Query) histories() (map[heapKey]timedProfile, error) {
	latest := map[heapKey]timedProfile{}
	hasHistory := func(p timedProfile) bool { return p.Grain > 0 }
	isLast, isLastAsked := true, true
	for n, totals := range slices.Backward(q.Dumps) {
		if totals.HasFinals {
			if err := q.readProfiles(n, true, latest, hasHistory); err != nil {
				return nil, err
			}
		}
		asked := totals.Trigger == model.Explicit
		if !totals.LiveHeap.IsKnown() || !isLast && (!asked || !isLastAsked) {
			continue
		}
		if err := q.readProfiles(n, false, latest, hasHistory); err != nil {
			return nil, err
		}
		isLast, isLastAsked = false, isLastAsked && (!asked || totals.Partial)
	}
	return latest, nil
}

// lifetimeRows returns what was allocated in the period, the earliest first.
func (q Query) lifetimeRows() ([]lifetimeRow, error) {
	histories, err := q.histories()
	start, end := q.bounds()
	var rows []lifetimeRow
	for _, history := range histories {
		for _, life := range history.Lifetimes {
			if middle := life.Born + history.Grain/2; life.Sample >= 0 && life.Sample < len(history.Samples) && start <= middle && middle < end {
				rows = append(rows, lifetimeRow{about{model.Known(int64(history.dump)), history.Proc}, life, &history.ProcessProfile})
			}
		}
	}
	slices.SortStableFunc(rows, func(a, b lifetimeRow) int {
		return cmp.Or(cmp.Compare(a.Born, b.Born), cmp.Compare(a.proc.ID, b.proc.ID), cmp.Compare(a.profile.Heap, b.profile.Heap))
	})
	return rows, err
}

func lifetimesTable(q Query) *Table {
	type row = lifetimeRow
	t := New("lifetimes", processFields(
		Of("heap", Text, func(r row) any { return r.profile.Heap }),
		Of("allocated", Seconds, func(r row) any { return seconds(r.Born) }),
		Of("freed", Seconds, func(r row) any {
			if !r.Freed {
				return nil
			}
			return seconds(r.Died)
		}),
		Of("count", Count, func(r row) any { return r.Count }),
		Of("bytes", Bytes, func(r row) any { return r.Bytes }),
		Of("thread", Text, func(r row) any { return Optional(r.site().Thread) }),
		Of("class", Text, func(r row) any { return Optional(r.site().Class) }),
		Extra("loader", Text, func(r row) any { return Optional(r.site().Loader) }),
		Extra("frames", Nested, func(r row) any { return r.site().Stack.Names() }),
		Extra("locations", Nested, func(r row) any { return locations(r.site().Stack) }),
		Extra("step", Seconds, func(r row) any { return seconds(r.profile.Grain) }),
		Extra("sampled", Flag, func(r row) any { return r.profile.Interval > 0 }),
	), func(yield func(row, error) bool) {
		rows, err := q.lifetimeRows()
		if err != nil {
			yield(row{}, err)
			return
		}
		Records(rows)(yield)
	})
	t.Hint = "only a JVM recorded with --heap has them, once it or the recording has ended, or after `memcensus ctl dump`"
	return t
}
