package compat

import (
	"time"

	"github.com/memcensus/memcensus/internal/model"
)

// requested02 is the content of testdata/0.2/requested.census: a heap dump leaves 300 MiB
// in a server, which dies during the next.
func requested02(sink model.Sink) error {
	err := sink.Begin(model.Info{Version: "0.2.0", Start: time.Unix(1_800_000_000, 0), Target: "pid 100", PageSize: 4 * kib})
	if err != nil {
		return err
	}
	sink.Proc(model.ProcessInfo{ID: server, Image: model.Image{PID: 100}, Name: "node", Root: true})
	sink.Event(model.Event{
		Time: time.Second, Duration: 2 * time.Second, Proc: server, Kind: model.EventHeapDump, Name: "/srv/a.heapsnapshot", Private: true,
		Requested: true, Added: known(500 * mib), Kept: known(300 * mib),
	})
	sink.Event(model.Event{Time: 5 * time.Second, Proc: server, Kind: model.EventDied, Name: "the process died of SIGABRT during the heap dump"})
	sink.Poll(model.Poll{Time: 2 * time.Second, Footprint: 40 * mib})
	dump := &model.Dump{Time: 4 * time.Second, Trigger: model.Periodic, Settled: true, Processes: []model.ProcessSample{{
		Proc: server, Requested: 300 * mib, RequestedPath: "malloc/free",
		Counters: model.Counters{RSS: known(344 * mib), RSSAnon: known(340 * mib), PageTables: known(1 * mib)},
	}}}
	sink.Dump(dump, model.Totals{Time: dump.Time, Trigger: dump.Trigger, Settled: true, Processes: 1, Footprint: 41 * mib, Estimated: true})
	return sink.End(&model.End{Time: 6 * time.Second})
}

// spikes02 is the content of testdata/0.2/spikes.census: between two slow dumps a server
// reaches 200 MiB, and a child that is never seen may have held more.
func spikes02(sink model.Sink) error {
	err := sink.Begin(model.Info{Version: "0.2.0", Start: time.Unix(1_800_000_000, 0), Target: "pid 100", PageSize: 4 * kib, HasSpikes: true})
	if err != nil {
		return err
	}
	sink.Proc(model.ProcessInfo{ID: server, Image: model.Image{PID: 100}, Name: "server", Root: true})
	for _, at := range []time.Duration{time.Second, 3 * time.Second} {
		dump := &model.Dump{Time: at, Trigger: model.Periodic, Settled: true, Processes: []model.ProcessSample{{
			Proc: server, ReadAfter: -20 * time.Millisecond, AnsweredAfter: 300 * time.Millisecond,
			Counters: model.Counters{RSS: known(24 * mib), RSSAnon: known(20 * mib), CPUTime: known(int64(at / 2))},
		}}}
		sink.Dump(dump, model.Totals{Time: at, Trigger: dump.Trigger, Settled: true, Processes: 1, Footprint: 20 * mib, Estimated: true})
	}
	sink.Event(model.Event{Time: 1500 * time.Millisecond, Duration: time.Second, Kind: model.EventGap})
	sink.Spike(model.Spike{Time: 2 * time.Second, Proc: server, Bytes: 200 * mib, Evidence: model.HighWaterMark})
	sink.Spike(model.Spike{Time: 2 * time.Second, Bytes: 200 * mib, Evidence: model.HighWaterMark})
	sink.Spike(model.Spike{Time: 2600 * time.Millisecond, Bytes: 260 * mib, Possible: true, Evidence: model.PageFaults, Unnamed: 240 * mib})
	return sink.End(&model.End{Time: 4 * time.Second, LongestGap: time.Second})
}
