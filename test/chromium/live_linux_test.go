package chromium

import (
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/memcensus/memcensus/test/harness"
)

const (
	buffers    = "partition_alloc/partitions/array_buffer"
	bufferRows = "partition_alloc/array_buffer"
)

// knownPage holds 32 MiB, has a frame of another site with 8, and runs each script
// that the test sets as /order.js.
func knownPage(t *testing.T) *site {
	t.Helper()
	return serve(t, map[string]string{
		"/": `<title>Orchard</title><iframe src="OTHER-SITE/frame"></iframe><script>
			self.buffer = new Uint8Array(32 << 20).fill(1);
			onload = () => {` + say("loaded") + `};
			setInterval(async () => { const order = await fetch("/order.js"); if (order.ok) eval(await order.text()); }, 100);
		</script>`,
		"/frame": "<script>self.buffer = new Uint8Array(8 << 20).fill(1)</script>",
	})
}

func closedPort(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	_ = listener.Close()
	return listener.Addr().String()
}

func start(t *testing.T, args []string) *harness.Program {
	t.Helper()
	return harness.Start(t, exec.Command(args[0], args[1:]...))
}

func snap(t *testing.T, browser *harness.Program, flags ...string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "snap.census")
	harness.Memcensus(t, append([]string{"snap", "--browser", "--browser-timeout", "55s", "-o", file, browser.PID()}, flags...)...)
	return file
}

// checkKnownPage returns the pid of the page's renderer.
func checkKnownPage(t *testing.T, file string, at ...string) (pid int) {
	t.Helper()
	processes := harness.Table(t, file, "processes", at...)
	nodes, ledger := harness.Table(t, file, "nodes", at...).Where("path", buffers), harness.Table(t, file, "ledger", at...)
	for _, process := range processes.Where("type", "renderer") {
		for label, bytes := range map[string]int64{"Orchard": 32 * mib, "Subframe": 8 * mib} {
			if !strings.HasPrefix(process.Text("labels"), label) {
				continue
			}
			own := int(process.Int("pid"))
			harness.Near(t, label+"'s node", nodes.Where("pid", own).One(t).Int("size"), bytes, 1)
			harness.Near(t, label+"'s row", ledger.Where("pid", own).Under(bufferRows).Sum("bytes"), bytes, 1)
			// Had the bytes been counted twice, a closing row would take them back.
			for _, row := range ledger.Where("pid", own) {
				if row.Int("bytes") < -20*mib || strings.HasPrefix(row.Text("path"), "anonymous") && row.Int("bytes") > 24*mib {
					t.Errorf("%s's ledger has %v", label, row)
				}
			}
			if label == "Orchard" {
				pid = own
			}
		}
	}
	harness.Near(t, "all buffers", ledger.Under(bufferRows).Sum("bytes"), 40*mib, 1)
	if pid == 0 {
		t.Fatalf("no renderer is labelled with the page's title: %v", processes)
	}
	for _, root := range []string{"v8", "blink_gc", "malloc/live"} {
		if ledger.Where("pid", pid).Under(root).Sum("bytes") <= 0 {
			t.Errorf("the renderer's ledger has nothing under %s", root)
		}
	}
	return pid
}

func TestRunAsksTheBrowserThatItStarts(t *testing.T) {
	t.Parallel()
	s, file := knownPage(t), filepath.Join(t.TempDir(), "run.census")
	run := harness.Start(t, harness.Command(t, slices.Concat([]string{"run", "--browser", "--browser-timeout", "55s", "-o", file, "--", "env"}, harness.Chromium(t, s.Origin))...))
	s.await(t, "loaded")
	harness.Eventually(t, "a scheduled dump has the page's buffer", func() bool {
		return strings.Contains(harness.Try(t, harness.Command(t, "report", file, "--table", "ledger", "--at", "all")).Stdout, bufferRows)
	})
	harness.Memcensus(t, "ctl", "--recorder", run.PID(), "dump")
	explicit := harness.Table(t, file, "dumps").Where("trigger", "explicit").One(t)
	at := []string{"--at", strconv.FormatInt(explicit.Int("dump"), 10)}
	renderer := checkKnownPage(t, file, at...)

	// The service has a heap, and a buffer of 4 MiB for each process. None of it counts.
	service := harness.Table(t, file, "processes", at...).Where("type", "tracing").One(t)
	overhead := harness.Table(t, file, "ledger", at...).Where("pid", int(service.Int("pid"))).Under("(observer overhead)")
	uncounted := harness.Table(t, file, "shared", at...).Where("counted", false)
	if service.Int("footprint") > mib || overhead.Sum("bytes") < mib || uncounted.Sum("bytes") < 4*mib {
		t.Errorf("the tracing service is %v, with the rows %v, and %d bytes of shared memory are not counted", service, overhead, uncounted.Sum("bytes"))
	}

	if err := syscall.Kill(renderer, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	var crashes harness.Rows
	harness.Eventually(t, "the browser tells of the crash", func() bool {
		crashes = harness.Table(t, file, "events").Where("kind", "crash")
		return len(crashes) > 0
	})
	// Where the browser's word leaves the pid in doubt, the event is the browser's own.
	browser := harness.Table(t, file, "processes", at...).Where("type", "browser").One(t)
	if pid := crashes[0].Int("pid"); pid != int64(renderer) && pid != browser.Int("pid") || !strings.HasPrefix(crashes[0].Text("name"), s.Origin) {
		t.Errorf("pid %d was killed, and the events are %v", renderer, crashes)
	}
	if len(harness.Table(t, file, "findings").Where("kind", "killed")) == 0 {
		t.Error("the crash is no finding")
	}

	// If memcensus dies, the browser runs on.
	_ = run.Process.Kill()
	run.Wait()
	harness.CheckSums(t, file)
	watched := harness.Memcensus(t, "record", "--duration", "2s", "-q", "-o", file, "--force", strconv.FormatInt(browser.Int("pid"), 10))
	if exits := harness.Table(t, file, "events").Where("kind", "exit").Where("pid", int(browser.Int("pid"))); len(exits) > 0 {
		t.Errorf("the browser did not outlive its recorder: %v\n%s", exits, watched.Stderr)
	}
}

func TestARunningBrowserIsAskedThroughItsPort(t *testing.T) {
	t.Parallel()
	s := knownPage(t)
	browser := start(t, harness.Chromium(t, "--remote-debugging-port=0", s.Origin))
	s.await(t, "loaded")

	file := filepath.Join(t.TempDir(), "record.census")
	harness.Memcensus(t, "record", "--browser", "--duration", "100ms", "-q", "-o", file, browser.PID())
	renderer := checkKnownPage(t, file, "--at", "last")
	harness.CheckSums(t, file)
	counts := []int{len(harness.Table(t, file, "nodes", "--at", "last"))}
	for _, detail := range []string{"light", "background"} {
		file := snap(t, browser, "--detail", detail)
		harness.Near(t, "the buffer at "+detail, harness.Table(t, file, "ledger").Where("pid", renderer).Under(bufferRows).Sum("bytes"), 32*mib, 1)
		harness.CheckSums(t, file)
		counts = append(counts, len(harness.Table(t, file, "nodes")))
	}
	if counts[0] <= counts[1] || counts[1] <= counts[2] {
		t.Errorf("from detailed to background, the dumps have %v nodes", counts)
	}

	before := harness.Table(t, file, "processes", "--at", "last").Where("pid", renderer).One(t).Int("footprint")
	s.set("/order.js", "self.buffer = null;"+say("dropped"))
	s.await(t, "dropped")
	file = snap(t, browser, "--minimize")
	held, after := harness.Table(t, file, "ledger").Where("pid", renderer).Under(bufferRows).Sum("bytes"), harness.Table(t, file, "processes").Where("pid", renderer).Sum("footprint")
	if held > mib || after > before-16*mib {
		t.Errorf("after --minimize the buffers have %d bytes, and the footprint went from %d to %d", held, before, after)
	}

	// A stopped process is as silent as one in an endless loop, and takes no CPU.
	if err := syscall.Kill(renderer, syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	file = snap(t, browser, "--detail", "light")
	if hung := harness.Table(t, file, "processes").Where("pid", renderer).One(t); !strings.Contains(hung.Text("missing"), "hung") || hung.Int("footprint") < mib {
		t.Errorf("the hung renderer is %v", hung)
	}
	harness.Near(t, "the other renderer's buffer", harness.Table(t, file, "ledger").Under(bufferRows).Sum("bytes"), 8*mib, 1)
	harness.Says(t, harness.Memcensus(t, "report", file).Stdout, "(pid "+strconv.Itoa(renderer)+")")
}

func TestABrowserWithoutAPortOfItsOwnIsLeftAlone(t *testing.T) {
	t.Parallel()
	var requests atomic.Int64
	other := harness.Serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	port := other.Origin[strings.LastIndexByte(other.Origin, ':')+1:]
	s := knownPage(t)
	browser := start(t, harness.Chromium(t, s.Origin))
	s.await(t, "loaded")
	file := filepath.Join(t.TempDir(), "record.census")
	result := harness.Memcensus(t, "record", "--browser", "--duration", "100ms", "-q", "-o", file, browser.PID())
	harness.Says(t, result.Stderr, "no debugging port open")
	if footprint := harness.Summary(t, file).Int("peak_footprint"); footprint < 40*mib {
		t.Errorf("the kernel's figure is %d", footprint)
	}

	// This browser finds its port taken, and may fall back to the same number on IPv6.
	s = knownPage(t)
	browser = start(t, harness.Chromium(t, "--remote-debugging-port="+port, s.Origin))
	s.await(t, "loaded")
	file = snap(t, browser)
	if len(harness.Table(t, file, "nodes").Where("path", buffers)) == 0 {
		harness.Says(t, harness.Memcensus(t, "report", file).Stdout, "does not listen on its debugging port "+port)
	}
	if requests.Load() > 0 {
		t.Errorf("the program that has the port got %d requests", requests.Load())
	}
}

func TestWithoutABrowserTheFlagSaysSo(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "run.census")
	harness.Says(t, harness.Memcensus(t, "run", "--browser", "-q", "-o", file, "--", "sleep", "0.5").Stderr, "found no running Chromium, Electron or Firefox")
	if result := harness.Try(t, harness.Command(t, "run", "--browser", "--", "/no/such/chromium")); result.Code() != 127 {
		t.Errorf("status %d after %s", result.Code(), result.Stderr)
	}
}
