package spikes

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

const worker, spiker = `process = "worker"`, `process = "spiker"`

func TestASpikeBetweenPollsRaisesThePeak(t *testing.T) {
	for name, begin := range map[string]func(*testing.T) *subject{
		"run":                   func(t *testing.T) *subject { return run(t, harness.Unprivileged) },
		"record":                func(t *testing.T) *subject { return record(t, harness.Unprivileged, "sleep") },
		"among 60,000 mappings": func(t *testing.T) *subject { return record(t, asWeAre, "mappings 60000") },
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t)
			s.do("hold 20")
			harness.WaitForDump(t, s.file)
			answer := s.unseen("anon 200").finish()
			harness.Says(t, answer, "Peak footprint at least 22")
			harness.Says(t, answer, "The peak fell between two polls: spiker")
			harness.Near(t, "the peak", peakOf(t, s.file), 220*mib, 2)
			harness.Near(t, "its peak", expect(t, s.file, spiker, 200, false).Int("measured"), 220*mib, 2)
			line := harness.Table(t, s.file, "timeline")
			top := slices.IndexFunc(line, func(point harness.Row) bool { return point.Int("footprint") > 200*mib })
			harness.Near(t, "the line after it", line[top+1].Int("footprint"), 20*mib, 5)
			expect(t, s.file, "", 200, false)
			expect(t, s.file, "", 240, true)
			expect(t, s.file, `path = "anonymous"`, 100, nil)
		})
	}
}

func TestAGapIsRecorded(t *testing.T) {
	s := record(t, asWeAre, "sleep")
	s.unseen("sleep 0 1000").finish()
	gaps := harness.Table(t, s.file, "events").Where("kind", "gap")
	isLong := func(cell any) bool {
		seconds, _ := strconv.ParseFloat(fmt.Sprint(cell), 64)
		return seconds >= 1
	}
	longest := harness.Summary(t, s.file)["longest_gap"]
	if !isLong(longest) || !slices.ContainsFunc(gaps, func(gap harness.Row) bool { return isLong(gap["duration"]) }) {
		t.Errorf("the longest gap is %v, and the gaps are %v", longest, gaps)
	}
	expect(t, s.file, "", 1, true) // nothing happened in it
}

func TestAPeakFromBeforeTheRecordingIsNotItsPeak(t *testing.T) {
	s := record(t, asWeAre, "anon 200")
	s.finish()
	expect(t, s.file, "", 2, true)
	expect(t, s.file, spiker, 2, true)
}

func TestASpikeBelowAnOldHighWaterMarkDoesNotPass(t *testing.T) {
	s := record(t, asWeAre, "anon 200")
	s.unseen("anon 100").finish()
	harness.Says(t, expect(t, s.file, "", 50, nil).Text("reason"), "may have reached 100 MiB")
	expect(t, s.file, spiker, 50, nil)
	expect(t, s.file, "", 120, true)

	s = record(t, asWeAre, "anon 200", "--reset-peak")
	s.unseen("anon 100").finish()
	expect(t, s.file, "", 95, false)
}

func TestTheHeapsPeakShowsSuchASpikeIfItWasTouched(t *testing.T) {
	for command, want := range map[string]bool{"malloc 100": false, "reserve 100": true} {
		s := record(t, asWeAre, "anon 200", "--heap")
		s.unseen(command).finish()
		expect(t, s.file, "", 95, want)
		expect(t, s.file, spiker, 95, want)
	}
}

func TestAMappedFileIsNoSpike(t *testing.T) {
	s := run(t, asWeAre)
	s.unseen("read-file 200").finish()
	expect(t, s.file, "", 40, true)
	if peakOf(t, s.file) > 2*mib {
		t.Errorf("reading a file made a peak of %d", peakOf(t, s.file))
	}
	s = run(t, asWeAre)
	s.unseen("write-file 60").finish()
	if peakOf(t, s.file) > 2*mib {
		t.Errorf("writing a file made a peak of %d", peakOf(t, s.file))
	}
}

func TestASpikeOfHugePagesDoesNotPass(t *testing.T) {
	if mode, _ := os.ReadFile("/sys/kernel/mm/transparent_hugepage/enabled"); len(mode) == 0 || strings.Contains(string(mode), "[never]") {
		testenv.Unavailable(t, "transparent huge pages are off")
	}
	s := run(t, asWeAre)
	s.unseen("huge 200").finish()
	// Which of the two it is depends on the huge pages that other programs got meanwhile.
	spikes := harness.Table(t, s.file, "spikes").Where("process", "spiker")
	harness.Near(t, "the spike", max(spikes.Sum("at_least"), spikes.Sum("possible")), 200*mib, 2)
	if result := harness.Try(t, harness.Command(t, "check", s.file, "--max-peak", "190M")); result.Code() == 0 {
		t.Errorf("it passed:\n%s", result.Stdout)
	}
}

func TestSharedMemoryThatNoDumpSawCounts(t *testing.T) {
	s := record(t, asWeAre, "mappings 60000")
	s.do("shared 200 100")
	s.finish()
	harness.Near(t, "the peak", peakOf(t, s.file), 200*mib, 3)
	expect(t, s.file, "", 240, true)

	s = run(t, asWeAre)
	s.unseen("shared 200").finish()
	harness.Near(t, "the peak", peakOf(t, s.file), 200*mib, 3)
}

func TestWorkersBetweenTwoDumpsBreakTheirBudgets(t *testing.T) {
	file := filepath.Join(harness.Dir(t), "x.census")
	// The earlier peak keeps the workers from causing a dump.
	harness.Memcensus(t, "run", "-q", "-o", file, "--interval", "1h", "--", harness.Workload(t, "spiker.c"), "anon", "200", "500", "workers", "30", "300")
	harness.Near(t, "their sum", expect(t, file, worker, 80, false).Int("measured"), 90*mib, 3)
	harness.Near(t, "each", expect(t, file, worker+"\neach = true", 10, false).Int("measured"), 30*mib, 3)
	expect(t, file, worker, 108, true)
	expect(t, file, worker+"\neach = true", 36, true)
}

func TestAShortCommandHasItsTruePeak(t *testing.T) {
	eachUser(t, func(t *testing.T, user func(*exec.Cmd) *exec.Cmd) {
		for _, size := range []int64{3, 8} {
			file := filepath.Join(harness.Dir(t), "x.census")
			result := harness.Try(t, user(harness.Command(t, "run", "-o", file, "--poll", "1s", "--max-peak", "2M", "--",
				harness.Workload(t, "spiker.c"), "anon", strconv.FormatInt(size, 10), "0")))
			if peak := peakOf(t, file); result.Code() != 3 || max(peak-size*mib, size*mib-peak) > mib/2 {
				t.Errorf("%d MiB gave a peak of %d and the status %d:\n%s", size, peak, result.Code(), result.Stderr)
			}
		}
	})
}

func TestAChildThatNoPollSawDoesNotPass(t *testing.T) {
	eachUser(t, func(t *testing.T, user func(*exec.Cmd) *exec.Cmd) {
		s := run(t, user)
		s.unseen("child 300").finish()
		expect(t, s.file, "", 200, false)
		expect(t, s.file, "", 360, true)

		s = record(t, user, "sleep")
		s.unseen("child 300").finish()
		if len(harness.Table(t, s.file, "spikes").Where("evidence", "exit accounting")) == 0 {
			harness.Says(t, expect(t, s.file, "", 200, nil).Text("reason"), "may have reached")
			expect(t, s.file, spiker, 200, nil)
			return
		}
		harness.Near(t, "the peak", expect(t, s.file, "", 200, false).Int("measured"), 300*mib, 1)
		harness.Near(t, "its peak", expect(t, s.file, worker, 200, false).Int("measured"), 300*mib, 1)
		expect(t, s.file, spiker, 2, true)
	})
}

func TestServeKeepsSpikesToo(t *testing.T) {
	name := fmt.Sprint("spiker", os.Getpid())
	path, config := filepath.Join(t.TempDir(), name), filepath.Join(t.TempDir(), "serve.toml")
	if err := os.Symlink(harness.Workload(t, "spiker.c"), path); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(config, fmt.Appendf(nil, "interval = \"200ms\"\n[[target]]\nprogram = \"shop\"\nname = \"^%s$\"", name), 0o600); err != nil {
		t.Fatal(err)
	}
	s := &subject{t: t, spiker: harness.Start(t, exec.Command(path))}
	daemon := harness.StartDaemon(t, "--config", config)
	harness.Eventually(t, "it has a recording", func() bool {
		files, _ := filepath.Glob(filepath.Join(daemon.Dir, "recordings", "shop", "*.census"))
		s.file, s.recorder = strings.Join(files, ""), daemon.Program
		return len(files) == 1
	})
	harness.WaitForDump(t, s.file)
	s.unseen("anon 100")
	harness.WaitForDump(t, s.file)
	harness.Near(t, "the peak", peakOf(t, s.file), 100*mib, 2)
	expect(t, s.file, fmt.Sprintf("process = %q", name), 90, false)
}

func TestTheCommandsOwnPeakIsNotOurs(t *testing.T) {
	testenv.Program(t, "perl")
	// The fifth word of a struct rusage is ru_maxrss.
	script := fmt.Sprintf(`my $u = "\0" x 256; syscall(%d, 0, $u); print((unpack "q5", $u)[4])`, unix.SYS_GETRUSAGE)
	// The shell forks, so that the figure alone is not that of this test.
	alone, _ := strconv.Atoi(harness.Run(t, exec.Command("sh", "-c", `perl -e "$0"; true`, script)).Stdout)
	under, _ := strconv.Atoi(harness.Memcensus(t, "run", "-q", "-o", filepath.Join(t.TempDir(), "x.census"), "--", "perl", "-e", script).Stdout)
	harness.Near(t, "ru_maxrss", int64(under)<<10, int64(alone)<<10, 20)
}

func TestAPoolOfWorkersPassesAGenerousBudget(t *testing.T) {
	const script = "import multiprocessing, time; multiprocessing.Pool(3).map(time.sleep, [1.5] * 3)"
	harness.Run(t, harness.Unprivileged(harness.Command(t, "run", "-o", filepath.Join(harness.Dir(t), "x.census"), "--max-peak", "200M", "--",
		testenv.Program(t, "/usr/bin/python3"), "-c", script)))
}

func TestCtlInsideTheTargetIsNoSpike(t *testing.T) {
	eachUser(t, func(t *testing.T, user func(*exec.Cmd) *exec.Cmd) {
		harness.Run(t, user(harness.Command(t, "run", "-o", filepath.Join(harness.Dir(t), "x.census"), "--poll", "1s", "--max-peak", "3M", "--",
			"sh", "-c", `sleep 0.1; "$0" ctl mark a; "$0" ctl mark b; sleep 0.1`, harness.Binary(t))))
	})
}

func TestATargetThatEndsDuringAGapDoesNotPass(t *testing.T) {
	s := record(t, harness.Unprivileged, "sleep")
	resume := s.suspend()
	s.do("anon 100;sleep 0 150")
	s.spiker.Finish()
	resume()
	s.recorder.Wait()
	expect(t, s.file, "", 50, nil)
}

func TestNoCollectionIsForcedBesideABudgetOnSizes(t *testing.T) {
	const script = "import time\nfor _ in range(600): [[]]; time.sleep(0.01)"
	for flags, want := range map[string]bool{"--no-leaks": true, "--no-leaks --max-peak 1G": false} {
		file := filepath.Join(harness.Dir(t), "x.census")
		harness.Try(t, harness.Command(t, slices.Concat([]string{"run", "-q", "-o", file}, strings.Fields(flags), []string{"--", testenv.Program(t, "/usr/bin/python3"), "-c", script})...))
		if forced := harness.Table(t, file, "events").Where("name", "requested garbage collection"); len(forced) > 0 != want {
			t.Errorf("%s forced %d collections", flags, len(forced))
		}
	}
}
