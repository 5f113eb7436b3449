package node

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func TestBuffersHaveTheirJavaScriptCallers(t *testing.T) {
	// One Node may be a single executable, and the others have V8 in a library.
	t.Run("default", func(t *testing.T) { checkBuffers(t, testenv.Program(t, "node")) })
	testenv.EachVersion(t, "Node", func(t *testing.T, version testenv.Version) {
		t.Parallel()
		checkBuffers(t, filepath.Join(version.Dir, "bin", "node"))
	})
}

func checkBuffers(t *testing.T, node string) {
	dir, script := harness.Dir(t), harness.Workload(t, "node-buffers.js")
	file := filepath.Join(dir, "node.census")
	command := harness.Command(t, "run", "-q", "--heap", "--provider-timeout", "20s", "-o", file, "--", node, script, filepath.Join(dir, "ones"))
	command.Env = append(command.Env, "PATH="+os.Getenv("PATH"))
	s := subject{harness.Start(t, command), t}
	s.Line()
	stacksNow := func() harness.Rows {
		return harness.Table(t, file, "stacks", "--at", s.dump()).Where("heap", "malloc")
	}
	stacks := stacksNow()
	for function, mebibytes := range map[string]int64{
		"zeroed": 16, "twin": 9, "unsafe": 10, "encoded": 11, "joined": 12, "typed": 13, "read": 14,
		"hot": 17, "inlined": 17, "inWorker": 18,
	} {
		harness.Near(t, "what "+function+" holds", stacks.Planted(t, script, function).Sum("live_bytes"), mebibytes*mib, 5)
	}
	// These have blocks that are sampled.
	harness.Near(t, "the pools", stacks.Planted(t, script, "pooled").Sum("live_bytes"), 32*mib, 23)
	if bytes := stacks.Planted(t, script, "inflated").Sum("live_bytes"); bytes < 15*mib {
		t.Errorf("inflated holds %d bytes, want 15 MiB and zlib's chunks", bytes)
	}

	// One collection may not do: while V8 compiles `keep` on another thread, it holds the array's earlier elements.
	harness.Eventually(t, "half of what zeroed made is freed", func() bool {
		s.do("collect")
		return stacksNow().Planted(t, script, "zeroed").Sum("live_bytes") == 8*mib
	})
	if result := s.Finish(); result.Code() != 0 || result.Stderr != "" {
		t.Errorf("it ends with %d: %s", result.Code(), result.Stderr)
	}
	harness.Says(t, harness.Memcensus(t, "report", file).Stdout, "pooled (node-buffers.js:")
}

func TestTakingTheStacksOfBuffersChangesNothing(t *testing.T) {
	testenv.EachVersion(t, "Node", func(t *testing.T, version testenv.Version) {
		t.Parallel()
		// In so small a young generation, taking a stack often leads to a collection.
		node := []string{
			filepath.Join(version.Dir, "bin", "node"), "--max-semi-space-size=1", harness.Workload(t, "node-buffer-corners.js"), "600",
		}
		alone := harness.Run(t, exec.Command(node[0], node[1:]...))
		flags := []string{"run", "-q", "--heap", "--heap-interval", "1KiB", "-o", filepath.Join(harness.Dir(t), "node.census"), "--"}
		if profiled := harness.Memcensus(t, append(flags, node...)...); profiled.Stdout != alone.Stdout {
			t.Errorf("it prints %q, and alone %q", profiled.Stdout, alone.Stdout)
		}
	})
}

func TestAnAttachedNodeHasThemToo(t *testing.T) {
	dir, script := harness.Dir(t), harness.Workload(t, "node-buffers.js")
	node := subject{harness.Start(t, exec.Command(testenv.Program(t, "node"), "--inspect-port=0", script, filepath.Join(dir, "ones"))), t}
	node.Line()
	file := filepath.Join(dir, "node.census")
	recorder := subject{harness.Start(t, harness.Command(t, "record", "--heap", "-o", file, node.PID())), t}
	harness.WaitForDump(t, file)
	harness.Eventually(t, "a new Buffer has its caller", func() bool {
		node.do("collect")
		return harness.Table(t, file, "stacks", "--at", recorder.dump()).Planted(t, script, "late").Sum("live_bytes") >= mib
	})
}
