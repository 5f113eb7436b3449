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
	List     []model.ProcProfile
}

// Profiles yields the heap profiles of the picked dumps. With AtLast, every process
// that has ended gives its final ones.
func (q Query) Profiles() iter.Seq2[Profiles, error] {
	return func(yield func(Profiles, error) bool) {
		picked := q.pickStacks()
		// A recording may hold nothing but the final profiles of short processes.
		withFinals := !q.Reported.IsKnown() && (q.At == AtLast || q.At == AtAll || len(picked) == 0)
		numbers := slices.Clone(picked)
		for n := range q.Dumps {
			if _, isPicked := slices.BinarySearch(picked, n); withFinals && q.Dumps[n].HasFinals && !isPicked {
				numbers = append(numbers, n)
			}
		}
		// From the back, so that a final profile can displace a running one.
		if slices.Sort(numbers); q.At == AtLast {
			slices.Reverse(numbers)
		}
		ended := map[model.ProcID]bool{}
		for _, n := range numbers {
			dump, err := q.Load(n)
			if err != nil {
				yield(Profiles{}, err)
				return
			}
			_, isPicked := slices.BinarySearch(picked, n)
			if !yield(Profiles{n, dump.HeapPeak, q.profilesOf(dump, isPicked, withFinals, ended)}, nil) {
				return
			}
		}
	}
}

func (q Query) profilesOf(dump *model.Dump, running, finals bool, ended map[model.ProcID]bool) []model.ProcProfile {
	var list []model.ProcProfile
	add := func(id model.ProcID, profiles []model.Profile, final bool) {
		proc := q.Proc(id)
		for _, profile := range profiles {
			if q.Reported.IsKnown() {
				if !isChecked(profile) {
					continue
				}
				profile = onlyReported(profile, q.Reported)
			}
			if q.wants(proc) && (q.Heap == "" || q.Heap == profile.Heap) {
				list = append(list, model.ProcProfile{Proc: proc, Ended: final || finals && q.At == AtLast && proc.Exit != nil, Profile: profile})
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
func (q Query) AllProfiles() ([]model.ProcProfile, error) {
	var all []model.ProcProfile
	for profiles, err := range q.Profiles() {
		if err != nil {
			return nil, err
		}
		all = append(all, profiles.List...)
	}
	return all, nil
}

// Measure is one of the four figures of a stack.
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
}

// ParseMeasure returns the measure with a name.
func ParseMeasure(name string) (Measure, error) {
	for _, measure := range Measures {
		if measure.Name == name {
			return measure, nil
		}
	}
	return Measure{}, fmt.Errorf("%q is no measure; use live_bytes, live_count, total_bytes or total_count", name)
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
			if location.File, location.Line = Optional(line.File), nil; line.Number > 0 {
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
	profile  *model.ProcProfile
	heapPeak bool
}

func stackRows(profiles Profiles) []stackRow {
	var rows []stackRow
	for i := range profiles.List {
		profile := &profiles.List[i]
		for j := range profile.Samples {
			rows = append(rows, stackRow{about{model.Known(int64(profiles.Dump)), profile.Proc}, &profile.Samples[j], profile, profiles.HeapPeak})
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
	for _, measure := range Measures {
		fields = append(fields, Of(measure.Name, measure.Kind, func(r row) any { return measure.Of(r.Sample) }))
	}
	fields = append(fields,
		Of("sampled", Flag, func(r row) any { return r.profile.Interval > 0 }),
		Extra("interval", Bytes, func(r row) any { return r.profile.Interval }),
		Extra("lost", Count, func(r row) any { return r.profile.Lost }),
		Extra("reported", Count, func(r row) any { return Amount(r.Reported) }),
		Extra("reporters", Text, func(r row) any { return Optional(r.Reporters) }),
		Extra("heap_peak", Flag, func(r row) any { return r.heapPeak }),
		Of("ended", Flag, func(r row) any { return r.profile.Ended }),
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
