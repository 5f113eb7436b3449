package table

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/memcensus/memcensus/internal/model"
)

// Profiles are the heap profiles of one dump.
type Profiles struct {
	Dump int
	// HeapPeak is true if they are from the heap's peak, a moment before the dump.
	HeapPeak bool
	List     []model.ProcessProfile
	// older belongs to the samples of the one profile that a period puts in List.
	older []freedAmount
}

// Profiles yields the heap profiles of the picked dumps. With AtLast, every process
// that has ended gives its final ones. A Period takes the place of At.
func (q Query) Profiles() iter.Seq2[Profiles, error] {
	if q.Period.IsSet() {
		all, _, err := q.periodProfiles()
		if err != nil {
			return func(yield func(Profiles, error) bool) { yield(Profiles{}, err) }
		}
		return Records(all)
	}
	return func(yield func(Profiles, error) bool) {
		picked := q.pickForAllHeaps()
		if peak, found := q.namedHeapPeak(picked); found {
			yield(peak, nil)
			return
		}
		// A recording may hold nothing but the final profiles of short processes.
		withFinals := !q.Reported.IsKnown() && (q.At == AtLast || q.At == AtAll || len(picked) == 0)
		numbers := slices.Clone(picked)
		for n := range q.Dumps {
			if _, isPicked := slices.BinarySearch(picked, n); withFinals && q.Dumps[n].HasFinals && !isPicked {
				numbers = append(numbers, n)
			}
		}
		// From the back, so that a final profile can displace a running one.
		slices.Sort(numbers)
		if q.At == AtLast {
			slices.Reverse(numbers)
		}
		ended := map[model.ProcessID]bool{}
		for _, n := range numbers {
			dump, err := q.Load(n)
			if err != nil {
				yield(Profiles{}, err)
				return
			}
			_, isPicked := slices.BinarySearch(picked, n)
			if !yield(Profiles{Dump: n, HeapPeak: dump.HeapPeak, List: q.profilesOf(dump, isPicked, withFinals, ended)}, nil) {
				return
			}
		}
	}
}

func (q Query) profilesOf(dump *model.Dump, running, finals bool, ended map[model.ProcessID]bool) []model.ProcessProfile {
	var list []model.ProcessProfile
	add := func(id model.ProcessID, profiles []model.Profile, final bool) {
		proc := q.Proc(id)
		for _, profile := range profiles {
			if q.Reported.IsKnown() {
				if !isChecked(profile) {
					continue
				}
				profile = onlyReported(profile, q.Reported)
			}
			if q.wants(proc) && (q.Heap == "" || q.Heap == profile.Heap) {
				list = append(list, model.ProcessProfile{Proc: proc, Ended: final || finals && q.At == AtLast && proc.Exit != nil, Profile: profile})
			}
		}
	}
	for _, departure := range dump.Departed {
		if departure.Final && finals {
			add(departure.Proc, departure.Profiles, true)
			ended[departure.Proc] = q.At == AtLast && len(departure.Profiles) > 0
		}
	}
	if !running {
		return list
	}
	for _, departure := range dump.Departed {
		// A process that has gone is given by its final profile, wherever that is.
		if !departure.Final && q.At != AtLast {
			add(departure.Proc, departure.Profiles, false)
		}
	}
	for i := range dump.Processes {
		if process := &dump.Processes[i]; !ended[process.Proc] {
			add(process.Proc, process.Profiles, false)
		}
	}
	return list
}

// AllProfiles returns what Profiles yields as one list.
func (q Query) AllProfiles() ([]model.ProcessProfile, error) {
	var all []model.ProcessProfile
	for profiles, err := range q.Profiles() {
		if err != nil {
			return nil, err
		}
		all = append(all, profiles.List...)
	}
	return all, nil
}

// Measure is one of the figures of a stack.
type Measure struct {
	Name string
	Kind Kind
	Of   func(*model.Sample) int64
}

// Measures lists them, the default first.
var Measures = []Measure{
	{"live_bytes", Bytes, (*model.Sample).LiveBytes},
	{"live_count", Count, (*model.Sample).LiveCount},
	{"total_bytes", Bytes, func(s *model.Sample) int64 { return s.AllocatedBytes }},
	{"total_count", Count, func(s *model.Sample) int64 { return s.AllocatedCount }},
	{"freed_bytes", Bytes, func(s *model.Sample) int64 { return s.FreedBytes }},
	{"freed_count", Count, func(s *model.Sample) int64 { return s.FreedCount }},
}

// ParseMeasure returns the measure with a name.
func ParseMeasure(name string) (Measure, error) {
	for _, measure := range Measures {
		if measure.Name == name {
			return measure, nil
		}
	}
	return Measure{}, fmt.Errorf("%q is no measure; use live_bytes, live_count, total_bytes, total_count, freed_bytes or freed_count", name)
}

// Location is an element of the "locations" column.
type Location struct {
	Module any `json:"module"`
	File   any `json:"file"`
	Line   any `json:"line"`
	// Address tells apart calls on one line. With a module it is a virtual address of that file.
	Address any `json:"address"`
}

// locations has an element for each of the stack's names.
func locations(stack *model.Stack) []Location {
	list := []Location{}
	if stack.Cut {
		list = append(list, Location{})
	}
	for _, frame := range stack.Frames {
		var location Location
		if frame.Address != 0 {
			location.Address = frame.Address
		}
		if frame.Module != nil {
			location.Module = Optional(frame.Module.Path)
		}
		if len(frame.Lines) == 0 {
			list = append(list, location)
		}
		for _, line := range frame.Lines {
			location.File, location.Line = Optional(line.File), nil
			if line.Number > 0 {
				location.Line = line.Number
			}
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

func stackRows(profiles Profiles) []stackRow {
	var rows []stackRow
	for i := range profiles.List {
		profile := &profiles.List[i]
		for j := range profile.Samples {
			row := stackRow{about: about{model.Known(int64(profiles.Dump)), profile.Proc}, Sample: &profile.Samples[j], profile: profile, heapPeak: profiles.HeapPeak}
			if profiles.older != nil {
				row.olderBytes, row.olderCount = model.Known(profiles.older[j].bytes), model.Known(profiles.older[j].count)
			}
			rows = append(rows, row)
		}
	}
	slices.SortStableFunc(rows, func(a, b stackRow) int {
		return cmp.Or(cmp.Compare(b.LiveBytes(), a.LiveBytes()), cmp.Compare(b.AllocatedBytes, a.AllocatedBytes))
	})
	return rows
}

func stacksTable(q Query) *Table {
	type row = stackRow
	fields := processFields(
		Of("heap", Text, func(r row) any { return r.profile.Heap }),
		Of("frames", Nested, func(r row) any { return r.Stack.Names() }),
		Extra("locations", Nested, func(r row) any { return locations(r.Stack) }),
		Of("thread", Text, func(r row) any { return Optional(r.Thread) }),
		Of("class", Text, func(r row) any { return Optional(r.Class) }),
	)
	measured := func(measures []Measure) {
		for _, measure := range measures {
			fields = append(fields, Of(measure.Name, measure.Kind, func(r row) any { return measure.Of(r.Sample) }))
		}
	}
	measured(Measures[:4])
	fields = append(fields,
		Of("sampled", Flag, func(r row) any { return r.profile.Interval > 0 }),
		Extra("interval", Bytes, func(r row) any { return r.profile.Interval }),
		Extra("lost", Count, func(r row) any { return r.profile.Lost }),
		Extra("reported", Count, func(r row) any { return Amount(r.Reported) }),
		Extra("reporters", Text, func(r row) any { return Optional(r.Reporters) }),
		Extra("heap_peak", Flag, func(r row) any { return r.heapPeak }),
		Of("ended", Flag, func(r row) any { return r.profile.Ended }),
	)
	measured(Measures[4:]) // last, so that a reader of CSV finds the others where they were
	fields = append(fields,
		Extra("older_freed_bytes", Bytes, func(r row) any { return Amount(r.olderBytes) }),
		Extra("older_freed_count", Count, func(r row) any { return Amount(r.olderCount) }),
		Extra("loader", Text, func(r row) any { return Optional(r.Loader) }),
		Extra("min_length", Count, func(r row) any { return Amount(r.MinLength) }),
		Extra("max_length", Count, func(r row) any { return Amount(r.MaxLength) }),
	)
	t := New("stacks", fields, func(yield func(row, error) bool) {
		for profiles, err := range q.Profiles() {
			if err != nil {
				yield(row{}, err)
				return
			}
			for _, r := range stackRows(profiles) {
				if !yield(r, nil) {
					return
				}
			}
		}
	})
	t.Hint = "no stack was recorded"
	return t
}
