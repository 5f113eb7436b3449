package compat

import (
	"maps"
	"slices"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/model"
)

// requested02 is the content of testdata/0.2/requested.census: a heap dump leaves 300 MiB
// in a server, which dies during the next.
func requested02(sink model.Sink) error {
	err := sink.Begin(model.Info{
		Version: "0.2.0", Start: time.Unix(1_800_000_000, 0), Target: "pid 100", PageSize: 4 * kib,
	})
	if err != nil {
		return err
	}
	sink.Proc(model.ProcessInfo{ID: server, Image: model.Image{PID: 100}, Name: "node", Root: true})
	sink.Event(model.Event{
		Time: time.Second, Duration: 2 * time.Second, Proc: server, Kind: model.EventHeapDump,
		Name: "/srv/a.heapsnapshot", Private: true,
		Requested: true, Added: known(500 * mib), Kept: known(300 * mib),
	})
	sink.Event(model.Event{
		Time: 5 * time.Second, Proc: server, Kind: model.EventDied,
		Name: "the process died of SIGABRT during the heap dump",
	})
	sink.Poll(model.Poll{Time: 2 * time.Second, Footprint: 40 * mib})
	dump := &model.Dump{Time: 4 * time.Second, Trigger: model.Periodic, Settled: true,
		Processes: []model.ProcessSample{{
			Proc: server, Requested: 300 * mib, RequestedPath: "malloc/free",
			Counters: model.Counters{RSS: known(344 * mib), RSSAnon: known(340 * mib), PageTables: known(1 * mib)},
		}}}
	sink.Dump(dump, model.Totals{
		Time: dump.Time, Trigger: dump.Trigger, Settled: true, Processes: 1, Footprint: 41 * mib, Estimated: true,
	})
	return sink.End(&model.End{Time: 6 * time.Second})
}

// spikes02 is the content of testdata/0.2/spikes.census: between two slow dumps a server
// reaches 200 MiB, and a child that is never seen may have held more.
func spikes02(sink model.Sink) error {
	err := sink.Begin(model.Info{
		Version: "0.2.0", Start: time.Unix(1_800_000_000, 0), Target: "pid 100", PageSize: 4 * kib, HasSpikes: true,
	})
	if err != nil {
		return err
	}
	sink.Proc(model.ProcessInfo{ID: server, Image: model.Image{PID: 100}, Name: "server", Root: true})
	for _, at := range []time.Duration{time.Second, 3 * time.Second} {
		dump := &model.Dump{Time: at, Trigger: model.Periodic, Settled: true, Processes: []model.ProcessSample{{
			Proc: server, ReadAfter: -20 * time.Millisecond, AnsweredAfter: 300 * time.Millisecond,
			Counters: model.Counters{RSS: known(24 * mib), RSSAnon: known(20 * mib), CPUTime: known(int64(at / 2))},
		}}}
		sink.Dump(dump, model.Totals{
			Time: at, Trigger: dump.Trigger, Settled: true, Processes: 1, Footprint: 20 * mib, Estimated: true,
		})
	}
	sink.Event(model.Event{Time: 1500 * time.Millisecond, Duration: time.Second, Kind: model.EventGap})
	sink.Spike(model.Spike{Time: 2 * time.Second, Proc: server, Bytes: 200 * mib, Evidence: model.HighWaterMark})
	sink.Spike(model.Spike{Time: 2 * time.Second, Bytes: 200 * mib, Evidence: model.HighWaterMark})
	sink.Spike(model.Spike{
		Time: 2600 * time.Millisecond, Bytes: 260 * mib, Possible: true, Evidence: model.PageFaults, Unnamed: 240 * mib,
	})
	return sink.End(&model.End{Time: 4 * time.Second, LongestGap: time.Second})
}

// declarations02 is the content of testdata/0.2/declarations.census: a runtime that no release knows
// holds 100 MiB beside malloc's 80, a client names a node as Chromium would, and a viewer reports by kind.
func declarations02(sink model.Sink) error {
	err := sink.Begin(model.Info{
		Version: "0.2.0", Start: time.Unix(1_800_000_000, 0), Target: "pid 100", PageSize: 4 * kib,
	})
	if err != nil {
		return err
	}
	const viewer = server + 1
	sink.Proc(model.ProcessInfo{ID: server, Image: model.Image{PID: 100}, Name: "server", Root: true})
	sink.Proc(model.ProcessInfo{ID: viewer, Image: model.Image{PID: 101}, Name: "viewer", Parent: server})
	for i, event := range []model.Event{
		{Kind: model.EventGC, Name: "young and old", Meaning: model.FullCollection},
		{Kind: model.EventSpan, Name: "sweep", Meaning: model.RequestedCollection},
		{Kind: model.EventMark, Name: "no sweep: it is busy", Meaning: model.CollectionRefused, Reason: "it is busy"},
		{
			Kind: model.EventMark, Name: "no image: it has no room",
			Meaning: model.HeapDumpRefused, Reason: "it has no room",
		},
	} {
		event.Time, event.Proc = time.Duration(i+1)*100*time.Millisecond, server
		sink.Event(event)
	}
	stack := &model.Stack{Frames: []*model.Frame{
		{
			Kind: model.FrameManaged, Lines: []model.Line{{Function: "load-orders"}},
		}, {Kind: model.FrameGenerated, Address: 0x1000},
	}}
	dump := &model.Dump{
		Time: time.Second, Trigger: model.Explicit, Detail: model.Detailed, Settled: true,
		Heaps: model.Heaps{{
			Name: "lisp", Title: "Lisp", Objects: []string{"cells", "vectors"}, Segments: []string{"lisp-image"},
			Parts: []model.Part{
				{Path: "fasl", Role: model.RoleMetadata, Usage: model.UsageCode, Advice: "load less"},
			},
			Collected: true, JIT: true, StaleCounters: true, Reserves: true,
			Usage: model.UsageManaged, Colour: 6, RowDepth: 2,
			LibraryFrames: "cons$", RuntimeFrames: "lisp_", ClosureFrames: "lambda", ProfileAdvice: "call (room t)",
		}},
		Processes: []model.ProcessSample{
			processWith(server, map[string]int64{
				"lisp": 100 * mib, "malloc": 80 * mib,
			}), processWith(viewer, map[string]int64{"malloc": 10 * mib}),
		},
	}
	dump.Processes[0].Report = model.Report{
		Heaps:    model.Heaps{{Name: "cache", Parent: "malloc"}},
		Problems: []model.Problem{{Source: "lisp", Text: "it is not watching", Informational: true, Paused: true}},
		Nodes: []model.Node{
			model.NewNode("lisp/cells", known(90*mib)), model.NewNode("lisp/fasl", known(4*mib)),
			model.NewNode("malloc/partitions/a", known(4*kib)),
		},
		Profiles: []model.Profile{
			{Heap: "lisp", Samples: []model.Sample{{Stack: stack, AllocatedBytes: 90 * mib, AllocatedCount: 90}}},
		},
	}
	dump.Processes[1].Report = model.Report{
		Dialect: model.DialectKinds, Nodes: []model.Node{
			{ID: 1, Path: "explicit/pages", Kind: model.KindHeap, Size: known(6 * mib)},
		},
		Usage: []model.UsagePart{
			{
				Category: model.UsageNative, Bytes: 9 * mib, Platform: "Kiosk", Method: "its own",
			}, {Category: model.UsageOthers, Bytes: mib, Platform: "Kiosk", Method: "its own"},
		},
	}
	first := &model.Dump{
		Trigger: model.Periodic, Settled: true, Processes: []model.ProcessSample{
			processWith(server, map[string]int64{"malloc": mib}),
		},
	}
	sink.Dump(first, footprint.Summarize(first))
	sink.Dump(dump, footprint.Summarize(dump))
	return sink.End(&model.End{Time: 2 * time.Second})
}

// processWith returns a process with one private mapping of each category.
func processWith(id model.ProcessID, categories map[string]int64) model.ProcessSample {
	process := model.ProcessSample{Proc: id}
	var total int64
	for _, category := range slices.Sorted(maps.Keys(categories)) {
		bytes := categories[category]
		process.Maps = append(process.Maps, model.Mapping{
			Start: uint64(mib + total), Size: uint64(bytes), Perms: model.PermRead | model.PermWrite,
			Category: category,
			RSS:      bytes, PSS: bytes, Anonymous: bytes, PrivateDirty: bytes,
		})
		total += bytes
	}
	process.RSS, process.RSSAnon, process.PSSAnon, process.Anonymous = known(total),
		known(total), known(total), known(total)
	return process
}

// native02 is the content of testdata/0.2/native.census: an interpreter in a sandbox has mapped 100 MiB beside
// jemalloc's 40, and made 8 MiB of shared memory.
func native02(sink model.Sink) error {
	err := sink.Begin(model.Info{
		Version: "0.2.0", Start: time.Unix(1_800_000_000, 0), Target: "pid 100", PageSize: 4 * kib,
		Privileged: true, Confined: true, Profiled: true,
	})
	if err != nil {
		return err
	}
	sink.Proc(model.ProcessInfo{ID: server, Image: model.Image{PID: 100}, Name: "lisp", Root: true})
	library := &model.Module{Path: "/usr/lib/liblisp.so", BuildID: "11ab", Distribution: "debian", DebugPackage: "liblisp-dbgsym"}
	stack := &model.Stack{Frames: []*model.Frame{{Module: library, Address: 0x1234, Lines: []model.Line{{Function: "add_page"}}}}}
	pool := model.FileID{Device: 1, Inode: 77}
	process := model.ProcessSample{
		Proc:     server,
		Counters: model.Counters{RSS: known(138 * mib), Anonymous: known(130 * mib), PSSAnon: known(130 * mib), PSSShmem: known(8 * mib), SwapPSS: known(10 * mib), Swap: known(10 * mib)},
		Holdings: []model.Holding{{Object: 1, PSS: 8 * mib, RSS: 8 * mib}},
		Maps: []model.Mapping{{
			Start: 0x10000000, Size: 1024 * mib, Perms: model.PermRead | model.PermWrite, Category: model.CategoryMalloc,
			RSS: 130 * mib, PSS: 130 * mib, Anonymous: 130 * mib, PrivateDirty: 130 * mib, Swap: 10 * mib,
		}},
		Report: model.Report{
			Nodes:       []model.Node{model.NewNode(model.MallocLive, known(30*mib)), model.NewNode(model.MallocFree, known(10*mib))},
			SizeClasses: []model.SizeClass{{Allocator: "jemalloc", Size: kib, Count: 30 * 1024, Bytes: 30 * mib, Free: 10 * mib}},
			Owners: []model.Owner{
				{Module: "liblisp", Function: "add_page", Category: model.CategoryMalloc, Bytes: 100 * mib, Swapped: 10 * mib, MapsForHeap: true},
				{Module: "liblisp", Function: "make_pool", Object: pool},
			},
			Profiles: []model.Profile{{Heap: model.MmapHeap, Samples: []model.Sample{
				{Stack: stack, AllocatedBytes: 900 * mib, AllocatedCount: 9, Resident: known(100 * mib)},
			}}},
		},
	}
	dump := &model.Dump{
		Time: time.Second, Trigger: model.Explicit, Detail: model.Detailed, Settled: true, Margin: 12 * mib,
		Heaps:     model.Heaps{{Name: "lisp", TrimAdvice: "(room :trim t) does one"}},
		Objects:   []model.Object{{ID: 1, File: pool, Kind: model.AnonymousShared, Name: "anonymous", Size: known(8 * mib), Counted: true}},
		Processes: []model.ProcessSample{process},
	}
	sink.Dump(dump, model.Totals{
		Time: dump.Time, Trigger: dump.Trigger, Detail: dump.Detail, Settled: true, Processes: 1, Footprint: 148 * mib,
		Margin: dump.Margin, Estimated: true, HasMaps: true, HasNodes: true, LiveHeap: known(100 * mib),
	})
	sink.Spike(model.Spike{Time: 2 * time.Second, Bytes: 170 * mib, Possible: true, Evidence: model.CounterError})
	return sink.End(&model.End{Time: 3 * time.Second})
}

// types02 is the content of testdata/0.2/types.census: an interpreter holds 30 MiB in objects of one type.
func types02(sink model.Sink) error {
	err := sink.Begin(model.Info{Version: "0.2.0", Start: time.Unix(1_800_000_000, 0), Target: "pid 100", PageSize: 4 * kib})
	if err != nil {
		return err
	}
	sink.Proc(model.ProcessInfo{ID: server, Image: model.Image{PID: 100}, Name: "lisp", Root: true})
	dump := &model.Dump{
		Time: time.Second, Trigger: model.Explicit, Detail: model.Light, Settled: true,
		Heaps: model.Heaps{{Name: "lisp", Objects: []string{"heap"}, SpillsToMalloc: true}},
		Processes: []model.ProcessSample{{
			Proc: server, Counters: model.Counters{RSS: known(44 * mib), PSSAnon: known(40 * mib), PSSShmem: known(0), SwapPSS: known(0)},
			Report: model.Report{Nodes: []model.Node{model.NewNode("lisp/heap/cons", known(30*mib))}},
		}},
	}
	sink.Dump(dump, model.Totals{
		Time: dump.Time, Trigger: dump.Trigger, Detail: dump.Detail, Settled: true, Processes: 1, Footprint: 40 * mib, HasNodes: true,
	})
	sink.Poll(model.Poll{Time: 1500 * time.Millisecond, Footprint: 40 * mib})
	return sink.End(&model.End{Time: 2 * time.Second})
}
