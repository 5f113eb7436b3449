package android

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/format/perfetto"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

const (
	app       = "com.androidperformance.memorylab"
	mainPID   = 20602
	workerPID = 22861

	psHeader = "USER PID PPID VSZ RSS WCHAN ADDR S NAME\n" +
		"root 1 0 10782796 4304 0 0 S init\n" +
		"u0_a7 900 612 14000000 90000 0 0 S " + app + "2\n"
	psMain   = "u0_a211 20602 612 16000000 421296 0 0 S " + app + "\n"
	psWorker = "u0_a211 22861 612 15000000 200000 0 0 S " + app + ":sync\n"
)

// device is the folder from which the stand-in for adb answers.
type device struct {
	*testing.T
	dir string
}

func newDevice(t *testing.T) device {
	t.Helper()
	t.Parallel()
	d := device{t, t.TempDir()}
	if err := os.Mkdir(d.path("stored"), 0o700); err != nil {
		t.Fatal(err)
	}
	d.set("ps", psHeader+psMain)
	d.replay("meminfo.20602", "meminfo-recent.txt")
	d.replay("smaps.20602", "meminfo-recent.smaps.gz")
	d.replay("meminfo.22861", "meminfo-android-6.0.txt")
	return d
}

func (d device) path(name string) string { return filepath.Join(d.dir, name) }

func (d device) set(name, content string) {
	if err := os.Rename(write(d.T, d.path("next"), []byte(content)), d.path(name)); err != nil {
		d.Fatal(err)
	}
}

func (d device) replay(name, from string) { d.set(name, string(read(d.T, sample(d.T, from)))) }

func (d device) command(args ...string) *exec.Cmd {
	command := harness.Command(d, args...)
	command.Env = append(os.Environ(), "DEVICE="+d.dir, "PATH="+testenv.Repo("test", "android", "testdata")+":"+os.Getenv("PATH"))
	command.Dir = d.dir
	return command
}

func (d device) calls() string {
	calls, _ := os.ReadFile(d.path("calls"))
	return string(calls)
}

// awaitMore waits until adb has been called twice more with some words.
func (d device) awaitMore(words string) {
	before := strings.Count(d.calls(), words)
	harness.Eventually(d, "calls of "+words, func() bool { return strings.Count(d.calls(), words) >= before+2 })
}

func (d device) start(args ...string) (wait func() (stderr string, code int), process *os.Process) {
	var stderr bytes.Buffer
	command := d.command(args...)
	command.Stderr = &stderr
	if err := command.Start(); err != nil {
		d.Fatal(err)
	}
	d.Cleanup(func() { _ = command.Process.Kill() })
	return func() (string, int) {
		defer time.AfterFunc(time.Minute, func() { _ = command.Process.Kill() }).Stop()
		_ = command.Wait()
		return stderr.String(), command.ProcessState.ExitCode()
	}, command.Process
}

func (d device) checkNothingIsLeft() {
	d.Helper()
	left, _ := filepath.Glob(d.path("stored/*"))
	if _, err := os.Stat(d.path("session")); len(left) > 0 || err == nil {
		d.Errorf("a session or these files are left on the device: %v", left)
	}
}

func TestSnapMeasuresEveryProcessOfTheApp(t *testing.T) {
	d := newDevice(t)
	d.set("ps", psHeader+psWorker+psMain)
	d.set("old", "")
	answer := harness.Run(t, d.command("snap", "--adb", app, "--adb-serial", "emulator-5554", "-o", "app.census")).Stdout
	harness.Says(t, answer, "Android counts a total PSS")
	harness.Says(t, answer, "debuggable")
	harness.Says(t, d.calls(), "-s emulator-5554 shell dumpsys meminfo --local 20602")

	file := d.path("app.census")
	usage := harness.Table(t, file, "usage")
	checkUsage(t, usage.Where("pid", mainPID).One(t), recentUsage)
	checkUsage(t, usage.Where("pid", workerPID).One(t), map[string]int64{"java": 17976})
	if maps := harness.Table(t, file, "maps"); len(usage) != 2 || len(maps) < 1000 {
		t.Errorf("got %d processes and %d mappings", len(usage), len(maps))
	}
	harness.CheckSums(t, file)
}

func TestRecordFollowsProcessesUntilTheAppEnds(t *testing.T) {
	d := newDevice(t)
	wait, _ := d.start("record", "--adb", app, "--interval", "20ms", "-o", "app.census")
	d.awaitMore("--local 20602")
	d.set("ps", psHeader+psMain+psWorker)
	d.awaitMore("--local 22861")
	d.set("ps", psHeader)
	if stderr, code := wait(); code != 0 || !strings.Contains(stderr, "Peak footprint") {
		t.Fatalf("exit code %d: %s", code, stderr)
	}

	file := d.path("app.census")
	checkUsage(t, harness.Table(t, file, "usage", "--at", "first").One(t), recentUsage)
	events := harness.Table(t, file, "events")
	events.Where("kind", "start").Where("pid", workerPID).One(t)
	if peak := harness.Table(t, file, "processes"); len(peak) != 2 || len(events.Where("kind", "exit")) != 2 {
		t.Errorf("got %v at the peak, and the events %v", peak, events)
	}
	if calls := d.calls(); strings.Contains(calls, "perfetto") || strings.Contains(calls, "dumpheap") || strings.Contains(calls, "kill") {
		t.Errorf("no flag asked to enter the app, but adb got\n%s", calls)
	}
	harness.CheckSums(t, file)
}

// leakTrace has two profiles, in which leak holds 1 MiB and then 3.
func leakTrace() string {
	var trace strings.Builder
	w := perfetto.NewWriter(&trace)
	_ = w.Begin(model.Info{})
	w.Proc(model.ProcessInfo{ID: 1, Image: model.Image{PID: mainPID}})
	stack := &model.Stack{Frames: []*model.Frame{{Lines: []model.Line{{Function: "leak"}}}}}
	for n, bytes := range []int64{harness.MiB, 3 * harness.MiB} {
		profile := model.Profile{Heap: "libc.malloc", Interval: 8192, Samples: []model.Sample{{Stack: stack, AllocatedBytes: bytes, AllocatedCount: 1}}}
		dump := &model.Dump{Time: time.Duration(n) * time.Millisecond, Processes: []model.ProcessSample{{Proc: 1, Report: model.Report{Profiles: []model.Profile{profile}}}}}
		w.Dump(dump, model.Totals{Processes: 1, LiveHeap: model.Known(bytes)})
	}
	_ = w.End(nil)
	return trace.String()
}

func TestAnInterruptedRecordingGetsItsHeapProfilesAndHeapDump(t *testing.T) {
	d := newDevice(t)
	d.set("trace", leakTrace())
	d.replay("hprof", "dialer.hprof")
	wait, process := d.start("record", "--adb", app, "--interval", "20ms", "--heap-interval", "8K", "--heap-dump", "-o", "app.census")
	d.awaitMore("--local 20602")
	_ = process.Signal(syscall.SIGINT)
	if stderr, code := wait(); code != 0 || !strings.Contains(stderr, "leak") || !strings.Contains(stderr, "Wrote ") {
		t.Fatalf("exit code %d: %s", code, stderr)
	}
	harness.Says(t, d.calls(), `sampling_interval_bytes: 8192 shmem_size_bytes: 8388608 process_cmdline: "`+app+`" continuous`)
	d.checkNothingIsLeft()

	file := d.path("app.census")
	for at, want := range map[string]int64{"first": harness.MiB, "last": 3 * harness.MiB} {
		if row := harness.Table(t, file, "stacks", "--at", at).One(t); row.Int("live_bytes") != want || row.Int("pid") != mainPID || row.Text("heap") != "malloc" {
			t.Errorf("the %s profile has %v, want %d live bytes", at, row, want)
		}
	}
	checkUsage(t, harness.Table(t, file, "usage", "--at", "last").One(t), recentUsage)
	pulled := harness.Table(t, file, "events").Where("kind", "heap-dump").One(t).Text("name")
	if !bytes.Equal(read(t, pulled), read(t, d.path("hprof"))) {
		t.Error("the heap dump differs from the device's")
	}
}

func TestDumpAboveTakesOneHeapDump(t *testing.T) {
	d := newDevice(t)
	d.replay("hprof", "dialer.hprof")
	harness.Run(t, d.command("record", "--adb", app, "--duration", "100ms", "--interval", "20ms", "--dump-above", "100M", "--heap-dump", "-o", "app.census"))
	harness.Table(t, d.path("app.census"), "events").Where("kind", "heap-dump").One(t)
	harness.Table(t, d.path("app.census"), "events").Where("name", "above 100 MiB").One(t)
	harness.Table(t, d.path("app.census"), "dumps").Where("trigger", "explicit").Where("detail", "detailed").One(t)
}

func TestHeapPullsADumpAndAnalysesIt(t *testing.T) {
	d := newDevice(t)
	d.replay("hprof", "dialer.hprof")
	var classes harness.Rows
	result := harness.Run(t, d.command("heap", "--adb", app, "-o", "app.hprof", "--class", "DialerApplication", "--format", "json"))
	harness.Decode(t, result.Stdout, &classes)
	classes.Where("class", "com.android.dialer.DialerApplication").One(t)
	d.checkNothingIsLeft()
}

func TestALostDeviceLeavesWhatWasRecorded(t *testing.T) {
	d := newDevice(t)
	wait, _ := d.start("record", "--adb", app, "--interval", "20ms", "-o", "app.census")
	d.awaitMore("--local 20602")
	d.set("complaint", "adb: device offline")
	if stderr, code := wait(); code != 1 || !strings.Contains(stderr, "device offline") || !strings.Contains(stderr, "Peak footprint") {
		t.Errorf("exit code %d: %s", code, stderr)
	}
	checkUsage(t, harness.Table(t, d.path("app.census"), "usage").One(t), recentUsage)
}

// hang makes the next call of adb block, and returns its pid.
func (d device) hang() (pid int) {
	d.set("hangs", "")
	harness.Eventually(d, "a call that hangs", func() bool {
		text, _ := os.ReadFile(d.path("hung"))
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid > 0
	})
	return pid
}

func TestOneInterruptEndsACallThatHangs(t *testing.T) {
	for _, args := range []string{"record --interval 20ms -o app.census", "snap"} {
		t.Run(args, func(t *testing.T) {
			d := newDevice(t)
			isRecord := args != "snap"
			if !isRecord {
				d.set("hangs", "")
			}
			wait, process := d.start(append(strings.Fields(args), "--adb", app)...)
			if isRecord {
				d.awaitMore("--local 20602")
			}
			adb, began := d.hang(), time.Now()
			_ = process.Signal(syscall.SIGINT)
			stderr, code := wait()
			if time.Since(began) > 30*time.Second || isRecord && (code != 0 || !strings.Contains(stderr, "Peak footprint")) {
				t.Errorf("exit code %d after %v: %s", code, time.Since(began), stderr)
			}
			harness.Eventually(t, "the end of adb", func() bool {
				command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", adb))
				return len(command) == 0
			})
		})
	}
}

func TestAHeapDumpIsTakenEvenIfTheProfilesAreMissing(t *testing.T) {
	d := newDevice(t)
	d.set("trace", "")
	d.replay("hprof", "dialer.hprof")
	result := harness.Try(t, d.command("record", "--adb", app, "--duration", "1ms", "--heap", "--heap-dump", "-o", "app.census"))
	harness.Says(t, result.Stderr, "profileable")
	harness.Table(t, d.path("app.census"), "events").Where("kind", "heap-dump").One(t)
}

func TestEachFailureNamesItsFix(t *testing.T) {
	for _, c := range []struct {
		name, file, content, args, says string
		code                            int
	}{
		{"no device", "complaint", "adb: no devices/emulators found", "snap", "USB debugging", 1},
		{"two devices", "complaint", "adb: more than one device/emulator", "snap", "--adb-serial", 1},
		{"not allowed", "complaint", "adb: device unauthorized.", "record", "dialog", 1},
		{"not running", "ps", psHeader, "record", "is not running", 1},
		{"no table", "meminfo.20602", "Can't find service: meminfo", "snap --table processes", "Can't find service", 0},
		{"release build", "", "", "heap", "debuggable", 1},
		{"before Android 10", "", "", "record --heap", "Android 10", 1},
		{"not profileable", "trace", "", "record --heap --duration 1ms -o kept", "profileable", 1},
		{"two targets", "", "", "snap 1", "one target", 2},
		{"flag for Linux", "", "", "record --poll 1s", "--poll does not apply", 2},
		{"no package", "", "", "snap --adb a;b", "not the name of a package", 2},
		{"odd buffer", "", "", "record --heap-buffer 3M", "a power of two", 2},
		{"viewer of a stopped app", "ps", psHeader, "view --no-open", "is not running", 1},
		{"top in a script", "", "", "top", "memcensus snap --adb " + app, 2},
	} {
		t.Run(c.name, func(t *testing.T) {
			d := newDevice(t)
			if c.file != "" {
				d.set(c.file, c.content)
			}
			result := harness.Try(t, d.command(append(strings.Fields(c.args), "--adb", app)...))
			harness.Says(t, result.Stdout+result.Stderr, c.says)
			if result.Code() != c.code {
				t.Errorf("exit code %d, want %d", result.Code(), c.code)
			}
			for _, pattern := range []string{"*.census", "*.hprof"} {
				if left, _ := filepath.Glob(d.path(pattern)); len(left) > 0 {
					t.Errorf("%v is left behind", left)
				}
			}
			d.checkNothingIsLeft()
		})
	}
}

func TestAMissingADBIsNamed(t *testing.T) {
	command := harness.Command(t, "snap", "--adb", app)
	command.Env = []string{"PATH=" + t.TempDir()}
	harness.Says(t, harness.Try(t, command).Stderr, "needs the program adb")
}
