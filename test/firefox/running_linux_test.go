package firefox

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/memcensus/memcensus/test/harness"
)

// running is a Firefox that memcensus did not start.
type running struct {
	*firefox
	*marionette
	pid string
	// snapshot is a detailed dump of it.
	snapshot string
}

// The steps share one browser, and the later ones damage it.
func TestRunningFirefox(t *testing.T) {
	r := &running{firefox: newFirefox(t, marionetteFlags...)}
	site := serve(t)
	r.pid = r.start(t).PID()
	r.marionette = r.connect(t)
	r.navigate(t, site.Origin)
	var answer string
	r.snapshot, answer = snap(t, r.pid)

	t.Run("the answer", func(t *testing.T) {
		harness.Says(t, answer, "array-buffer")
		harness.Says(t, answer, "fork server writes no memory report")
	})
	t.Run("the page's 32 MiB", func(t *testing.T) { checkAllocation(t, r.snapshot) })
	t.Run("ledger", r.testLedger)
	t.Run("less detail", r.testLessDetail)
	t.Run("minimize", r.testMinimize)
	t.Run("record", r.testRecord)
	t.Run("a child is never signalled", r.testChildAsTarget)
	t.Run("a killed recorder leaves no report", r.testKilledRecorder)
	t.Run("hung process", r.testHungProcess)
	t.Run("about:memory opens exports", r.testExports)
}

// checkAllocation finds the page's arrays in its window, in its process, and nowhere else.
func checkAllocation(t *testing.T, file string, flags ...string) {
	t.Helper()
	pid := int(processOf(t, file, "127.0.0.1", flags...).Int("pid"))
	nodes := harness.Table(t, file, "nodes", flags...).Where("leaf", true)
	arrays := containing(nodes, `explicit/window-objects/top(http:\\127.0.0.1:`, "/array-buffer").One(t)
	if arrays.Int("size") != allocated || arrays.Int("effective_size") != allocated || arrays.Int("pid") != int64(pid) || arrays.Text("kind") != "heap" {
		t.Errorf("want 32 MiB of the heap of pid %d, got %v", pid, arrays)
	}
	if again := containing(nodes.Where("pid", pid), "js-main-runtime/", "/array-buffer").One(t); again["effective_size"] != nil {
		t.Errorf("a view has an effective size: %v", again)
	}
	if row := harness.Table(t, file, "ledger", flags...).Where("path", "malloc/"+arrays.Text("path")).One(t); row.Int("bytes") != allocated {
		t.Errorf("the ledger has %v", row)
	}
}

func (r *running) testLedger(t *testing.T) {
	harness.CheckSums(t, r.snapshot)
	r.checkNoFilesLeft(t)
	// The page has touched what it allocated, so Firefox's figures should meet the kernel's.
	process := processOf(t, r.snapshot, "127.0.0.1")
	rows := harness.Table(t, r.snapshot, "ledger").Where("pid", int(process.Int("pid")))
	for _, closing := range []string{"(claimed, not resident)", "anonymous/(unattributed)"} {
		if bytes := containing(rows, closing).Sum("bytes"); max(bytes, -bytes) > process.Int("footprint")/4 {
			t.Errorf("%s is %d of %d bytes", closing, bytes, process.Int("footprint"))
		}
	}
	if walked := harness.Table(t, r.snapshot, "nodes").Where("pid", int(process.Int("pid"))).Under("malloc"); len(walked) > 0 {
		t.Errorf("glibc's heap was walked too: %v", walked)
	}
}

func (r *running) testLessDetail(t *testing.T) {
	rows := len(harness.Table(t, r.snapshot, "nodes"))
	for _, detail := range []string{"light", "background"} {
		file, _ := snap(t, "--detail", detail, r.pid)
		harness.CheckSums(t, file)
		pid := int(processOf(t, file, "127.0.0.1").Int("pid"))
		windows := harness.Table(t, file, "ledger").Where("pid", pid).Under("malloc/explicit/window-objects")
		harness.Near(t, detail+": the windows' heap", windows.Sum("bytes"), allocated, 5)
		fewer := len(harness.Table(t, file, "nodes"))
		if fewer >= rows {
			t.Errorf("%s has %d nodes, and the level above %d", detail, fewer, rows)
		}
		rows = fewer
	}
}

func (r *running) testMinimize(t *testing.T) {
	// Minimizing sends this notification, which nothing else here does.
	inChrome := func(script string) string {
		r.call(t, "Marionette:SetContext", map[string]any{"value": "chrome"})
		defer r.call(t, "Marionette:SetContext", map[string]any{"value": "content"})
		return r.run(t, script)
	}
	inChrome(`window.minimized = 0; Services.obs.addObserver(() => window.minimized++, "after-minimize-memory-usage")`)
	file, _ := snap(t, "--minimize", r.pid)
	if count := inChrome(`return String(window.minimized)`); count != "1" {
		t.Errorf("Firefox minimized %s times", count)
	}
	checkAllocation(t, file)
	r.checkNoFilesLeft(t)
}

func (r *running) testRecord(t *testing.T) {
	theirs := filepath.Join(r.tempDir, "unified-memory-report-1-"+r.pid+".json.gz")
	if err := os.WriteFile(theirs, []byte("someone else's report"), 0o644); err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(t.TempDir(), "record.census")
	harness.Memcensus(t, "record", "--browser", "--duration", "100ms", "-q", "-o", file, r.pid)
	checkAllocation(t, file, "--at", "last")
	if err := os.Remove(theirs); err != nil {
		t.Errorf("a report that was there before is gone: %v", err)
	}
	r.checkNoFilesLeft(t)
}

// The signal would kill the fork server.
func (r *running) testChildAsTarget(t *testing.T) {
	server := harness.Table(t, r.snapshot, "processes").Where("process", "forkserver").Where("ppid", number(r.pid)).One(t)
	_, answer := snap(t, strconv.FormatInt(server.Int("pid"), 10))
	harness.Says(t, answer, "only Firefox's parent process can be asked")
	if state := stateOf(int(server.Int("pid"))); state != "S" && state != "R" {
		t.Errorf("the fork server's state is %q", state)
	}
}

func (r *running) testKilledRecorder(t *testing.T) {
	pid := int(processOf(t, r.snapshot, "localhost").Int("pid"))
	stop(t, pid)
	snapping := harness.Start(t, harness.Command(t, "snap", "--browser", r.pid))
	harness.Eventually(t, "Firefox is writing a report", func() bool { return len(r.reportFiles()) > 0 })
	// The recorder makes the file private once it is waiting for it.
	harness.Eventually(t, "the recorder has seen it", func() bool {
		return slices.ContainsFunc(r.reportFiles(), func(name string) bool {
			info, err := os.Stat(name)
			return err == nil && info.Mode().Perm() == 0o600
		})
	})
	_ = snapping.Process.Kill()
	snapping.Wait()
	_ = syscall.Kill(pid, syscall.SIGCONT)
	harness.Eventually(t, "the report is gone", func() bool { return len(r.reportFiles()) == 0 })
}

func (r *running) testHungProcess(t *testing.T) {
	pid := int(processOf(t, r.snapshot, "localhost").Int("pid"))
	stop(t, pid)
	file, answer := snap(t, "--browser-timeout", "2s", r.pid)
	harness.Says(t, answer, "was unfinished when time ran out")
	processes := harness.Table(t, file, "processes")
	harness.Says(t, processes.Where("pid", pid).One(t).Text("missing"), "it is stopped")
	if parent := processes.Where("pid", number(r.pid)).One(t); parent.Int("footprint") == 0 {
		t.Errorf("the parent has no footprint: %v", parent)
	}
	harness.CheckSums(t, file)

	// Firefox finishes the report only now that memcensus has ended.
	_ = syscall.Kill(pid, syscall.SIGCONT)
	after, _ := snap(t, r.pid)
	checkAllocation(t, after)
	r.checkNoFilesLeft(t)

	stop(t, pid)
	file = filepath.Join(t.TempDir(), "crash.census")
	snapping := harness.Start(t, harness.Command(t, "snap", "--browser", "--table", "summary", "-o", file, r.pid))
	harness.Eventually(t, "Firefox is writing a report", func() bool { return len(r.reportFiles()) > 0 })
	_ = syscall.Kill(pid, syscall.SIGKILL)
	if result := snapping.Wait(); result.Code() != 0 {
		t.Fatal(result.Stderr)
	}
	harness.Says(t, harness.Table(t, file, "processes").Where("pid", pid).One(t).Text("missing"), "ended or crashed")
	checkAllocation(t, file)
	r.checkNoFilesLeft(t)
}

func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

func stateOf(pid int) string {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	_, rest, _ := strings.Cut(string(stat), ") ")
	state, _, _ := strings.Cut(rest, " ")
	return state
}

func stop(t *testing.T, pid int) {
	t.Helper()
	_ = syscall.Kill(pid, syscall.SIGSTOP)
	harness.Eventually(t, "the content process has stopped", func() bool { return stateOf(pid) == "T" })
}
