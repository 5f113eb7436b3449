package table

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/memcensus/memcensus/internal/model"
)

// Summary is the one row that describes a whole recording.
type Summary struct {
	Peak     model.Amount
	PeakTime time.Duration
	// LowerBound is true if some memory was Unread, or if the peak is a Spike that no poll or dump came near.
	LowerBound, Unread bool
	Spike              *model.Spike
	Estimated          bool
	Duration           time.Duration
	Processes          int
}

// footprintOf is unknown for a dump in which no process has the kernel's figures.
func footprintOf(totals *model.Totals) model.Amount {
	if totals.Footprint == 0 && totals.Processes > 0 {
		return model.Amount{}
	}
	return model.Known(totals.Footprint)
}

// Timeline returns the footprint at every poll, dump and spike, in time order.
func Timeline(recording *model.Recording) []model.Poll {
	points := slices.Clone(recording.Polls)
	for n := range recording.Dumps {
		if totals := &recording.Dumps[n]; !totals.Partial && footprintOf(totals).IsKnown() {
			points = append(points, model.Poll{Time: totals.Time, Footprint: totals.Footprint})
		}
	}
	byTime := func(a, b model.Poll) int { return cmp.Compare(a.Time, b.Time) }
	slices.SortStableFunc(points, byTime)
	measured, width := points, recording.Info.PollInterval/2
	for _, spike := range recording.Spikes {
		if !raisesTotal(spike) {
			continue
		}
		points = append(points, model.Poll{Time: spike.Time, Footprint: spike.Bytes})
		// Polls that show no change are not stored, so the line has to be brought back.
		next, _ := slices.BinarySearchFunc(measured, model.Poll{Time: spike.Time}, byTime)
		if next > 0 && width > 0 && spike.Time-measured[next-1].Time > width {
			points = append(points, model.Poll{Time: spike.Time - width, Footprint: measured[next-1].Footprint})
		}
		if next > 0 && width > 0 && next < len(measured) && measured[next].Time-spike.Time > width {
			points = append(points, model.Poll{Time: spike.Time + width, Footprint: measured[next-1].Footprint})
		}
	}
	slices.SortStableFunc(points, byTime)
	return points
}

// Summarize finds a recording's peak and length.
func Summarize(recording *model.Recording) Summary {
	summary := Summary{Processes: countProcesses(recording)}
	for _, point := range Timeline(recording) {
		summary.Duration = point.Time
		if point.Footprint > summary.Peak.OrZero() {
			summary.Peak, summary.PeakTime = model.Known(point.Footprint), point.Time
		}
	}
	if recording.End != nil {
		summary.Duration = max(summary.Duration, recording.End.Time)
	}

	// The peak is a measurement if a dump that is one comes within a percent of it.
	peak := summary.Peak.OrZero()
	summary.Estimated = summary.Peak.IsKnown()
	var largest int64
	for _, totals := range recording.Dumps {
		if totals.Footprint >= peak-peak/100 && totals.Settled && !totals.Estimated {
			summary.Estimated = false
		}
		if totals.Footprint > largest {
			largest, summary.Unread = totals.Footprint, totals.LowerBound
		}
	}
	for _, poll := range recording.Polls {
		largest = max(largest, poll.Footprint)
	}
	for i, spike := range recording.Spikes {
		if raisesTotal(spike) && spike.Bytes == peak && largest < peak-peak/100 {
			summary.Spike = &recording.Spikes[i]
		}
	}
	summary.LowerBound = summary.Unread || summary.Spike != nil
	return summary
}

// countProcesses counts a process once, however often it called exec.
func countProcesses(recording *model.Recording) int {
	type identity struct {
		pid        int
		startTicks uint64
	}
	seen := map[identity]bool{}
	for _, proc := range recording.Procs {
		seen[identity{proc.PID, proc.StartTicks}] = true
	}
	return len(seen)
}

// Subject returns the command or the target that was recorded.
func Subject(info model.Info) string { return cmp.Or(strings.Join(info.Command, " "), info.Target) }

func summaryTable(q Query) *Table {
	ofEnd := func(value func(*model.End) any) func(Summary) any {
		return func(Summary) any {
			if q.End == nil {
				return nil
			}
			return value(q.End)
		}
	}
	return New("summary", []Field[Summary]{
		Of("peak_footprint", Bytes, func(s Summary) any { return Amount(s.Peak) }),
		Of("peak_time", Seconds, func(s Summary) any {
			if !s.Peak.IsKnown() {
				return nil
			}
			return seconds(s.PeakTime)
		}),
		Of("lower_bound", Flag, func(s Summary) any { return s.LowerBound }),
		Of("estimated", Flag, func(s Summary) any { return s.Estimated }),
		Of("duration", Seconds, func(s Summary) any { return seconds(s.Duration) }),
		Of("processes", Count, func(s Summary) any { return int64(s.Processes) }),
		Of("dumps", Count, func(Summary) any { return int64(len(q.Dumps)) }),
		Of("exit_code", ID, ofEnd(func(e *model.End) any { return Amount(e.ExitCode) })),
		Of("complete", Flag, func(Summary) any { return q.Complete() }),
		Of("target", Text, func(Summary) any { return Optional(Subject(q.Info)) }),
		Of("started", Text, func(Summary) any {
			if q.Info.Start.IsZero() {
				return nil
			}
			return q.Info.Start.UTC().Format(time.RFC3339)
		}),
		Of("host", Text, func(Summary) any { return Optional(q.Info.Host) }),
		Of("privileged", Flag, func(Summary) any { return q.Info.Privileged }),
		Of("anonymized", Flag, func(Summary) any { return q.Info.Anonymized }),
		Of("stand_in", Text, func(Summary) any { return Optional(q.Info.StandIn) }),
		Of("kept_from", Seconds, func(Summary) any { return seconds(q.Info.KeptFrom) }),
		Of("longest_gap", Seconds, ofEnd(func(e *model.End) any { return seconds(e.LongestGap) })),
		Of("skipped_ticks", Count, ofEnd(func(e *model.End) any { return int64(e.SkippedTicks) })),
		Of("recorder_cpu", Seconds, ofEnd(func(e *model.End) any { return seconds(e.RecorderCPU) })),
		Of("recorder_peak_rss", Bytes, ofEnd(func(e *model.End) any { return Amount(e.RecorderPeakRSS) })),
	}, Records([]Summary{Summarize(q.Recording)}))
}

func dumpsTable(q Query) *Table {
	numbers := make([]int, len(q.Dumps))
	for n := range numbers {
		numbers[n] = n
	}
	return New("dumps", []Field[int]{
		Of("dump", ID, func(n int) any { return int64(n) }),
		Of("time", Seconds, func(n int) any { return seconds(q.Dumps[n].Time) }),
		Of("trigger", Text, func(n int) any { return string(q.Dumps[n].Trigger) }),
		Of("detail", Text, func(n int) any { return q.Dumps[n].Detail.String() }),
		Of("footprint", Bytes, func(n int) any { return Amount(footprintOf(&q.Dumps[n])) }),
		Extra("file_backed", Bytes, func(n int) any { return Amount(q.Dumps[n].FileBacked) }),
		Extra("exclusive", Bytes, func(n int) any { return Amount(q.Dumps[n].Exclusive) }),
		Of("processes", Count, func(n int) any { return int64(q.Dumps[n].Processes) }),
		Of("missing", Count, func(n int) any { return int64(q.Dumps[n].Missing) }),
		Of("settled", Flag, func(n int) any { return q.Dumps[n].Settled }),
		Extra("lower_bound", Flag, func(n int) any { return q.Dumps[n].LowerBound }),
		Extra("estimated", Flag, func(n int) any { return q.Dumps[n].Estimated }),
		Extra("partial", Flag, func(n int) any { return q.Dumps[n].Partial }),
		Extra("device", Bytes, func(n int) any { return Amount(q.Dumps[n].Device) }),
		Extra("live_heap", Bytes, func(n int) any { return Amount(q.Dumps[n].LiveHeap) }),
	}, Records(numbers))
}

func timelineTable(q Query) *Table {
	return New("timeline", []Field[model.Poll]{
		Of("time", Seconds, func(p model.Poll) any { return seconds(p.Time) }),
		Of("footprint", Bytes, func(p model.Poll) any { return p.Footprint }),
	}, Records(Timeline(q.Recording)))
}
