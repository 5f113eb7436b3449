package table

import (
	"fmt"
	"slices"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

// raisesTotal reports whether a spike belongs on the footprint's timeline.
func raisesTotal(spike model.Spike) bool { return spike.Proc == 0 && !spike.Possible }

var witnesses = map[model.Evidence]string{
	model.SeenByPoll:    "polls",
	model.HighWaterMark: "the kernel's high-water mark",
	model.ExitAccount:   "the kernel's accounting at exit",
	model.CgroupPeak:    "the cgroup's peak",
	model.HeapPeak:      "the heap profiler's peak",
	model.PageFaults:    "the page faults",
	model.GapInPolls:    "what a gap between polls leaves open",
}

// DescribeSpike says who held how much, and how that is known. For one that is only possible it adds what would settle it.
func DescribeSpike(recording *model.Recording, spike model.Spike) string {
	who, size := "the footprint", spike.Bytes
	switch {
	case spike.Proc != 0:
		who = recording.Proc(spike.Proc).Label()
	case spike.Unnamed > spike.Bytes/2:
		who, size = "a process that ended before it was seen", spike.Unnamed
	}
	if !spike.Possible {
		return fmt.Sprintf("%s reached at least %s at %s, going by %s", who, units.Bytes(size), units.Time(spike.Time), witnesses[spike.Evidence])
	}
	fix := "record with a shorter --poll"
	proc := recording.Proc(spike.Proc)
	switch hasEnded := spike.Unnamed > 0 || spike.Proc == 0 || proc.Exit != nil && proc.Exit.Time-spike.Time < 2*recording.Info.PollInterval; {
	case spike.Evidence == model.GapInPolls:
		fix = "record with a core to spare"
	case len(recording.Info.Command) == 0 && spike.Evidence == model.PageFaults:
		fix = "use `memcensus run`, or record as root with --reset-peak"
	case hasEnded && len(recording.Info.Command) > 0 && !recording.Info.EveryProcess:
		fix = "record with --every-process"
	}
	return fmt.Sprintf("%s may have reached %s at %s, going by %s; %s", who, units.Bytes(size), units.Time(spike.Time), witnesses[spike.Evidence], fix)
}

// Culprit returns the spike of the process that made one of the whole footprint, or failing that the latter.
func Culprit(recording *model.Recording, total model.Spike) model.Spike {
	i := slices.IndexFunc(recording.Spikes, func(s model.Spike) bool {
		return s.Time == total.Time && s.Proc != 0 && s.Possible == total.Possible && s.Evidence == total.Evidence && s.Bytes > total.Bytes/2
	})
	if i < 0 {
		return total
	}
	return recording.Spikes[i]
}

// HighestPossible returns the most that the footprint may have been where no poll saw it.
func HighestPossible(recording *model.Recording) (highest model.Spike) {
	for _, spike := range recording.Spikes {
		if spike.Proc == 0 && spike.Possible && spike.Bytes > highest.Bytes {
			highest = spike
		}
	}
	return highest
}

// sayUnseenPeak comes first where the dump that is explained is well below the peak.
func (a *Answer) sayUnseenPeak() {
	if a.Spike == nil || a.At != AtPeak || a.Book != nil && a.Book.Census.Total > a.Spike.Bytes-a.Spike.Bytes/10 {
		return
	}
	a.Context = slices.Insert(a.Context, 0, "The peak fell between two polls: "+DescribeSpike(a.Recording, Culprit(a.Recording, *a.Spike))+".")
}

func spikesTable(q Query) *Table {
	type row struct {
		about
		model.Spike
	}
	var rows []row
	// A process's own high may come again as its part of a sum, some nanoseconds apart.
	listed := map[model.Spike]bool{}
	for _, spike := range q.Spikes {
		spike.Time = spike.Time.Round(time.Millisecond)
		if r := (row{about{q.dumpBefore(spike.Time), q.procIfAny(spike.Proc)}, spike}); q.wants(r.proc) && !listed[spike] {
			rows, listed[spike] = append(rows, r), true
		}
	}
	bytesIf := func(possible bool) func(row) any {
		return func(r row) any {
			if r.Possible != possible {
				return nil
			}
			return r.Bytes
		}
	}
	t := New("spikes", append(
		[]Field[row]{Of("time", Seconds, func(r row) any { return seconds(r.Time) })},
		processFields(
			Of("at_least", Bytes, bytesIf(false)),
			Of("possible", Bytes, bytesIf(true)),
			Of("evidence", Text, func(r row) any { return string(r.Evidence) }),
			Extra("unnamed", Bytes, func(r row) any { return r.Unnamed }),
		)...,
	), Records(rows))
	t.Hint = "nothing rose above the dumps around it"
	return t
}
