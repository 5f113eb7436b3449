// Package dayfile makes up a day's recording of a busy host, for benchmarks: 100
// processes, a detailed dump every 15 s, 200 nodes each, of which a tenth change
// from one dump to the next. Three of the processes leak.
package dayfile

import (
	"errors"
	"math/rand/v2"
	"os"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/format/census"
	"github.com/memcensus/memcensus/internal/model"
)

// The shape of the recording.
const (
	Day       = 24 * time.Hour
	Interval  = 15 * time.Second
	Processes = 100
	Nodes     = 200

	kib, mib, gib = 1 << 10, 1 << 20, 1 << 30
	pollInterval  = time.Second
	cgroupLimit   = 16 * gib
)

// Leak is growth that was planted in one process.
type Leak struct {
	PID int
	// Node is the node that grows. If it is empty, no node explains the growth.
	Node   string
	PerDay int64
}

// Leaks lists all that a reader should find.
var Leaks = []Leak{
	{PID: 1007, Node: "sessions/pool-3/part-4", PerDay: 600 * mib},
	{PID: 1042, Node: "cache/pool-0/part-7", PerDay: 48 * mib},
	{PID: 1090, PerDay: 200 * mib},
}

// Write makes a recording of the given length, usually Day. One seed always gives
// the same figures, and two seeds give files that are worth comparing. A whole day
// takes most of a minute to write, so tests should ask for less.
func Write(path string, length time.Duration, seed uint64) (err error) {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	return record(census.NewWriter(file), length, rand.New(rand.NewPCG(seed, 0)))
}

func record(sink model.Sink, length time.Duration, random *rand.Rand) error {
	err := sink.Begin(model.Info{
		Version: "dayfile", Start: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), Target: "--cgroup /shop.slice",
		Host: "example", Privileged: true, PageSize: pageSize, PollInterval: pollInterval, DumpInterval: Interval,
	})
	if err != nil {
		return err
	}
	var processes []*process
	for i := range Processes {
		processes = append(processes, newProcess(i, random))
		sink.Proc(processes[i].proc)
	}
	for now := time.Duration(0); now < length; now += Interval {
		dump := &model.Dump{Time: now, Trigger: model.Periodic, Detail: model.Detailed, Settled: true}
		for _, p := range processes {
			dump.Processes = append(dump.Processes, p.advance(now, random))
		}
		totals := footprint.Summarize(dump)
		dump.Cgroup = &model.Cgroup{
			Path: "/shop.slice", Version: 2, Limit: model.Known(cgroupLimit), OOMKills: model.Known(0),
			Usage: model.Known(totals.Footprint + gib), Cache: model.Known(gib), Anon: model.Known(totals.Footprint),
		}
		sink.Dump(dump, totals)
		// A long recording keeps the highest poll of each interval.
		sink.Poll(model.Poll{Time: now + Interval/3, Footprint: totals.Footprint - random.Int64N(4*mib)})
		if now%(6*time.Hour) == 3*time.Hour {
			sink.Event(model.Event{Time: now, Kind: model.EventMark, Name: "batch at " + now.String()})
		}
		if err := sink.Flush(); err != nil {
			return err
		}
	}
	return sink.End(&model.End{Time: length, LongestGap: pollInterval})
}
