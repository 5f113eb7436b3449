package golang

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func TestKnownMemoryInEveryReleaseAndBuild(t *testing.T) {
	checkBuilds := func(t *testing.T, goCommand string, kinds ...string) {
		for _, kind := range kinds {
			t.Run(kind, func(t *testing.T) {
				t.Parallel()
				binary := build{goCommand: goCommand, flags: map[string][]string{"stripped PIE": strippedPIE}[kind]}.make(t, "subject")
				checkSnap(t, binary)
				checkRun(t, binary)
			})
		}
	}
	testenv.EachVersion(t, "Go", func(t *testing.T, v testenv.Version) {
		t.Parallel()
		// Each kind of build compiles the standard library anew, so older releases get one.
		kinds := map[string][]string{"1.24": {"plain"}, "1.25": {"stripped PIE"}}[v.Number]
		if kinds == nil {
			kinds = []string{"plain", "stripped PIE"}
		}
		checkBuilds(t, v.Program(t, "go"), kinds...)
	})
	for _, command := range filepath.SplitList(os.Getenv("MORE_GO_COMMANDS")) {
		t.Run(command, func(t *testing.T) { checkBuilds(t, command, "plain", "stripped PIE") })
	}
}

func checkSnap(t *testing.T, binary string) {
	s := start(t, binary, "blocks 24", "deep 8", "records 32", "malloc 200", "mmap 150", "gc 1")
	written := filepath.Join(t.TempDir(), "heap.pb.gz")
	s.do("pprof " + written)
	s.figures("metrics") // the first reading sets up their tables
	before, file, after := s.figures("metrics"), s.snap(), s.figures("metrics")

	checkLedger(t, file)
	checkAgainstMetrics(t, harness.Table(t, file, "nodes"), before, after)
	checkAgainstPprof(t, harness.Table(t, file, "stacks"), written)
}

// checkRun forces a collection under run --heap, and wants to see what that left.
func checkRun(t *testing.T, binary string) {
	file := filepath.Join(t.TempDir(), "run.census")
	s := subject{harness.Start(t, harness.Command(t, "run", "--heap", "--no-leaks", "-q", "-o", file, "--provider-timeout", "40s", "--",
		binary, "blocks 32", "gc 1", "drop", "blocks 16", "malloc 200", "percent 10000")), t}
	s.Line()
	var after map[string]int64
	harness.Eventually(t, "a collection is forced on top of its own", func() bool {
		time.Sleep(100 * time.Millisecond)
		after = s.figures("metrics")
		return after["/gc/cycles/total:gc-cycles"] > 1
	})
	harness.Memcensus(t, "ctl", "dump", "--recorder", s.PID())
	s.Finish()
	explicit := harness.Table(t, file, "dumps").Where("trigger", "explicit")
	at := []string{"--at", fmt.Sprint(explicit[len(explicit)-1].Int("dump"))}
	heap := harness.Table(t, file, "nodes", at...).Where("path", "go/heap").One(t)
	if live, isCounted := after["/gc/heap/live:bytes"]; isCounted { // from Go 1.21 on
		harness.Near(t, "what the collection left", entry(heap, "live_after_gc"), live, 1)
	}
	harness.Near(t, "what it should have left", entry(heap, "live_after_gc"), 16*mib, 5)
	harness.Near(t, "malloc/live", bytesUnder(harness.Table(t, file, "ledger", at...), "malloc/live"), 200*mib, 10)
}

func checkLedger(t *testing.T, file string) {
	harness.CheckSums(t, file)
	ledger := harness.Table(t, file, "ledger")
	harness.Near(t, "go/heap", bytesUnder(ledger, "go/heap"), 64*mib, 5)
	harness.Near(t, "malloc/live", bytesUnder(ledger, "malloc/live"), 200*mib, 5)
	harness.Near(t, "mmap", bytesUnder(ledger, "mmap"), 150*mib, 5)
	var unnamed int64
	for _, row := range ledger {
		if path := row.Text("path"); strings.HasPrefix(path, "anonymous") || strings.Contains(path, "(unattributed)") {
			unnamed += row.Int("bytes")
		}
	}
	if total := ledger.Sum("bytes"); unnamed > total/100 {
		t.Errorf("%d of %d bytes have no name: %v", unnamed, total, ledger)
	}
	if resident := harness.Table(t, file, "maps").Where("category", "go").Sum("anonymous"); resident < 64*mib || resident > 72*mib {
		t.Errorf("the mappings of the category go hold %d bytes", resident)
	}
}

// checkAgainstMetrics wants each figure, to the byte, between two readings from inside.
func checkAgainstMetrics(t *testing.T, nodes harness.Rows, before, after map[string]int64) {
	between := func(got int64, names ...string) {
		var first, second int64
		for _, name := range names {
			first, second = first+before[name], second+after[name]
		}
		if second == 0 || got < min(first, second) || got > max(first, second) {
			t.Errorf("got %d for %v, which went from %d to %d", got, names, first, second)
		}
	}
	node := func(path string) harness.Row { return nodes.Where("path", path).One(t) }
	size := func(path string) int64 { return node(path).Int("size") }
	const class = "/memory/classes/"
	released := entry(node("go/free"), "released")
	between(size("go/heap"), class+"heap/objects:bytes")
	between(size("go/heap")+size("go/unused"), class+"heap/objects:bytes", class+"heap/unused:bytes")
	between(size("go/free")+released, class+"heap/free:bytes", class+"heap/released:bytes")
	between(released, class+"heap/released:bytes")
	between(size("go/stacks"), class+"heap/stacks:bytes", class+"os-stacks:bytes")
	between(entry(node("go/heap"), "object_count"), "/gc/heap/objects:objects")
	between(entry(node("go/heap"), "gc_cycles"), "/gc/cycles/total:gc-cycles")
	const profilerTable = 1_440_000
	between(size("go/heap")+size("go/unused")+size("go/free")+released+size("go/stacks")+size("go/metadata")+profilerTable, class+"total:bytes")
}

var typeArguments = regexp.MustCompile(`\[.*\]`)

// checkAgainstPprof compares the program's own stacks: names, lines and all four figures.
func checkAgainstPprof(t *testing.T, stacks harness.Rows, written string) {
	data, err := os.ReadFile(written)
	if err != nil {
		t.Fatal(err)
	}
	theirs, err := profile.ParseData(data)
	if err != nil {
		t.Fatal(err)
	}
	want, got := map[string][4]int64{}, map[string][4]int64{}
	add := func(to map[string][4]int64, frames []string, values ...int64) {
		// pprof keeps fewer of a deep stack's frames.
		if key := strings.Join(frames[:min(len(frames), 8)], " "); strings.Contains(key, "main.hold") {
			sums := to[key]
			for i := range sums {
				sums[i] += values[i]
			}
			to[key] = sums
		}
	}
	for _, sample := range theirs.Sample {
		var frames []string
		for _, location := range sample.Location {
			for _, line := range location.Line {
				frames = append(frames, fmt.Sprintf("%s@%s:%d", typeArguments.ReplaceAllString(line.Function.Name, "[...]"), line.Function.Filename, line.Line))
			}
		}
		add(want, frames, sample.Value...)
	}
	var cut bool
	for _, row := range stacks {
		var frames []string
		for i, name := range slices.Backward(row["frames"].([]any)) {
			place, _ := row["locations"].([]any)[i].(map[string]any)
			frames = append(frames, fmt.Sprintf("%s@%v:%v", name, place["file"], place["line"]))
			cut = cut || name == "(cut)"
		}
		add(got, frames, row.Int("total_count"), row.Int("total_bytes"), row.Int("live_count"), row.Int("live_bytes"))
	}
	if len(want) < 3 || !maps.Equal(got, want) || !cut {
		t.Errorf("the stacks are\n%v\nand pprof's are\n%v\nThe deep one is marked as cut: %v", got, want, cut)
	}
}
