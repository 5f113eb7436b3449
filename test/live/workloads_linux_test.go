package live

import (
	"encoding/json"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

// built is what forkload says that it has built.
type built struct {
	Parent        int   `json:"parent"`
	Workers       []int `json:"workers"`
	WorkerRSS     int64 `json:"worker_rss_kb"`
	WorkerPrivate int64 `json:"worker_private_kb"`
	Shmem         int64 `json:"shmem_kb"`
	File          int64 `json:"file_kb"`
	TreeUnique    int64 `json:"tree_unique_kb"`
}

func startForkload(t *testing.T, flags string) built {
	t.Helper()
	var b built
	line := ready(t, exec.Command(harness.Workload(t, "forkload.c"), append(strings.Fields(flags), "-d", diskDir(t))...))
	if err := json.Unmarshal([]byte(line), &b); err != nil {
		t.Fatal(err)
	}
	return b
}

func pageTables(pids []int) (bytes int64) {
	for _, pid := range pids {
		bytes += sumKiB("/proc/"+strconv.Itoa(pid)+"/status", "VmPTE")
	}
	return bytes
}

func TestForkloadIsWithinTwoPercent(t *testing.T) {
	const wide = "-n 20 -k 8 -c 128 -s 128 -f 64"
	for _, flags := range []string{"-n 4 -k 16", "-n 7 -m 500 -u 4", wide} {
		b := startForkload(t, flags)
		truth := (b.TreeUnique - b.File) << 10
		if flags == wide {
			// Here the page tables, which forkload does not count, are 3% by themselves.
			truth += pageTables(append(b.Workers, b.Parent))
		}
		for _, detail := range []string{"detailed", "light"} {
			s := snap(t, "--detail", detail, strconv.Itoa(b.Parent))
			harness.Near(t, flags+": the footprint", s.footprint(), truth, 2)
			harness.Near(t, "shared memory", s.ledger("shared/forkload shm"), b.Shmem<<10, 0)
			if fileBacked := s.table("dumps").Sum("file_backed"); fileBacked < b.File<<10-mib/4 || fileBacked > b.File<<10+2*mib {
				t.Errorf("%d bytes are file-backed, and %d KiB were built", fileBacked, b.File)
			}
			worker := s.table("processes").Where("pid", b.Workers[0]).One(t)
			harness.Near(t, "a worker's RSS", worker.Int("rss"), b.WorkerRSS<<10, 4)
			harness.Near(t, "a worker's USS", worker.Int("uss"), b.WorkerPrivate<<10, 2)
		}
	}
}

func TestBackgroundDetailIsMarkedAsAnEstimate(t *testing.T) {
	s := snap(t, "--detail", "background", ready(t, hardcase(t, "read_shared")))
	harness.Near(t, "the footprint", s.footprint(), size, 2)
	if s.summary()["estimated"] != true || s.table("processes").One(t)["pss"] != nil || len(s.table("maps")) != 0 {
		t.Errorf("cheap counters pass for more:\n%s", s.answer)
	}
}

func TestWhatIsExclusiveToPartOfAFamily(t *testing.T) {
	testenv.Root(t)
	b := startForkload(t, "-n 4 -k 8 -c 64 -u 4")
	var workers []string
	for _, pid := range b.Workers {
		workers = append(workers, strconv.Itoa(pid))
	}
	s := snap(t, workers...)
	harness.Near(t, "the exclusive part", s.table("dumps").Sum("exclusive"), 4*b.WorkerPrivate<<10+pageTables(b.Workers), 2)
	harness.Says(t, s.answer, "is exclusive to the target")

	// Here the members share pages with each other and with nobody else.
	daemon := exec.Command(testenv.Program(t, "python3"), "-c", `
import os, sys
if os.fork() == 0:
    table = b"x" * (64 << 20)
    if os.fork() != 0:
        print(os.getpid(), flush=True)
sys.stdin.read()`)
	if exclusive := snap(t, ready(t, daemon)).table("dumps").Sum("exclusive"); exclusive < size || exclusive > size+4*mib {
		t.Errorf("%d bytes are exclusive, want about %d", exclusive, size)
	}
}

// The jobs of burst.mk overlap fully only for moments, and on a busy machine
// perhaps never. So no run may be too high, and one of a few must be right.
func TestThePeakOfAParallelBuild(t *testing.T) {
	const truth = 2 * 200 * mib
	var best int64
	for attempt := 0; attempt < 4 && best < truth*95/100; attempt++ {
		file := newFile(t)
		result := harness.Memcensus(t, "run", "-o", file, "--", testenv.Program(t, "make"), "-j2", "-f", harness.Workload(t, "burst.mk"))
		best = max(best, harness.Summary(t, file).Int("peak_footprint"))
		harness.Says(t, result.Stderr, "dd ×2")
		harness.CheckSums(t, file)
	}
	harness.Near(t, "the peak", best, truth, 5)
}

func TestWorkersThatLoseTheirSharingAreNamed(t *testing.T) {
	server := []string{testenv.Program(t, "/usr/bin/python3"), harness.Workload(t, "cowserver.py")}
	for _, how := range []string{"run", "record"} {
		t.Run(how, func(t *testing.T) {
			file := newFile(t)
			command := exec.Command(server[0], server[1])
			if how == "run" {
				command = harness.Command(t, append([]string{"run", "--interval", "200ms", "-o", file}, server...)...)
			}
			program := harness.Start(t, command)
			pids := strings.Fields(program.Line())
			recorder := program
			if how == "record" {
				recorder = harness.Start(t, harness.Command(t, "record", "--interval", "200ms", "-o", file, pids[0]))
				harness.WaitForDump(t, file)
			}
			for range 4 {
				program.Say("")
				program.Line()
			}
			harness.Memcensus(t, "ctl", "--recorder", recorder.PID(), "dump")
			program.Finish()
			answer := recorder.Wait().Stderr
			harness.Says(t, answer, "unsharing: python3 (pid ")
			harness.Says(t, answer, "The 4 children of python3 (pid "+pids[0]+") gained")
			harness.Says(t, answer, "newly allocated, most of that by python3 (pid "+pids[3]+")")
			harness.Says(t, answer, "python/heap/list")

			found := harness.Table(t, file, "findings").Where("kind", "unsharing")
			if len(found) != 2 {
				t.Fatalf("want workers 1 and 3 of %v, got %v", pids[1:], found)
			}
			processes := harness.Table(t, file, "processes")
			for _, worker := range []int{1, 3} {
				pid := number(t, pids[1+worker])
				harness.Near(t, "what was copied", found.Where("pid", pid).One(t).Int("bytes"), processes.Where("pid", pid).One(t).Int("private_dirty"), 3)
			}
			harness.CheckSums(t, file)
		})
	}
}

func TestAParentThatRewritesWhatItsChildHoldsIsNamed(t *testing.T) {
	file := newFile(t)
	program := harness.Start(t, hardcase(t, "parent_rewrites"))
	pid := program.Line()
	recorder := harness.Start(t, harness.Command(t, "record", "-o", file, pid))
	waitForRecorder(t, recorder)
	program.Say("")
	program.Line()
	harness.Memcensus(t, "ctl", "--recorder", recorder.PID(), "dump")
	harness.Near(t, "what was copied", harness.Table(t, file, "findings").Where("pid", number(t, pid)).One(t).Int("bytes"), size, 2)
}

func TestAKilledProcessIsAFinding(t *testing.T) {
	file := newFile(t)
	// The victim is a grandchild, which its own parent reaps at once.
	recorder := harness.Start(t, harness.Command(t, "run", "--interval", "50ms", "-o", file, "sh", "-c", harness.Workload(t, "hardcase.c")+" plain; exit 0"))
	pid := number(t, recorder.Line())
	harness.WaitForDump(t, file)
	if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	answer := recorder.Wait().Stderr
	finding := harness.Table(t, file, "findings").Where("kind", "killed").Where("pid", pid).One(t)
	harness.Near(t, "its size", finding.Int("bytes"), size, 2)
	harness.Says(t, answer, "was killed by SIGKILL")
	harness.Says(t, answer, "holding 64.0 MiB anonymous")
	harness.Table(t, file, "events").Where("pid", pid).Where("kind", "exit").Where("name", "SIGKILL").One(t)
}

func TestPeakRSSCoversTheTimeSinceThePreviousDump(t *testing.T) {
	for _, flags := range [][]string{nil, {"--reset-peak"}} {
		file := newFile(t)
		program := harness.Start(t, hardcase(t, "on_demand"))
		pid := program.Line()
		recorder := harness.Start(t, harness.Command(t, append([]string{"record", "-o", file, "--interval", "1h", "--poll", "1h", pid}, flags...)...))
		peakRSS := func() int64 {
			var rows harness.Rows
			harness.Decode(t, harness.Memcensus(t, "ctl", "--recorder", recorder.PID(), "dump", "--format", "json").Stdout, &rows)
			return rows.One(t).Int("peak_rss")
		}
		waitForRecorder(t, recorder)
		for range 2 { // up and down again, unseen by any poll
			program.Say("")
			program.Line()
		}
		if first, second := peakRSS(), peakRSS(); first < size || second > size/8 {
			t.Errorf("%v: the peaks are %d and then %d", flags, first, second)
		}
		kernelsPeak := sumKiB("/proc/"+pid+"/status", "VmHWM")
		if wasReset := kernelsPeak < size; wasReset != (flags != nil) {
			t.Errorf("%v: the kernel's own peak is %d", flags, kernelsPeak)
		}
	}
}
