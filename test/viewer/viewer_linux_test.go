package viewer

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/memcensus/memcensus/internal/format/census"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func TestMain(m *testing.M) { harness.MainOffline(m) }

// inChromium runs one file of web/test on the samples in dir.
func inChromium(t *testing.T, script, dir string) {
	t.Helper()
	if _, err := os.Stat(testenv.Repo("web", "node_modules", "playwright-core")); err != nil {
		testenv.Unavailable(t, "needs `npm ci` in web/; `make test` runs it")
	}
	node := exec.Command(testenv.Program(t, "node"), "--test-reporter=spec", "run.mjs", "test/"+script)
	node.Dir = testenv.Repo("web")
	node.Env = append(os.Environ(), "MEMCENSUS="+harness.Binary(t), "CHROMIUM="+testenv.Program(t, "chromium"), "SAMPLES="+dir)
	output, err := node.CombinedOutput()
	t.Log(string(output))
	if err != nil {
		t.Fatal(err)
	}
	harness.Says(t, string(output), "fail 0")
}

func writeHeap(t *testing.T, path string, objects int) {
	t.Helper()
	node := exec.Command(testenv.Program(t, "node"), harness.Workload(t, "known-heap.js"), strconv.Itoa(objects), path)
	node.Env = []string{} // a heap dump holds the environment
	harness.Run(t, node)
}

func TestFilesInChromium(t *testing.T) {
	dir := harness.Dir(t)
	for name, source := range map[string]string{
		"chromium.pftrace.gz": "chromium/public-proto.pftrace.gz", "android.hprof": "managed/data/dialer.hprof",
		"before.json.gz": "firefox/fixtures/before.json.gz", "after.json.gz": "firefox/fixtures/after.json.gz",
	} {
		if err := os.Symlink(testenv.Shared(t, source), filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	t.Parallel()
	shop := filepath.Join(dir, "shop")
	harness.Run(t, exec.Command("go", "-C", testenv.Repo("examples", "shop"), "build", "-o", shop))
	harness.Memcensus(t, "run", "-q", "--interval", "250ms", "--max-cost", "100", "--timeout", "30s", "--provider-timeout", "20s", "-o", shop+".census", "--", shop, "-for", "2s")
	writeHeap(t, filepath.Join(dir, "small.heapsnapshot"), 1000)
	writeHeap(t, filepath.Join(dir, "large.heapsnapshot"), 20_000)
	script{leak: 2 * harness.MiB}.write(t, filepath.Join(dir, "made.census"))
	script{leak: harness.MiB / 2}.write(t, filepath.Join(dir, "remade.census"))
	inChromium(t, "files.ts", dir)
}

func TestBadInputInChromium(t *testing.T) {
	t.Parallel()
	dir := harness.Dir(t)
	script{leak: 2 * harness.MiB, suffix: "</script><img src=x onerror=alert(1)>\"'\x1b[31m\u202e\xff"}.write(t, filepath.Join(dir, "hostile.census"))
	script{leak: 2 * harness.MiB}.write(t, filepath.Join(dir, "made.census"))
	whole, readErr := os.ReadFile(filepath.Join(dir, "made.census"))
	empty, createErr := os.Create(filepath.Join(dir, "empty.census"))
	writer := census.NewWriter(empty)
	if err := errors.Join(readErr, createErr, writer.Begin(model.Info{Command: []string{"true"}}), writer.End(&model.End{}), empty.Close(),
		os.WriteFile(filepath.Join(dir, "cut.census"), whole[:len(whole)/2], 0o600)); err != nil {
		t.Fatal(err)
	}
	inChromium(t, "bad.ts", dir)
}

func TestLiveInChromium(t *testing.T) {
	t.Parallel()
	inChromium(t, "live.ts", harness.Dir(t))
}

func TestMistakesNameTheirFix(t *testing.T) {
	dir := harness.Dir(t)
	made, nothing, heap, out := filepath.Join(dir, "made.census"), filepath.Join(dir, "nothing"), filepath.Join(dir, "a.heapsnapshot"), filepath.Join(dir, "out")
	script{}.write(t, made)
	writeHeap(t, heap, 10)
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err = errors.Join(err, os.WriteFile(nothing, nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	port := strconv.Itoa(taken.Addr().(*net.TCPAddr).Port)
	for _, c := range []struct {
		args []string
		code int
		says string
	}{
		{[]string{"view"}, 2, "give one file, two to compare, or a target"},
		{[]string{"view", nothing}, 1, "the file is empty"},
		{[]string{"view", made, heap}, 2, "only one of the two files is a heap dump"},
		{[]string{"view", made, "--anonymize"}, 2, "is for recording a target"},
		{[]string{"view", made, "--port", port}, 1, "is taken; give --port another"},
		{[]string{"run", "--port", "1", "--", "true"}, 125, "add --view"},
		{[]string{"run", "--view", "--port", port, "-o", out, "--", "touch", out}, 125, "is taken"},
		{[]string{"export", made, "--to", "html", "--anonymize", "-o", out}, 2, "filter the recording first"},
	} {
		result := harness.Try(t, harness.Command(t, c.args...))
		harness.Says(t, result.Stderr, c.says)
		if result.Code() != c.code {
			t.Errorf("%v exits with %d, want %d", c.args, result.Code(), c.code)
		}
		if _, err := os.Stat(out); err == nil {
			t.Fatalf("%v left a file", c.args)
		}
	}
}
