package darkmatter

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// What testdata/shop.c holds.
const (
	imageBytes   = 20_000 * 1000
	sessionBytes = 3000 * 4001
	fontBytes    = 50 * 100_000
	rowBytes     = 200
	cartBytes    = 64 * 300
)

var compiling sync.Mutex

func shopBinary(t *testing.T) string {
	t.Helper()
	compiling.Lock()
	defer compiling.Unlock()
	dir := filepath.Dir(harness.Binary(t))
	if _, err := os.Stat(filepath.Join(dir, "shop")); err == nil {
		return filepath.Join(dir, "shop")
	}
	return testenv.CompileC(t, dir, "testdata/shop.c", "-g", "-Wpedantic", "-I", testenv.Repo("sdk", "c"))
}

// recordShop returns a recording of the shop with some faults, and the number of a
// detailed dump that was taken once it had settled.
func recordShop(t *testing.T, flags string, faults ...string) (file, dump string) {
	t.Helper()
	t.Parallel()
	file = filepath.Join(t.TempDir(), "shop.census")
	recorder := harness.Start(t, harness.Command(t, slices.Concat(
		[]string{"run", "-q", "-o", file, "--timeout", "50s", "--provider-timeout", "40s"}, strings.Fields(flags), []string{"--", shopBinary(t)}, faults)...))
	recorder.Line()
	socket := fmt.Sprintf("/tmp/memcensus-%d/%s.sock", os.Geteuid(), recorder.PID())
	var reply harness.Result
	harness.Eventually(t, "the recorder takes a dump", func() bool {
		reply = harness.Try(t, harness.Command(t, "ctl", "--recorder", socket, "dump", "--detail", "detailed"))
		return reply.Code() == 0
	})
	if result := recorder.Finish(); result.Code() != 0 {
		t.Fatalf("the shop ended with status %v:\n%s", result.Status, result.Stderr)
	}
	return file, strings.Fields(reply.Stdout)[1]
}

// from returns the rows whose stack has a function.
func from(rows harness.Rows, function string) harness.Rows {
	return slices.DeleteFunc(slices.Clone(rows), func(row harness.Row) bool {
		frames, _ := row["frames"].([]any)
		return !slices.Contains(frames, any(function))
	})
}

func unattributed(t *testing.T, file, dump string) int64 {
	t.Helper()
	return harness.Table(t, file, "ledger", "--at", dump).Where("path", "malloc/live/(unattributed)").One(t).Int("bytes")
}

// darkMatterOf returns that section of the default answer.
func darkMatterOf(t *testing.T, file string) string {
	t.Helper()
	answer := harness.Memcensus(t, "report", file).Stdout
	_, section, found := strings.Cut(answer, "Dark matter")
	if !found {
		t.Fatalf("the answer has no dark matter:\n%s", answer)
	}
	section, _, _ = strings.Cut(section, "\n\n")
	return section
}
