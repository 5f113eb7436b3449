package leaks

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func reportedFile(name string) string {
	return testenv.Repo("bench", "leaks", "corpus", "testdata", "reported", name)
}

func TestALeakIsNotClearedByTheIdleAfterIt(t *testing.T) {
	dir := t.TempDir()
	program, file := filepath.Join(dir, "leak-then-idle"), filepath.Join(dir, "idle.census")
	harness.Run(t, exec.Command(testenv.Program(t, "gcc"), "-O1", "-g", "-o", program, reportedFile("leak-then-idle.c")))
	harness.Memcensus(t, "run", "-o", file, "--heap", "--interval", "100ms", "--", program, "2000")
	result := harness.Try(t, harness.Command(t, "check", file, "--no-leaks"))
	harness.Says(t, result.Stdout, "allocated by handle_request")
	if result.Code() != 3 {
		t.Errorf("check gives %v", result)
	}
}

func TestBothLeaksOfANodeAreNamed(t *testing.T) {
	t.Parallel()
	dir, port := t.TempDir(), fmt.Sprint(harness.FreePorts(1)[0])
	script, file := filepath.Join(dir, "two-leaks.js"), filepath.Join(dir, "two.census")
	source, err := os.ReadFile(reportedFile("two-leaks.js"))
	if err == nil {
		err = os.WriteFile(script, []byte(strings.Replace(string(source), "18436", port, 1)), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	recorder := harness.Start(t, harness.Command(t, "run", "-o", file, "--heap", "--no-leaks", "--", testenv.Program(t, "node"), script))
	get := func(path string) bool {
		response, err := http.Get("http://127.0.0.1:" + port + path) //nolint:noctx // the test has a deadline
		return err == nil && response.Body.Close() == nil
	}
	harness.Eventually(t, "the server listens", func() bool { return get("/") })
	const perSecond = 30
	for n, start := 0, time.Now(); time.Since(start) < 25*time.Second; n++ {
		get("/")
		time.Sleep(time.Until(start.Add(time.Duration(n) * time.Second / perSecond)))
	}
	get("/quit")
	result := recorder.Wait()
	leaks := harness.Table(t, file, "findings").Where("kind", "leak")
	if result.Code() != 3 || len(leaks) != 2 {
		t.Fatalf("want two leaks in %v", result)
	}
	harness.Says(t, leaks[0].Text("text"), "subscribe")
	harness.Says(t, leaks[1].Text("text"), "array-buffers")
	if strings.Contains(leaks[1].Text("text"), "::") {
		t.Errorf("V8's own frames are in: %s", leaks[1].Text("text"))
	}
}
