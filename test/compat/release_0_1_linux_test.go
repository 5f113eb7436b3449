package compat

import (
	"time"

	"github.com/memcensus/memcensus/internal/model"
)

const (
	kib = 1 << 10
	mib = 1 << 20
)

var known = model.Known

// The procs of everyRecord01.
const (
	server model.ProcessID = iota + 1
	launcher
	worker
	borrower
	observer
	unreadable
)

// everyRecord01 is the content of testdata/0.1/every-record.census, and so its values
// never change. Neighbouring columns differ, so that a swap of two shows. The totals
// follow from the rules in docs/counting.md, and are not the product's own arithmetic.
func everyRecord01(sink model.Sink) error {
	err := sink.Begin(model.Info{
		Version: "0.1.0", Start: time.Unix(1_790_000_000, 0), Command: []string{"shop", "--port", "80"}, Target: "pid 100",
		Host: "web-1", Kernel: "6.1.0", Privileged: true, PageSize: 4 * kib, PollInterval: 20 * time.Millisecond,
		DumpInterval: time.Second, EveryProcess: true, Anonymized: true, StandIn: "the private dirty memory",
		KeptFrom: time.Millisecond, Labels: []string{"region=eu", "version=1.3"},
	})
	if err != nil {
		return err
	}
	for _, proc := range procs01() {
		sink.Proc(proc)
	}
	for _, event := range events01() {
		sink.Event(event)
	}
	sink.Poll(model.Poll{Time: 500 * time.Millisecond, Footprint: 30 * mib})
	sink.Poll(model.Poll{Time: 2500 * time.Millisecond, Footprint: 110 * mib})
	for _, d := range dumps01() {
		d.totals.Time, d.totals.Trigger, d.totals.Detail = d.Time, d.Trigger, d.Detail
		d.totals.Settled, d.totals.Partial, d.totals.Processes = d.Settled, d.Partial, len(d.Processes)
		sink.Dump(&d.Dump, d.totals)
		if err := sink.Flush(); err != nil {
			return err
		}
	}
	return sink.End(&model.End{
		Time: 6500 * time.Millisecond, ExitCode: known(3), LargestRSS: known(90 * mib), LongestGap: 45 * time.Millisecond,
		SkippedTicks: 2, RecorderCPU: 70 * time.Millisecond, RecorderPeakRSS: known(19 * mib),
	})
}

func procs01() []model.ProcessInfo {
	const ms = time.Millisecond
	return []model.ProcessInfo{
		{
			ID: server, Image: model.Image{PID: 100, StartStack: 0x7ffd00001000}, PPID: 99, StartTicks: 5000, Name: "shop",
			Args: []string{"shop", "--port", "80"}, Type: "server", Labels: []string{"Checkout", "Basket"}, Root: true,
		},
		{
			ID: launcher, Image: model.Image{PID: 101, StartStack: 0x7ffd00001000, Forked: true}, PPID: 100, Parent: server,
			StartTicks: 5120, Name: "shop", Start: 1200 * ms, Inherited: known(8 * mib), Exit: &model.Exit{Time: 1300 * ms, Exec: true},
		},
		{
			ID: worker, Image: model.Image{PID: 101, StartStack: 0x7ffd00002000}, PPID: 100, Parent: server, StartTicks: 5120,
			Name: "resize", Args: []string{"resize", "caf\xe9"}, Type: "worker", Start: 1300 * ms,
			Exit: &model.Exit{Time: 2800 * ms, Signal: 9, Footprint: known(32 * mib), PeakRSS: known(41 * mib)},
		},
		{ID: borrower, Image: model.Image{PID: 102}, PPID: 100, Parent: server, Name: "spawn", Start: 1900 * ms, Exit: &model.Exit{Time: 2100 * ms, Code: known(1)}},
		{ID: observer, Image: model.Image{PID: 103}, PPID: 100, Parent: server, Name: "tracing", Start: 1400 * ms},
		{ID: unreadable, Image: model.Image{PID: 104}, PPID: 100, Parent: server, Name: "sudo", Start: 1500 * ms},
	}
}

func events01() []model.Event {
	const ms = time.Millisecond
	return []model.Event{
		{Time: 1200 * ms, Proc: launcher, Kind: "start", Name: "shop"},
		{Time: 1300 * ms, Proc: worker, Kind: "exec", Name: "resize"},
		{Time: 1600 * ms, Proc: server, Kind: "mark", Name: "warm", Private: true},
		{Time: 1700 * ms, Duration: 250 * ms, Proc: server, Kind: "span", Name: "import"},
		{Time: 1800 * ms, Duration: 3 * ms, Proc: server, Kind: "gc", Name: "young"},
		{Time: 1850 * ms, Kind: "track", Name: "start"},
		{Time: 2200 * ms, Duration: 100 * ms, Proc: server, Kind: "heap-dump", Name: "shop.hprof"},
		{Time: 2700 * ms, Proc: worker, Kind: "crash", Name: "Basket"},
		{Time: 2790 * ms, Proc: worker, Kind: "oom-kill"},
		{Time: 2800 * ms, Proc: worker, Kind: "exit", Name: "SIGKILL"},
	}
}

type totalledDump struct {
	model.Dump
	totals model.Totals
}

func dumps01() []totalledDump {
	cheap := func(anonymous int64) []model.ProcessSample {
		return []model.ProcessSample{{Proc: server, Counters: model.Counters{
			RSS: known(anonymous + 4*mib), RSSAnon: known(anonymous), PageTables: known(1 * mib), BorneByOthers: known(3 * mib),
		}}}
	}
	leftBehind := func(freed int64) []model.Profile {
		stack := &model.Stack{Frames: []*model.Frame{{Lines: []model.Line{{Function: "decode"}}}}}
		return []model.Profile{{Heap: "malloc", Samples: []model.Sample{{Stack: stack, AllocatedBytes: 30 * mib, AllocatedCount: 30, FreedBytes: freed * mib, FreedCount: freed}}}}
	}
	library := model.Mapping{Start: 0x400000, Size: 8 * mib, Perms: model.PermRead | model.PermExec, Path: "/usr/bin/shop", BuildID: "c0ffee", Category: "code"}
	withLibrary := cheap(52 * mib)
	withLibrary[0].Maps = []model.Mapping{library}
	return []totalledDump{
		{model.Dump{Time: 1 * time.Second, Trigger: "periodic", Settled: true, Processes: cheap(42 * mib)}, model.Totals{Footprint: 40 * mib, Estimated: true}},
		// The server has 60 anonymous, 2 swapped, 1 of page tables and 6 + 4 of the segment; the
		// worker 20, 1 and 2 + 4; and 5 stand in for the process that could not be read.
		{detailed01(), model.Totals{
			Footprint: (73 + 27 + 5) * mib, FileBacked: known(3 * mib), Device: known(48 * mib), Exclusive: known(72 * mib), Estimated: true, Missing: 3,
			HasMaps: true, HasNodes: true, LiveHeap: known(36 * mib), HasChecked: true, HasWebPage: true,
		}},
		{model.Dump{
			Time: 3 * time.Second, Trigger: "peak", Detail: model.Light, HeapPeak: true, Processes: cheap(62 * mib),
			Departed: []model.Departure{{Proc: worker, Profiles: leftBehind(2)}},
		}, model.Totals{Footprint: 60 * mib, Estimated: true, LiveHeap: known(28 * mib)}},
		{model.Dump{Time: 4 * time.Second, Trigger: "explicit", Partial: true, ModulesOnly: true, Processes: withLibrary}, model.Totals{Footprint: 50 * mib, Estimated: true, HasMaps: true}},
		{model.Dump{
			Time: 5 * time.Second, Trigger: "periodic", Settled: true,
			Processes: append(cheap(47*mib), model.ProcessSample{Proc: unreadable, Missing: "permission denied"}),
		}, model.Totals{Footprint: 45 * mib, Estimated: true, LowerBound: true, Missing: 1}},
		// The writer has let go of the worker's tables by now, so this dump starts a second segment.
		{model.Dump{
			Time: 6 * time.Second, Trigger: "exit", Settled: true, Processes: cheap(22 * mib),
			Departed: []model.Departure{{Proc: worker, Final: true, Profiles: leftBehind(10), Problems: []model.Problem{{Source: "malloc", Text: "it was killed", Informational: true}}}},
		}, model.Totals{Footprint: 20 * mib, Estimated: true, HasFinals: true}},
	}
}

var segment01 = model.FileID{Device: 1, Inode: 2048}

func detailed01() model.Dump {
	return model.Dump{
		Time: 2 * time.Second, Trigger: "explicit", Detail: model.Detailed, Settled: true, Exclusive: known(70 * mib), ExclusiveIsFloor: true,
		Cgroup: &model.Cgroup{
			Path: "/system.slice/shop.service", Version: 2, Usage: known(130 * mib), Limit: known(256 * mib), OOMKills: known(1),
			Anon: known(85 * mib), Shmem: known(16 * mib), Cache: known(25 * mib), Kernel: known(4 * mib),
		},
		Objects: []model.Object{
			{ID: 1, File: segment01, Kind: "memfd", Name: "photos", Path: "/memfd:photos (deleted)", Size: known(16 * mib), Counted: true, UsedOutside: true},
			{ID: 2, File: model.FileID{Device: 1, Inode: 2049}, Kind: "memfd", Name: "ring", Size: known(1 * mib), Observer: true},
			{ID: 3, File: model.FileID{Device: 26, Inode: 7}, Kind: "tmpfs", Name: "upload", Path: "/dev/shm/upload", UsedOutside: true},
		},
		Processes: []model.ProcessSample{
			server01(),
			{
				Proc: worker, Holdings: []model.Holding{{Object: 1, PSS: 2 * mib, RSS: 4 * mib}},
				Counters: model.Counters{RSS: known(24 * mib), PSS: known(22 * mib), PSSAnon: known(20 * mib), PSSShmem: known(2 * mib), PageTables: known(1 * mib)},
			},
			{Proc: borrower, Borrows: server},
			{Proc: observer, Observer: true, Counters: model.Counters{RSS: known(7 * mib), PSSAnon: known(7 * mib)}},
			{Proc: unreadable, Missing: "permission denied", Counters: model.Counters{StandIn: known(5 * mib)}},
			{Proc: launcher, Missing: "it called exec", Gone: true},
		},
		WebPage: model.WebPage{
			Contexts: []model.Context{
				{Scope: "Window", URL: "https://shop.example/basket", Origin: "https://shop.example"},
				{Parent: 1, Scope: "Window", URL: "https://shop.example/pay", Origin: "https://shop.example", Contained: true, ContainerID: "pay", ContainerSrc: "/pay"},
			},
			Entries: []model.WebPageEntry{
				{Proc: server, Bytes: known(9 * mib), Type: "JavaScript", Contexts: []int{1, 2}, Method: "api"},
				{Type: "DOM", Contexts: []int{2}, Method: "snapshot", Missing: "the frame did not answer"},
			},
		},
	}
}

func server01() model.ProcessSample {
	return model.ProcessSample{
		Proc: server,
		Counters: model.Counters{
			RSS: known(76 * mib), RSSAnon: known(62 * mib), RSSFile: known(6 * mib), RSSShmem: known(8 * mib), Swap: known(4 * mib),
			PageTables: known(1 * mib), Hugetlb: known(0), PeakRSS: known(80 * mib), FaultCount: known(19_000), ThreadCount: known(12),
			PSS: known(69 * mib), PSSAnon: known(60 * mib), PSSFile: known(3 * mib), PSSShmem: known(6 * mib), PSSDirty: known(65 * mib),
			PrivateClean: known(1 * mib), PrivateDirty: known(61 * mib), SharedClean: known(6 * mib), SharedDirty: known(8 * mib),
			Anonymous: known(62*mib - 4*kib), AnonHuge: known(10 * mib), LazyFree: known(512 * kib), SwapPSS: known(2 * mib), Locked: known(3*mib + 4*kib),
		},
		Holdings: []model.Holding{{Object: 1, PSS: 6 * mib, RSS: 8 * mib}},
		Maps: []model.Mapping{
			{
				Start: 0x400000, Size: 8 * mib, Offset: 4 * kib, Perms: model.PermRead | model.PermExec, Pinned: true, File: model.FileID{Device: 2049, Inode: 131},
				Path: "/usr/bin/shop", BuildID: "c0ffee", Category: "code", RSS: 6 * mib, PSS: 3 * mib, SharedClean: 6 * mib,
			},
			{
				Start: 0x10000000, Size: 128 * mib, Perms: model.PermRead | model.PermWrite, NoReserve: true, Path: "[heap]", Category: "malloc",
				RSS: 62 * mib, PSS: 60 * mib, PrivateClean: 1 * mib, PrivateDirty: 57 * mib, SharedDirty: 4 * mib, Anonymous: 62 * mib,
				LazyFree: 512 * kib, Swap: 4 * mib, PSSDirty: known(59 * mib), SwapPSS: known(2 * mib),
			},
			{
				Start: 0x7f0000000000, Size: 16 * mib, Perms: model.PermRead | model.PermWrite | model.PermShared, DontFork: true, File: segment01,
				Path: "/memfd:photos (deleted)", Category: "shared/photos", RSS: 8 * mib, PSS: 6 * mib, PrivateDirty: 4 * mib, SharedDirty: 4 * mib,
			},
			{Start: 0x7f1000000000, Size: 6 * mib, Perms: model.PermRead | model.PermShared, Path: "/dev/hugepages/frames", Category: "file", PrivateHugetlb: 2 * mib, SharedHugetlb: 4 * mib},
		},
		Report: model.Report{
			Nodes: nodes01(),
			Edges: []model.Edge{
				{Source: model.NodeID("cache/images"), Target: model.NodeID("malloc/live"), Importance: 2},
				{Source: model.NodeID("catalog/photos"), Target: model.NodeID("shared_memory/1-2048"), Overridable: true},
			},
			Profiles: []model.Profile{profile01()},
			Devices:  []model.DeviceMemory{{Device: "amdgpu 0000:03:00.0", Region: "vram", ID: 17, Bytes: known(48 * mib), Allocated: known(64 * mib), Shared: known(0)}},
			Problems: []model.Problem{{Source: "client", Text: "the provider index timed out"}, {Source: "go", Text: "it was built without profiling", Informational: true}},
		},
	}
}

func nodes01() []model.Node {
	nodes := []model.Node{
		{Path: "malloc/live", Size: known(40 * mib)},
		{
			Path: "cache/images", Size: known(24 * mib), PrivateElements: 0b10,
			Entries: []model.Entry{{Name: "images", Unit: "objects", Number: 120}, {Name: "policy", Text: "lru", IsText: true}, {Name: "user", Text: "alice", IsText: true, Private: true}},
			Ranges:  []model.Range{{Start: 0x10000000, Size: 24 * mib, Category: "malloc", Resident: known(23 * mib)}},
		},
		{Path: "shared_memory/1-2048", Size: known(16 * mib), Segment: segment01},
		{Path: "catalog/photos", Size: known(16 * mib)},
		{Path: "cache/unconfirmed", Size: known(1 * mib), Weak: true},
		{Path: "windows/open", Size: known(4), Kind: "other", View: true, Unit: "count", Description: "Windows that are open."},
	}
	for i := range nodes {
		nodes[i].ID = model.NodeID(nodes[i].Path)
	}
	nodes[len(nodes)-1].ID = 77 // an imported file keeps its own
	return nodes
}

func profile01() model.Profile {
	shop := &model.Module{Path: "/usr/bin/shop", BuildID: "c0ffee"}
	main := &model.Frame{Module: shop, Address: 0x1100, Lines: []model.Line{{Function: "main", File: "shop.c", Number: 12}}}
	inlined := &model.Frame{Module: shop, Address: 0x1230, Lines: []model.Line{{Function: "load", File: "cache.c", Number: 40}, {Function: "grow", File: "buffer.h", Number: 7}}}
	return model.Profile{
		Heap: "malloc", Interval: 64 * kib, Lost: 5, Grain: 100 * time.Millisecond,
		Samples: []model.Sample{
			{
				Stack: &model.Stack{Frames: []*model.Frame{main, inlined}}, Thread: "loader", Class: "byte[]", Loader: "app",
				MinLength: known(16), MaxLength: known(4096), Reported: known(1), Reporters: "cache/images",
				AllocatedBytes: 30 * mib, AllocatedCount: 150, FreedBytes: 6 * mib, FreedCount: 30,
			},
			{Stack: &model.Stack{Frames: []*model.Frame{{Address: 0x7f2000000040}}, Cut: true}, Reported: known(0), AllocatedBytes: 12 * mib, AllocatedCount: 3},
		},
		Lifetimes: []model.Lifetime{
			{Born: 200 * time.Millisecond, Died: 900 * time.Millisecond, Freed: true, Bytes: 6 * mib, Count: 30},
			{Born: 300 * time.Millisecond, Bytes: 24 * mib, Count: 120},
			{Sample: 1, Born: 1500 * time.Millisecond, Bytes: 12 * mib, Count: 3},
		},
	}
}
