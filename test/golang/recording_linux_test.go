package golang

import (
	"encoding/json"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

// record records while work runs. The last dump comes after it.
func record(t *testing.T, s subject, work func()) (file string) {
	file = filepath.Join(t.TempDir(), "go.census")
	recorder := harness.Start(t, harness.Command(t, "record", "-o", file, "--interval", "100ms", "--timeout", "50s", "--provider-timeout", "40s", s.PID()))
	harness.Eventually(t, "the recording has a dump", func() bool {
		return strings.Contains(harness.Try(t, harness.Command(t, "report", file, "--table", "nodes")).Stdout, "go/heap")
	})
	work()
	if err := recorder.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	recorder.Wait()
	return file
}

func seconds(row harness.Row, column string) float64 {
	value, _ := row[column].(json.Number).Float64()
	return value
}

func TestCollectionsAreTheRuntimesOwnAndTheProfileFollows(t *testing.T) {
	t.Parallel()
	s := start(t, build{}.make(t, "subject"), "gc 3")
	file := record(t, s, func() {
		for range 5 {
			s.do("blocks 8")
			s.do("gc 1")
		}
	})
	type pause struct{ end, length int64 }
	var pauses []pause
	for end, length := range s.figures("pauses") {
		nanoseconds, _ := strconv.ParseInt(end, 10, 64)
		pauses = append(pauses, pause{nanoseconds, length})
	}
	slices.SortFunc(pauses, func(a, b pause) int { return int(a.end - b.end) })
	events := harness.Table(t, file, "events").Where("kind", "gc")
	if len(events) != 5 || len(pauses) != 8 {
		t.Fatalf("the events are %v, for the last five of %v", events, pauses)
	}
	end := func(event harness.Row) float64 { return seconds(event, "time") + seconds(event, "duration") }
	for i, want := range pauses[3:] {
		sinceFirst := time.Duration(want.end - pauses[3].end).Seconds()
		if math.Abs(seconds(events[i], "duration")-time.Duration(want.length).Seconds()) > 1e-5 || math.Abs(end(events[i])-end(events[0])-sinceFirst) > 1e-3 {
			t.Errorf("event %d is %v, for the pause %v", i, events[i], want)
		}
	}
	harness.Near(t, "the last profile", harness.Table(t, file, "stacks", "--at", "last").Sum("live_bytes"), 42*mib, 10)
	harness.CheckSums(t, file)
}

func TestTheDumpAtTheExitStillDividesTheHeap(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "go.census")
	run := harness.Start(t, harness.Command(t, "run", "-o", file, "--every-process", "--interval", "2s", "--", build{}.make(t, "subject"), "blocks 32"))
	run.Line()
	harness.Eventually(t, "a dump has the whole heap", func() bool {
		return strings.Contains(harness.Try(t, harness.Command(t, "report", file, "--table", "ledger")).Stdout, "go/heap") &&
			bytesUnder(harness.Table(t, file, "ledger"), "go/heap") >= 32*mib
	})
	run.Finish()
	exit := harness.Table(t, file, "dumps").Where("trigger", "exit").One(t)
	if exit.Int("missing") == 0 { // otherwise it came while another dump had the turn
		harness.Near(t, "go/heap", bytesUnder(harness.Table(t, file, "ledger", "--at", strconv.FormatInt(exit.Int("dump"), 10)), "go/heap"), 32*mib, 5)
	}
}

func TestAProgramWithTheSDKIsCountedOnce(t *testing.T) {
	t.Parallel()
	binary := filepath.Join(harness.Dir(t), "subject")
	if output, err := exec.Command("go", "-C", testenv.Repo("test", "clients", "subject"), "build", "-o", binary, ".").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	// Sampled every 64 KiB, this size has a standard error of 1.6%.
	s := start(t, binary, "start", "hold=256", "gc")
	file := record(t, s, func() {
		s.do("gc")
		s.do("gc")
	})
	ledger := harness.Table(t, file, "ledger", "--at", "last")
	harness.Near(t, "go/heap", bytesUnder(ledger, "go/heap"), 256*mib, 10)
	harness.Near(t, "the profile", harness.Table(t, file, "stacks", "--at", "last").Sum("live_bytes"), 256*mib, 10)
	if len(ledger.Under("go/globals")) != 1 {
		t.Errorf("nothing was added from outside: %v", ledger)
	}
	if events := harness.Table(t, file, "events").Where("kind", "gc"); len(events) != 2 {
		t.Errorf("two collections gave %v", events)
	}
}
