package procfs

import (
	"bytes"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/testenv"
)

const statTail = " S 7 42 42 0 -1 4194368 100 0 5 0 1 2 0 0 20 0 3 0 123456 8192000 900 18446744073709551615 " +
	"4194304 4198400 140730000000000 0 0 0 0 0 0 0 0 0 17 1 0 0 0 0 0 0 0 0 0 0 0 0 9\n"

func kib(n int64) model.Amount { return model.Known(n << 10) }

func sample(t *testing.T, name string) []byte {
	t.Helper()
	text, err := os.ReadFile(testenv.Shared(t, "linux/data/"+name))
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func readMaps(t *testing.T, text string) []model.Mapping {
	t.Helper()
	maps, err := new(MapsReader).Read(strings.NewReader(text), nil)
	if err != nil {
		t.Fatal(err)
	}
	return maps
}

func TestANameCannotShiftTheColumnsOfStat(t *testing.T) {
	for _, name := range []string{"gunicorn: maste", "sleep (2) .sh", "two\nlines", ") R 1 (", "", "\xff"} {
		got, err := ParseStat([]byte("42 (" + name + ")" + statTail))
		want := Stat{
			Name: name, State: 'S', PPID: 7, Flags: 4194368, FaultCount: 105, ThreadCount: 3, StartTicks: 123456,
			VirtualSize: 8192000, RSSPages: 900, StartCode: 4194304, StartStack: 140730000000000, WaitStatus: 9,
		}
		if err != nil || got != want || !got.Forked() || got.Exiting() || got.KernelThread() {
			t.Errorf("%q gives %+v, %v", name, got, err)
		}
	}
	if _, err := ParseStat([]byte("42 (cut) S 7 42")); err == nil {
		t.Error("a cut stat was accepted")
	}
}

func TestAKernelThreadIsNoZombieAndNeitherIsALoneMainThread(t *testing.T) {
	kernelThread := Stat{State: 'I', Flags: 0x200040, ThreadCount: 1}
	mainThread := Stat{State: 'Z', ThreadCount: 2}
	zombie := Stat{State: 'Z', ThreadCount: 1}
	if !kernelThread.KernelThread() || kernelThread.Dead() || mainThread.Dead() || !zombie.Dead() {
		t.Error("they are confused")
	}
}

func TestPublicSamplesGiveTheirKnownTotals(t *testing.T) {
	for _, c := range []struct {
		name     string
		count    int
		rss, pss int64
	}{{"android.smaps", 6, 32900, 19119}, {"old-kernel.smaps", 57, 2044, 1160}, {"procfs.smaps", 12, 29948, 29944}} {
		maps := readMaps(t, string(sample(t, c.name)))
		var sums model.Counters
		CompleteFromMappings(&sums, maps)
		if len(maps) != c.count || sums.RSS != kib(c.rss) || sums.PSS != kib(c.pss) || sums.PSSAnon.Plus(sums.PSSFile) != sums.PSS {
			t.Errorf("%s gives %d mappings and %+v", c.name, len(maps), sums)
		}
		for _, m := range maps {
			if m.Pinned {
				t.Errorf("%s: %q is not locked, whatever its Locked line says", c.name, m.Path)
			}
		}
	}
}

func TestOldKernelsLeaveFieldsUnknown(t *testing.T) {
	status := ParseStatus(sample(t, "old-kernel.status"))
	if want := (Status{RSS: kib(2032), HighWaterRSS: kib(2032), PageTables: kib(64), Swap: kib(0)}); status != want {
		t.Errorf("status is %+v", status)
	}
	rollup := ParseRollup(sample(t, "procfs.smaps_rollup"))
	if rollup.PSS != kib(29944) || rollup.SwapPSS != kib(1940) || rollup.PSSAnon.IsKnown() {
		t.Errorf("the rollup is %+v", rollup)
	}
	CompleteFromMappings(&rollup, readMaps(t, string(sample(t, "procfs.smaps"))))
	if rollup.PSSAnon != kib(20756) || rollup.SwapPSS != kib(1940) {
		t.Errorf("completed, it is %+v", rollup)
	}
}

func TestKeysAreMatchedWhole(t *testing.T) {
	rollup := ParseRollup([]byte("Pss: 100 kB\nPss_Anon: 60 kB\nPss_File: 30 kB\nPss_Shmem: 10 kB\nPss_Future: 5 kB\nSwapPss: 7 kB\n"))
	if want := (model.Counters{PSS: kib(100), PSSAnon: kib(60), PSSFile: kib(30), PSSShmem: kib(10), SwapPSS: kib(7)}); rollup != want {
		t.Errorf("the rollup is %+v", rollup)
	}
	// gVisor's has no Uid, Gid or Groups, and a zombie's no memory.
	if status := ParseStatus([]byte("Name:\tVmRSS: 9 kB\nVmRSS:\t12 kB\n")); status != (Status{RSS: kib(12)}) {
		t.Errorf("status is %+v", status)
	}
	if status := ParseStatus([]byte("Name:\tx\nState:\tZ (zombie)\n")); status != (Status{}) {
		t.Errorf("a zombie's status is %+v", status)
	}
}

func TestPathsAreKeptByteForByte(t *testing.T) {
	for _, path := range []string{"/a  b", "/a\tb", "/memfd:doublemapper (deleted)", `/a\012b`, "/caf\xe9", "/x 12 kB", "/Rss: 4 kB", "/trailing ", "[anon:a b]", ""} {
		m := readMaps(t, "1000-3000 r-xs 00002000 103:1f 77                 "+path+"\nRss: 8 kB\n")[0]
		want := model.Mapping{
			Start: 0x1000, Size: 0x2000, Offset: 0x2000, Perms: model.PermRead | model.PermExec | model.PermShared,
			File: model.FileID{Device: 0x1031f, Inode: 77}, Path: path, RSS: 8 << 10,
		}
		if m != want {
			t.Errorf("%q gives %+v", path, m)
		}
	}
}

func TestSandboxesAndNewFieldsDoNotDisturb(t *testing.T) {
	maps := readMaps(t, "1000-2000 rw-p 00000000 00:00 0 /one\nPss: 4 kB\nVmFlags:\n"+ // WSL 1, qemu-user
		"2000-3000 rw-p 00000000 00:00 0 /two\nTHPeligible:\t\t1\nRss: 4 kB\nProtectionKey: 0\nVmFlags: rd wr lo nr\n"+
		"40000000-c0000000 rw-p 00000000 00:0f 9 /anon_hugepage (deleted)\nPss: 0 kB\nPrivate_Hugetlb: 2097152 kB\n")
	if len(maps) != 3 || maps[0].Size != 4096 || maps[0].PSS != 4096 || maps[0].Pinned ||
		maps[1].Path != "/two" || maps[1].RSS != 4096 || !maps[1].Pinned || !maps[1].NoReserve ||
		maps[2].PrivateHugetlb != 2<<30 || maps[2].PSS != 0 {
		t.Errorf("got %+v", maps)
	}
}

func TestARangeThatIsListedTwiceCountsOnce(t *testing.T) {
	maps := readMaps(t, "1000-2000 r--p 0 00:00 0\nRss: 4 kB\n2000-3000 rw-p 0 00:00 0\nRss: 4 kB\n3000-4000 r--p 0 00:00 0\nRss: 4 kB\n"+
		"2000-8000 rw-p 0 00:00 0\nRss: 24 kB\n")
	if len(maps) != 2 || maps[0].RSS+maps[1].RSS != 28<<10 {
		t.Errorf("got %+v", maps)
	}
}

func TestAnEndlessLineIsRefused(t *testing.T) {
	if _, err := new(MapsReader).Read(bytes.NewReader(make([]byte, 2*MaxLineBytes)), nil); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("got %v", err)
	}
}

const hybridMounts = `30 25 0:26 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw
31 25 0:27 / /sys/fs/cgroup/cpu rw shared:9 - cgroup cgroup rw,cpu
32 25 0:28 /docker/abc /sys/fs/cgroup/my\040memory rw shared:10 master:2 - cgroup cgroup rw,memory
`

func files(contents map[string]string) fstest.MapFS {
	tree := fstest.MapFS{}
	for name, text := range contents {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return tree
}

func TestCgroupVersion1(t *testing.T) {
	location, ok := LocateCgroup([]byte("0::/other\n4:memory:/docker/abc/job\n1:cpu:/\n"), ParseMounts([]byte(hybridMounts)))
	if want := (CgroupLocation{1, "/docker/abc/job", "/sys/fs/cgroup/my memory", "job"}); !ok || location != want {
		t.Fatalf("found %+v", location)
	}
	tree := map[string]string{
		"job/memory.usage_in_bytes":      "1000\n",
		"job/memory.limit_in_bytes":      "9223372036854771712\n",
		"job/memory.kmem.usage_in_bytes": "50\n",
		"job/memory.oom_control":         "oom_kill_disable 0\nunder_oom 0\noom_kill 3\n",
		"job/memory.stat":                "cache 1\nrss 2\nhierarchical_memory_limit 4096\ntotal_cache 350\ntotal_rss_huge 9\ntotal_rss 600\ntotal_shmem 100\n",
	}
	known := model.Known
	want := model.Cgroup{
		Path: "/docker/abc/job", Version: 1, Usage: known(1000), Limit: known(4096), OOMKills: known(3),
		Anon: known(600), Shmem: known(100), Cache: known(250), Kernel: known(50),
	}
	if got := location.Read(files(tree)); *got != want {
		t.Errorf("got %+v", got)
	}
	tree["job/memory.stat"] = "hierarchical_memory_limit 9223372036854771712\n"
	if got := location.Read(files(tree)); got.Limit.IsKnown() {
		t.Errorf("no limit reads as %v", got.Limit)
	}
}

func TestCgroupVersion2TakesTheTightestLimit(t *testing.T) {
	mounts := ParseMounts([]byte("30 25 0:26 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw,nsdelegate\n"))
	location, _ := LocateCgroup([]byte("0::/a.slice/b.service\n"), mounts)
	for _, name := range []string{"a.slice/b.service", "/a.slice/b.service/", "/sys/fs/cgroup/a.slice/b.service"} {
		if byName, ok := LocateCgroupPath(name, mounts); !ok || byName != location {
			t.Errorf("%s gives %+v, want %+v", name, byName, location)
		}
	}
	got := location.Read(files(map[string]string{
		"a.slice/memory.max":               "5000\n",
		"a.slice/b.service/memory.max":     "max\n",
		"a.slice/b.service/memory.current": "1000\n",
		"a.slice/b.service/memory.events":  "low 0\noom 4\noom_kill 2\noom_group_kill 0\n",
		"a.slice/b.service/memory.stat":    "anon 600\nfile 350\nkernel 50\nkernel_stack 5\nshmem 100\nanon_thp 0\n",
	}))
	known := model.Known
	want := model.Cgroup{
		Path: "/a.slice/b.service", Version: 2, Usage: known(1000), Limit: known(5000), OOMKills: known(2),
		Anon: known(600), Shmem: known(100), Cache: known(250), Kernel: known(50),
	}
	if *got != want {
		t.Errorf("got %+v", got)
	}
	if got := location.Read(files(nil)); got != nil {
		t.Errorf("with no memory controller: %+v", got)
	}
	if outside, ok := LocateCgroup([]byte("0::/../sibling\n"), mounts); ok {
		t.Errorf("a cgroup outside our namespace is at %+v", outside)
	}
}

func TestACgroupWithoutTheControllerIsChargedToItsAncestor(t *testing.T) {
	tree := files(map[string]string{
		"pod/memory.current":     "1000\n",
		"pod/memory.max":         "5000\n",
		"pod/memory.stat":        "kernel_stack 1\npagetables 20\npercpu 300\nslab 4000\n",
		"pod/app/cgroup.procs":   "",
		"pod/app/a/cgroup.procs": "7\n",
	})
	got := CgroupLocation{Version: 2, Path: "/pod/app/a", Dir: "pod/app/a"}.Read(tree)
	if got == nil || got.Path != "/pod" || got.Limit != model.Known(5000) || got.Kernel != model.Known(4321) {
		t.Errorf("got %+v", got)
	}
	if got := (CgroupLocation{Version: 2, Path: "/pod/gone", Dir: "pod/gone"}).Read(tree); got != nil {
		t.Errorf("a cgroup that was removed has %+v", got)
	}
}

func TestOOMKillsBelowACgroupCountOnce(t *testing.T) {
	const none, two = "oom_kill 0\n", "oom_kill 2\n"
	for name, c := range map[string]struct {
		version int
		tree    map[string]string
	}{
		"version 1":     {1, map[string]string{"a/memory.oom_control": none, "a/b/c/memory.oom_control": two, "z/memory.oom_control": two}},
		"version 2":     {2, map[string]string{"a/memory.events": two, "a/memory.events.local": none, "a/b/memory.events": two, "a/b/memory.events.local": two}},
		"local events":  {2, map[string]string{"a/memory.events": none, "a/memory.events.local": none, "a/b/memory.events": two, "a/b/memory.events.local": two}},
		"child removed": {2, map[string]string{"a/memory.events": two, "a/memory.events.local": none}},
	} {
		if got := (CgroupLocation{Version: c.version, Dir: "a"}).OOMKills(files(c.tree)); got != model.Known(2) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestSegmentsAreSizedWithTheirSwap(t *testing.T) {
	segments := ParseSegments([]byte("key shmid perms size cpid lpid nattch rss swap\n-2 0 600 9999 41 41 0 4096 8192\n"))
	if want := (Segment{Key: 0xfffffffe, CreatorPID: 41, Size: model.Known(12288)}); len(segments) != 1 || segments[0] != want {
		t.Errorf("got %+v", segments)
	}
}

func FuzzParsers(f *testing.F) {
	for _, seed := range []string{
		"42 (x)" + statTail, hybridMounts, "0::/a\n", "key shmid\n1 2\n", "0 0x1 0x7ffc 0x40",
		"1000-2000 rw-p 00000000 00:00 0 /one\nRss: 4 kB\nPss: 4 kB\nVmFlags: lo\n",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		_, _ = ParseStat(text)
		_, _ = ParseStackPointer(text)
		ParseSegments(text)
		ParsePIDs(text)
		attributes := ParseAttributes(text)
		if users, ok := attributes.Users(); ok && users.Files < 0 || attributes.InnerPID() < 0 {
			t.Errorf("got %v", attributes)
		}
		if rss := ParseStatus(text).RSS.Plus(ParseRollup(text).RSS); rss.OrZero() < 0 {
			t.Errorf("RSS is %v", rss)
		}
		if location, ok := LocateCgroup(text, ParseMounts(append(text, "\n"+hybridMounts...))); ok {
			location.Read(fstest.MapFS{"memory.current": {Data: text}, "memory.stat": {Data: text}})
		}
		maps, _ := new(MapsReader).Read(bytes.NewReader(text), nil)
		for i := 1; i < len(maps); i++ {
			if maps[i].Start < maps[i-1].End() {
				t.Errorf("%+v overlaps %+v", maps[i], maps[i-1])
			}
		}
	})
}
