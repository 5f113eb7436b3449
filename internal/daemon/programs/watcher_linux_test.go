package programs

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/analysis/program"
	"github.com/memcensus/memcensus/internal/daemon/serveconfig"
	"github.com/memcensus/memcensus/internal/format/census"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/store/archive"
)

const mib = 1 << 20

// The pids are above the kernel's limit, so that no real process lends its cgroup.
var (
	shop   = model.ProcessInfo{ID: 1, Image: model.Image{PID: 1<<23 + 1}, Name: "shop", Args: []string{"shop"}}
	worker = model.ProcessInfo{ID: 2, Image: model.Image{PID: 1<<23 + 2}, Name: "worker", Args: []string{"worker"}, Parent: 1}
	db     = model.ProcessInfo{ID: 3, Image: model.Image{PID: 1<<23 + 3}, Name: "db", Args: []string{"db"}}
)

// watch returns a Watcher that has taken one dump, in which the process with id n has n MiB.
func watch(t *testing.T, targets ...serveconfig.Target) *Watcher {
	into, err := archive.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	config := serveconfig.Default()
	config.Targets = targets
	w := New(&config, into, func(err error) { t.Error(err) })
	_ = w.Begin(model.Info{Start: time.Now(), DumpInterval: time.Second})
	t.Cleanup(func() { _ = w.End(&model.End{}) })
	dump := &model.Dump{Time: time.Second, Detail: model.Light, Settled: true}
	for _, proc := range []model.ProcessInfo{shop, worker, db} {
		w.Proc(proc)
		sample, size := model.ProcessSample{Proc: proc.ID}, model.Known(int64(proc.ID)*mib)
		sample.RSS, sample.RSSAnon, sample.Anonymous, sample.PSSAnon = size, size, size, size
		dump.Processes = append(dump.Processes, sample)
	}
	w.Dump(dump, footprint.Summarize(dump))
	return w
}

func TestEachProgramGetsARecordingOfItsOwnProcesses(t *testing.T) {
	w := watch(t)
	_ = w.End(&model.End{Time: 2 * time.Second})
	want := map[string][]int{"shop": {shop.PID, worker.PID}, "db": {db.PID}}
	if len(w.Programs()) != len(want) || w.Status().Footprint != 6*mib {
		t.Fatalf("got %+v", w.Status())
	}
	for _, p := range w.Programs() {
		if !slices.Equal(p.PIDs, want[p.Name]) || p.Footprint.OrZero() != 3*mib || len(p.Recordings) != 1 {
			t.Fatalf("got %+v", p)
		}
		content, _ := os.ReadFile(w.Archive().Path(&p.Recordings[0]))
		recording, err := census.Read(strings.NewReader(string(content)), int64(len(content)))
		if err != nil || len(recording.Procs) != len(p.PIDs) || recording.Dumps[0].Footprint != 3*mib {
			t.Errorf("the recording of %s is %+v, %v", p.Name, recording, err)
		}
	}
}

func TestATargetNamesItsProgramAlsoWhileThatIsNotRunning(t *testing.T) {
	named := func(program, pattern string) serveconfig.Target {
		return serveconfig.Target{Program: program, Name: serveconfig.Pattern{Regexp: regexp.MustCompile(pattern)}}
	}
	processes := map[string]int{}
	for _, p := range watch(t, named("store", "^shop$"), named("cache", "^redis$")).Programs() {
		processes[p.Name] = len(p.PIDs)
	}
	if !maps.Equal(processes, map[string]int{"store": 2, "db": 1, "cache": 0}) {
		t.Errorf("got %v", processes)
	}
}

func TestOnlyAForcedEndProtectsARecording(t *testing.T) {
	for signal, want := range map[syscall.Signal]archive.Fate{syscall.SIGKILL: archive.Killed,
		syscall.SIGTERM: archive.Ordinary} {
		w, ended := watch(t), db
		ended.Exit = &model.Exit{Time: 2 * time.Second, Signal: int(signal)}
		w.Proc(ended)
		got, other := w.Archive().Entries("db")[0].Fate, w.Archive().Entries("shop")[0].Fate
		if got != want || other != archive.Ordinary {
			t.Errorf("after %v its fate is %q, and that of the other program %q", signal, got, other)
		}
	}
}

func TestTargetsPickProcesses(t *testing.T) {
	config := serveconfig.Default()
	if !Target(&config, nil).All || Target(&config, []int{shop.PID}).All {
		t.Error("the whole host must be watched just when there is no target")
	}
	config.Targets = []serveconfig.Target{{Unit: "shop"}, {Cgroup: "/batch"}}
	for cgroup, want := range map[string]bool{
		"/system.slice/shop.service":     true,
		"/system.slice/shopping.service": false, "/batch/job": true, "/batches": false,
	} {
		if got := findTarget(&config,
			&candidate{membership: program.Membership("0::" + cgroup + "\n")}); (got != nil) != want {
			t.Errorf("a process in %s belongs to %v", cgroup, got)
		}
	}
}
