package node

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/test/harness"
)

func TestV8sPagesAreToldFromOutside(t *testing.T) {
	node := startNode(t)
	node.do("leak 110", "buffer 80", "wasm 12")
	file := filepath.Join(t.TempDir(), "snap.census")
	before := node.status()
	harness.Memcensus(t, "snap", node.PID(), "-o", file)
	after := node.status()

	ledger := harness.Table(t, file, "ledger")
	expectNamed(t, ledger)
	// V8 may shrink its heap while it is idle.
	pages := ledger.Under("v8/heap").Sum("bytes") + ledger.Under("v8/code").Sum("bytes")
	harness.Near(t, "V8's pages", pages, min(max(pages, min(before.Physical, after.Physical)), max(before.Physical, after.Physical)), 5)
	harness.Near(t, "WebAssembly's memory", ledger.Under("v8").Sum("bytes")-pages, 12*mib, 15)
	harness.CheckSums(t, file)
	if node.Errors() != "" {
		t.Errorf("the process noticed: %s", node.Errors())
	}
}

func TestALaunchedNodeIsExplained(t *testing.T) {
	node, file := runNode(t, "--heap")
	node.do("garbage 60", "leak 110", "buffer 80") // garbage shows by the samples that come after it
	node.ctl("gc")
	node.dump() // whose collection leaves little for the next to change
	var alone string
	var truth status
	harness.Eventually(t, "no scavenge falls between a dump and V8's own statistics", func() bool {
		alone, truth = node.dump(), node.status()
		return harness.Table(t, file, "ledger", "--at", alone).Under("v8/heap/new_space").Sum("bytes") <= truth.Spaces["new_space"]+mib
	})
	node.do("worker 20", "stuck 10", "child 15")
	family := node.dump()
	node.do("drop")
	dropped := node.dump()
	node.Say("exit 7")
	if result := node.Wait(); result.Code() != 7 || result.Stderr != "" {
		t.Fatalf("it ended with %+v", result)
	}
	harness.CheckSums(t, file)

	t.Run("the ledger agrees with V8", func(t *testing.T) {
		ledger := harness.Table(t, file, "ledger", "--at", alone)
		expectNamed(t, ledger)
		for space, used := range truth.Spaces {
			if got := ledger.Under("v8/heap/" + space).Sum("bytes"); max(got-used, used-got) > mib {
				t.Errorf("%s has %d bytes, and V8 says %d", space, got, used)
			}
		}
		harness.Near(t, "all that the kernel has of V8's", ledger.Under("v8").Sum("bytes"), ledger.Under("v8/heap").Sum("bytes"), 5)
		harness.Near(t, "ArrayBuffers", ledger.Under("malloc/live/node/array-buffers").Sum("bytes"), 80*mib, 1)
		harness.Near(t, "external memory", ledger.Under("node/external").Sum("bytes"), truth.External-truth.ArrayBuffers, 10)
	})
	t.Run("the leak leads to its function", func(t *testing.T) {
		stacks := v8Stacks(t, file, alone)
		leak := through(stacks, "leakBaskets")
		harness.Near(t, "the leak", leak.Sum("live_bytes"), 110*mib, 12)
		harness.Near(t, "its objects", leak.Sum("live_count"), basketsIn(110), 12)
		harness.Near(t, "all that is live", stacks.Sum("live_bytes"), leak.Sum("live_bytes"), 3)
		harness.Near(t, "the garbage", through(stacks, "(short-lived objects)").Sum("total_bytes"), 60*mib, 30)
		harness.Says(t, harness.Memcensus(t, "report", file).Stdout, "leakBaskets (node-subject.js:")
		// What V8 allocates to optimise the function stays, and is sampled now and then.
		if freed := through(v8Stacks(t, file, dropped), "leakBaskets").Where("thread", "main"); freed.Sum("live_bytes") > mib/2 || freed.Sum("total_bytes") != leak.Sum("total_bytes") {
			t.Errorf("once dropped, it is %v", freed)
		}
	})
	t.Run("workers and children", func(t *testing.T) {
		leaks, ledger := through(v8Stacks(t, file, family), "leakBaskets"), harness.Table(t, file, "ledger", "--at", family)
		harness.Near(t, "the worker's leak", leaks.Where("thread", "worker 1").Sum("live_bytes"), 20*mib, 30)
		harness.Near(t, "the stuck worker's", leaks.Where("thread", "worker 2").Sum("live_bytes"), 10*mib, 40)
		for _, path := range []string{"v8/workers/1/old_space", "v8/workers/2/used"} {
			if ledger.Under(path).Sum("bytes") < 2*mib {
				t.Errorf("%s is missing from %v", path, ledger)
			}
		}
		harness.Near(t, "the child's leak", through(v8Stacks(t, file, "last"), "leakBaskets").Where("thread", "main").Sum("live_bytes"), 15*mib, 35)
	})
	t.Run("collections", func(t *testing.T) {
		names := ""
		for _, event := range harness.Table(t, file, "events").Where("kind", "gc") {
			names += event.Text("name") + ";"
		}
		for _, name := range []string{"minor;", "major, for the heap profile;", "(worker 1);"} {
			if !strings.Contains(names, name) {
				t.Errorf("no %q in %s", name, names)
			}
		}
	})
}
