package table

import (
	"time"

	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/model"
)

func summaryTable(q explain.Query) *Table {
	type row = explain.Summary
	ofEnd := func(value func(*model.End) any) func(row) any {
		return func(row) any {
			if q.End == nil {
				return nil
			}
			return value(q.End)
		}
	}
	return New("summary", []Field[row]{
		Of("peak_footprint", Bytes, func(s row) any { return Amount(s.Peak) }),
		Of("peak_time", Seconds, func(s row) any { return CellIf(s.Peak.IsKnown(), seconds(s.PeakTime)) }),
		Of("lower_bound", Flag, func(s row) any { return s.LowerBound }),
		Of("estimated", Flag, func(s row) any { return s.Estimated }),
		Extra("margin", Bytes, func(s row) any { return s.Margin }),
		Of("duration", Seconds, func(s row) any { return seconds(s.Duration) }),
		Of("processes", Count, func(s row) any { return int64(s.Processes) }),
		Of("dumps", Count, func(row) any { return int64(len(q.Dumps)) }),
		Of("exit_code", ID, ofEnd(func(e *model.End) any { return Amount(e.ExitCode) })),
		Of("complete", Flag, func(row) any { return q.Complete() }),
		Of("target", Text, func(row) any { return Optional(explain.Subject(q.Info)) }),
		Of("started", Text, func(row) any {
			return CellIf(!q.Info.Start.IsZero(), q.Info.Start.UTC().Format(time.RFC3339))
		}),
		Of("host", Text, func(row) any { return Optional(q.Info.Host) }),
		Of("privileged", Flag, func(row) any { return q.Info.Privileged }),
		Of("anonymized", Flag, func(row) any { return q.Info.Anonymized }),
		Of("stand_in", Text, func(row) any { return Optional(q.Info.StandIn) }),
		Of("kept_from", Seconds, func(row) any { return seconds(q.Info.KeptFrom) }),
		Of("longest_gap", Seconds, ofEnd(func(e *model.End) any { return seconds(e.LongestGap) })),
		Of("skipped_ticks", Count, ofEnd(func(e *model.End) any { return int64(e.SkippedTicks) })),
		Of("recorder_cpu", Seconds, ofEnd(func(e *model.End) any { return seconds(e.RecorderCPU) })),
		Of("recorder_peak_rss", Bytes, ofEnd(func(e *model.End) any { return Amount(e.RecorderPeakRSS) })),
	}, Records([]row{explain.Summarize(q.Recording)}))
}

func dumpsTable(q explain.Query) *Table {
	return New("dumps", []Field[int]{
		Of("dump", ID, func(n int) any { return int64(n) }),
		Of("time", Seconds, func(n int) any { return seconds(q.Dumps[n].Time) }),
		Of("trigger", Text, func(n int) any { return string(q.Dumps[n].Trigger) }),
		Of("detail", Text, func(n int) any { return q.Dumps[n].Detail.String() }),
		Of("footprint", Bytes, func(n int) any { return Amount(explain.FootprintOf(&q.Dumps[n])) }),
		Extra("file_backed", Bytes, func(n int) any { return Amount(q.Dumps[n].FileBacked) }),
		Extra("exclusive", Bytes, func(n int) any { return Amount(q.Dumps[n].Exclusive) }),
		Of("processes", Count, func(n int) any { return int64(q.Dumps[n].Processes) }),
		Of("missing", Count, func(n int) any { return int64(q.Dumps[n].Missing) }),
		Of("settled", Flag, func(n int) any { return q.Dumps[n].Settled }),
		Extra("lower_bound", Flag, func(n int) any { return q.Dumps[n].LowerBound }),
		Extra("estimated", Flag, func(n int) any { return q.Dumps[n].Estimated }),
		Extra("margin", Bytes, func(n int) any { return q.Dumps[n].Margin }),
		Extra("partial", Flag, func(n int) any { return q.Dumps[n].Partial }),
		Extra("device", Bytes, func(n int) any { return Amount(q.Dumps[n].Device) }),
		Extra("live_heap", Bytes, func(n int) any { return Amount(q.Dumps[n].LiveHeap) }),
	}, Records(q.DumpsWhere(func(*model.Totals) bool { return true })))
}

func timelineTable(q explain.Query) *Table {
	return New("timeline", []Field[model.Poll]{
		Of("time", Seconds, func(p model.Poll) any { return seconds(p.Time) }),
		Of("footprint", Bytes, func(p model.Poll) any { return p.Footprint }),
	}, Records(explain.Timeline(q.Recording)))
}
