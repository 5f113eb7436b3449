package node

import (
	"os"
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
		s.dump() // whose collection frees the garbage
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

	s.do("drop")
	harness.Eventually(t, "half of what zeroed made is freed", func() bool {
		held := stacksNow().Planted(t, script, "zeroed").Sum("live_bytes")
		t.Log("zeroed holds", held)
		return held == 8*mib
	})
	if result := s.Finish(); result.Code() != 0 || result.Stderr != "" {
		t.Errorf("it ends with %d: %s", result.Code(), result.Stderr)
	}
	harness.Says(t, harness.Memcensus(t, "report", file).Stdout, "pooled (node-buffers.js:")
}
