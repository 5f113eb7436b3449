package traces

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/memcensus/memcensus/test/harness"
)

const arrayBytes = 32 * harness.MiB

func TestChromiumsHeapSamplesReachPprof(t *testing.T) {
	t.Parallel()
	file := sample(t, "public-heap.pftrace.gz")
	for _, file := range []string{file, export(t, file, "perfetto")} {
		stacks := harness.Table(t, file, "stacks", "--at", "all")
		rounds := map[int64]bool{}
		for _, row := range stacks {
			rounds[row.Int("dump")] = true
		}
		arrays := stacks.Where("pid", 4080).Where("heap", "partition_alloc").Where("live_bytes", arrayBytes)
		if samples := stacks.Sum("live_count"); samples != 151 || len(rounds) != 4 || len(arrays) != 3 || arrays[0].Int("interval") != 64<<10 {
			t.Errorf("got %d samples in %d rounds, and the array as %v", samples, len(rounds), arrays)
		}
	}

	profile := export(t, file, "pprof", "--heap-name", "partition_alloc")
	top := harness.Run(t, exec.Command("go", "tool", "pprof", "-top", "-unit=B", "-symbolize=none", "-sample_index=inuse_space", profile)).Stdout
	harness.Says(t, top, fmt.Sprintf("of %dB total", harness.Table(t, file, "stacks", "--heap-name", "partition_alloc").Sum("live_bytes")))
	harness.Says(t, top, "chromium")
}

// liveByStack adds up a file's last profiles, without the threads that heapprofd's format lacks.
func liveByStack(t *testing.T, file string) map[string][2]int64 {
	t.Helper()
	sums := map[string][2]int64{}
	for _, row := range harness.Table(t, file, "stacks", "--at", "last") {
		if key := fmt.Sprint(row["pid"], row["heap"], row["frames"]); row.Int("live_bytes") > 0 {
			sums[key] = [2]int64{sums[key][0] + row.Int("live_bytes"), sums[key][1] + row.Int("live_count")}
		}
	}
	return sums
}

func TestALiveRecordingSurvivesTheRoundTrip(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "live.census")
	const program = `$big = "x" x (64 << 20); select(undef, undef, undef, 0.5)`
	harness.Memcensus(t, "run", "-q", "--heap", "--interval", "100ms", "-o", file, "--", "perl", "-e", program)
	trace := export(t, file, "perfetto", "--with-arguments")

	if want, got := liveByStack(t, file), liveByStack(t, trace); len(want) == 0 || !reflect.DeepEqual(got, want) {
		t.Errorf("got the stacks %v, want %v", got, want)
	}
	want, got := harness.Table(t, file, "processes").One(t), harness.Table(t, trace, "processes").One(t)
	for _, column := range []string{"pid", "ppid", "process", "command"} {
		if got[column] != want[column] {
			t.Errorf("%s is %v, want %v", column, got[column], want[column])
		}
	}
	harness.Near(t, "the footprint", got.Int("footprint"), want.Int("footprint"), 2)
	if got, want := harness.Summary(t, trace), harness.Summary(t, file); got["dumps"] != want["dumps"] || got["started"] != want["started"] || got["duration"] != want["duration"] {
		t.Errorf("got %v, want %v", got, want)
	}
	harness.CheckSums(t, trace)
}
