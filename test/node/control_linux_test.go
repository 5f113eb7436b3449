package node

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func TestTrackingIsSwitchedWhileItRuns(t *testing.T) {
	node, file := runNode(t, "--heap-paused")
	node.do("leak 8")
	harness.Says(t, node.ctl("track", "start"), "started")
	node.do("leak 20")
	harness.Says(t, node.ctl("track", "stop"), "stopped")
	node.do("leak 16")
	harness.Near(t, "the window's leak", through(v8Stacks(t, file, node.dump()), "leakBaskets").Sum("live_bytes"), 20*mib, 30)

	node.ctl("track", "start")
	harness.Says(t, node.ctl("track", "start", "--heap-interval", "0"), "the interval changed")
	node.do("leak 0.25")
	exact := through(v8Stacks(t, file, node.dump()), "leakBaskets").Where("sampled", false)
	harness.Near(t, "every allocation", exact.Sum("live_bytes"), mib/4, 10)
	harness.Says(t, node.tryCtl("track", "start").Stderr, "already running")
}

func TestCapturesGoThroughTheAgent(t *testing.T) {
	node, file := runNode(t, "--heap")
	node.do("leak 2", "buffer 64", "drop", "leak 1")
	harness.Says(t, node.ctl("gc"), "request 1: garbage collection in")
	harness.Eventually(t, "the buffer is freed", func() bool { return node.status().ArrayBuffers < mib })
	harness.Says(t, node.ctl("heap-dump"), "memcensus heap "+filepath.Dir(file))
	if result := node.Finish(); result.Code() != 0 || result.Stderr != "" {
		t.Errorf("it ended with %+v", result)
	}
	linked := harness.Table(t, file, "events").Where("kind", "heap-dump").One(t)
	if got := basketCount(t, linked.Text("name")); got != basketsIn(1) || linked["duration"] == nil {
		t.Errorf("%v holds %d baskets, want %d", linked, got, basketsIn(1))
	}
}

func TestCapturesNeedNoHeapFlag(t *testing.T) {
	node, file := runNode(t)
	node.do("buffer 64", "drop", "leak 1")
	node.ctl("gc")
	harness.Eventually(t, "the buffer is freed", func() bool { return node.status().ArrayBuffers < mib })

	// The first request waits for a blocking call, so the second comes while it runs.
	snapshot := filepath.Join(filepath.Dir(file), "x.heapsnapshot")
	release := node.occupy("block")
	harness.Says(t, node.ctl("heap-dump", "--no-wait", "-o", snapshot), "request 2: heap dump of")
	harness.Says(t, node.tryCtl("heap-dump").Stderr, "a heap dump is already in progress; `memcensus ctl status 2`")
	release()
	harness.Eventually(t, "the dump has ended", func() bool { return !strings.Contains(node.ctl("status", "2"), "running") })
	if got := basketCount(t, snapshot); got != basketsIn(1) {
		t.Errorf("the dump holds %d baskets, want %d", got, basketsIn(1))
	}
	harness.Says(t, node.tryCtl("heap-dump", "-o", snapshot).Stderr, "add --force")
	harness.Says(t, node.tryCtl("status", "9").Stderr, "not a request")
	node.expectLeftAlone()
}

func TestASnapshotNeedsHeadroom(t *testing.T) {
	args := append([]string{"--data=" + "700000000"}, subjectArgs(t, "--inspect-port=0")...)
	node := start(t, exec.Command(testenv.Program(t, "prlimit"), args...))
	node.do("leak 60")
	dir := t.TempDir()
	result := harness.Try(t, harness.Command(t, "heap", node.PID(), "-o", dir))
	harness.Says(t, result.Stderr, "(ulimit -d) leaves")
	harness.Says(t, result.Stderr, "--ignore-headroom")
	if files, _ := os.ReadDir(dir); result.Code() != 1 || len(files) > 0 || node.Errors() != "" {
		t.Errorf("got %+v and %v; the process said %q", result, files, node.Errors())
	}
	node.do("drop", "leak 1")
	if got := basketCount(t, node.PID(), "-o", dir, "--ignore-headroom"); got != basketsIn(1) {
		t.Errorf("the dump holds %d baskets", got)
	}
}
