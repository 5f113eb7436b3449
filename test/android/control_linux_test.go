package android

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func TestCtlControlsTheRecordingOfAnApp(t *testing.T) {
	d := newDevice(t)
	d.set("ps", psHeader+psMain+psWorker)
	d.set("trace", leakTrace())
	d.replay("hprof", "dialer.hprof")
	wait, recorder := d.start("record", "--adb", app, "--interval", "50ms", "--heap-paused", "--heap-buffer", "1M", "--detail-interval", "3s", "-o", "app.census")
	d.awaitMore("--local 20602")
	socket := fmt.Sprintf("/tmp/memcensus-%d/%d.sock", os.Geteuid(), recorder.Pid)
	ctl := func(args, says string, code int) {
		t.Helper()
		result := harness.Try(t, d.command(append(strings.Fields("ctl "+args), "--recorder", socket)...))
		harness.Says(t, result.Stdout+result.Stderr, says)
		if result.Code() != code {
			t.Errorf("ctl %s exited with %d, want %d", args, result.Code(), code)
		}
	}
	ctl("status", app, 0)
	ctl("mark warm", "", 0)
	ctl("dump", "2 processes", 0)
	ctl("dump --pid 22861 --summary-only", "1 process", 0)
	ctl("dump --pid 900", "pid 900", 1)
	ctl("gc", "cannot make an Android app collect", 1)
	if strings.Contains(d.calls(), "perfetto") {
		t.Error("tracking began unasked")
	}
	ctl("track start --heap-interval 2K", "started", 0)
	ctl("track start", "already", 1)
	ctl("track stop", "stopped", 0)
	ctl("heap-dump --pid 22861 -o worker.hprof", "worker.hprof", 0)
	_ = recorder.Signal(syscall.SIGINT)
	if stderr, code := wait(); code != 0 {
		t.Fatalf("exit code %d: %s", code, stderr)
	}
	for _, call := range []string{"sampling_interval_bytes: 2048 shmem_size_bytes: 1048576", "dump_interval_ms: 3000", "am dumpheap 22861"} {
		harness.Says(t, d.calls(), call)
	}
	d.checkNothingIsLeft()

	file := d.path("app.census")
	events := harness.Table(t, file, "events")
	events.Where("kind", "mark").Where("name", "warm").One(t)
	events.Where("kind", "heap-dump").Where("pid", workerPID).One(t)
	if tracks := events.Where("kind", "track"); len(tracks) != 2 {
		t.Errorf("got the track events %v, want a start and a stop", tracks)
	}
	if row := harness.Table(t, file, "stacks").One(t); row.Int("live_bytes") != 3*harness.MiB {
		t.Errorf("the profile has %v, want 3 MiB", row)
	}
	if !bytes.Equal(read(t, d.path("worker.hprof")), read(t, d.path("hprof"))) {
		t.Error("the heap dump differs from the device's")
	}
	harness.CheckSums(t, file)
}

func TestTheViewerFollowsAnApp(t *testing.T) {
	d := newDevice(t)
	d.set("trace", leakTrace())
	d.replay("hprof", "dialer.hprof")
	viewer := harness.Start(t, d.command("view", "--adb", app, "--interval", "50ms", "--no-open", "-o", "app.census"))
	address := viewer.Line()
	ask := func(method, call string) string {
		request, _ := http.NewRequestWithContext(t.Context(), method, address+"api/"+call, nil)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return string(body)
	}
	d.awaitMore("--local 20602")
	harness.Says(t, ask(http.MethodGet, "overview"), app)
	for _, action := range []string{"dump", "track-start", "track-stop", "heap-dump"} {
		harness.Says(t, ask(http.MethodPost, action), `"ok":true`)
	}
	harness.Says(t, ask(http.MethodPost, "minimize"), "cannot make an Android app collect")
	harness.Says(t, ask(http.MethodGet, "flame"), "leak")
	_ = viewer.Process.Signal(syscall.SIGINT)
	if result := viewer.Wait(); result.Code() != 0 {
		t.Fatalf("exit code %d: %s", result.Code(), result.Stderr)
	}
	d.checkNothingIsLeft()
	checkUsage(t, harness.Table(t, d.path("app.census"), "usage", "--at", "first").One(t), recentUsage)
}

func TestTopShowsAnAppUntilTheDeviceIsLost(t *testing.T) {
	d := newDevice(t)
	d.set("ps", psHeader+psMain+psWorker)
	term := harness.OpenTerminal(t, fmt.Sprintf("DEVICE=%s PATH=%s:$PATH %s top --adb %s --interval 100ms",
		d.dir, testenv.Repo("test", "android", "testdata"), harness.Binary(t), app))
	term.Shows(`Footprint .* 2 processes`)
	term.Press("Enter").Shows(`20602`)
	term.Press("Enter").Shows(`ledger\n.*(java|malloc)`)
	d.set("complaint", "adb: device offline")
	term.Shows(`device offline(?s:.*)it exited with 1`)
}
