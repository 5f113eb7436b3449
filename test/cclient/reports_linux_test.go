package cclient

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/test/harness"
)

const mib = harness.MiB

func entry(node harness.Row, name string) string {
	entries, _ := node["entries"].(map[string]any)
	cell, _ := entries[name].(map[string]any)
	return fmt.Sprint(cell["value"])
}

func TestNodesArriveAsTheyWereReported(t *testing.T) {
	inEachBuild(t, func(t *testing.T, build string) {
		s := start(t, build)
		file, answer := snap(t, s.pid)
		nodes := harness.Table(t, file, "nodes")
		for path, want := range map[string][2]int64{
			"cache/even":          {2 * mib, 2 * mib},
			"cache":               {4 * mib, 4 * mib},
			"arena":               {8 * mib, 7*mib - 512},
			"parser/tokens":       {mib, mib},
			"texture":             {4096, 0},
			"scene":               {4096, 4096},
			"preview":             {4096, 0},
			"sprite":              {512, 512},
			"catalog/photos":      {2 * mib, 2 * mib},
			`pages/wiki\Zanzibar`: {10, 10},
		} {
			node := nodes.Where("path", path).One(t)
			if got := [2]int64{node.Int("size"), node.Int("effective_size")}; got != want {
				t.Errorf("%s has the size and effective size %d, want %d", path, got, want)
			}
		}
		even, odd := nodes.Where("path", "cache/even").One(t), nodes.Where("path", "cache/odd").One(t)
		got := []string{entry(even, "images"), entry(odd, "debt"), entry(even, "policy"), entry(even, "detail"), entry(even, "anonymize")}
		if want := "32|-5|!100% least recently\nused|2|0"; strings.Join(got, "|") != want {
			t.Errorf("the entries are %q, want %q", got, want)
		}
		if weak := nodes.Under("global/gone"); len(weak) > 0 {
			t.Errorf("a weak node is left: %v", weak)
		}
		if role := harness.Table(t, file, "processes").One(t).Text("type"); role != "subject" || strings.Contains(answer, "warning") {
			t.Errorf("the type is %q, and the answer is\n%s", role, answer)
		}

		ledger := harness.Table(t, file, "ledger")
		if cache := ledger.Under("malloc/live/cache").Sum("bytes"); cache != 4*mib {
			t.Errorf("the ledger has %d bytes of the cache in malloc: %v", cache, ledger)
		}
		harness.Near(t, "the untouched half of the arena", -ledger.Where("path", "anonymous/(claimed, not resident)").Sum("bytes"), 4*mib, 1)
		harness.Near(t, "the catalog", ledger.Under("shared").Sum("bytes"), 2*mib, 1)
		harness.CheckSums(t, file)
		s.finish()
	}, plainC, sanitized, musl)
}

func TestARequestsOptionsReachTheProvider(t *testing.T) {
	t.Parallel()
	s := start(t, sanitized)
	nodes := nodesOf(t, s.pid, "--detail", "light", "--anonymize")
	if even := nodes.Where("path", "cache/even").One(t); entry(even, "detail") != "1" || entry(even, "anonymize") != "1" {
		t.Errorf("the provider saw %v", even)
	}
	if all := fmt.Sprint(nodes); len(nodes.Under("pages")) != 2 || strings.Contains(all, "Zanzibar") || strings.Contains(all, "wiki") || strings.Contains(all, "Quentin") {
		t.Errorf("private strings survive, or their node does not: %s", all)
	}
	s.finish()
}

func TestMinimizingRunsTheHooksFirst(t *testing.T) {
	t.Parallel()
	s := start(t, plainC)
	before, _ := snap(t, s.pid)
	after, _ := snap(t, s.pid, "--minimize")
	if cache := harness.Table(t, after, "nodes").Where("path", "cache").One(t); cache.Int("size") != 0 {
		t.Errorf("the cache is left: %v", cache)
	}
	harness.Near(t, "the memory returned", harness.Summary(t, before).Int("peak_footprint")-harness.Summary(t, after).Int("peak_footprint"), 4*mib, 10)
	s.finish()
}

func TestAFailingProviderLosesOnlyItsOwnNodes(t *testing.T) {
	t.Parallel()
	s := start(t, sanitized)
	s.do("faulty")
	file, _ := snap(t, s.pid)
	missing := harness.Table(t, file, "processes").One(t).Text("missing")
	harness.Says(t, missing, `"cache#2" failed: the index is locked`)
	harness.Says(t, missing, `"verbose" failed: a path is longer than 4096 bytes`)
	harness.Says(t, missing, `"throwing" failed: it threw an exception`)
	if nodes := harness.Table(t, file, "nodes"); len(nodes.Under("half")) > 0 || len(nodes.Under("cache")) != 3 {
		t.Errorf("got the nodes %v", nodes)
	}
	s.finish()
}

func TestAStuckProviderCostsOneThreadAndOneWait(t *testing.T) {
	t.Parallel()
	s := start(t, plainC)
	s.do("stick")
	file, answer := snap(t, s.pid, "--provider-timeout", "3s")
	harness.Says(t, answer, `provider "stuck" ran out of time`)
	harness.Table(t, file, "nodes").Where("path", "next").One(t)
	// With these limits, a second wait would outlast the harness's timeout.
	for range 3 {
		_, answer = snap(t, s.pid, "--timeout", "20m", "--provider-timeout", "10m")
		harness.Says(t, answer, `provider "stuck" ran out of time`)
	}
	harness.Eventually(t, "the server and one worker are left", func() bool { return len(clientThreads(t, s.pid)) == 2 })

	s.do("unstick")
	harness.Eventually(t, "the worker ends", func() bool { return len(clientThreads(t, s.pid)) == 1 })
	nodesOf(t, s.pid).Where("path", "late").One(t)
	s.finish()
}

func TestAProgramExitsWhileAProviderIsStuck(t *testing.T) {
	t.Parallel()
	s := start(t, plainC)
	s.do("stick")
	_, answer := snap(t, s.pid, "--provider-timeout", "300ms")
	harness.Says(t, answer, `provider "stuck" ran out of time`)
	s.finish()
}

func TestAProviderMayUnregisterItself(t *testing.T) {
	t.Parallel()
	s := start(t, sanitized)
	s.do("once")
	if first, second := nodesOf(t, s.pid).Under("once"), nodesOf(t, s.pid).Under("once"); len(first) != 1 || len(second) != 0 {
		t.Errorf("it reported %v and then %v", first, second)
	}
	s.finish()
}

func TestSeveralRecordersGetLargeAnswersAtOnce(t *testing.T) {
	t.Parallel()
	s := start(t, sanitized)
	s.do("many")
	recorders := map[string]*harness.Program{}
	for range 3 {
		file := filepath.Join(t.TempDir(), "snap.census")
		recorders[file] = harness.Start(t, harness.Command(t, "snap", "-o", file, "--timeout", "50s", "--provider-timeout", "40s", s.pid))
	}
	for file, recorder := range recorders {
		recorder.Wait()
		if many := harness.Table(t, file, "ledger").Under("malloc/live/many").Sum("bytes"); many != 30_000 {
			t.Errorf("a recorder got %d bytes, want 30,000", many)
		}
	}
	s.finish()
}
