package leaks

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

// Each witness waits until it has seen two full collections that it did not cause, prints
// a line and its ignored and blocked signals, and exits with 7.
func TestForcedCollectionsLeaveStatusOutputAndSignalsAlone(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	built := filepath.Join(dir, "witness")
	harness.Run(t, exec.Command("go", "build", "-o", built, "testdata/witness/main.go"))
	harness.Run(t, exec.Command(testenv.Program(t, "javac"), "-d", dir, "testdata/Witness.java"))
	commands := [][]string{
		{built}, {"java", "-cp", dir, "Witness"}, {"java", "-XX:+UseSerialGC", "-cp", dir, "Witness"}, {testenv.Program(t, "node"), "testdata/witness.cjs"},
	}
	for _, python := range append(strings.Fields(os.Getenv("MORE_PYTHON_COMMANDS")), testenv.Program(t, "/usr/bin/python3")) {
		commands = append(commands, []string{python, "testdata/witness.py"})
	}
	var group sync.WaitGroup
	for _, words := range commands {
		file := filepath.Join(t.TempDir(), "witness.census")
		group.Go(func() {
			alone := harness.Try(t, exec.Command(words[0], append(words[1:], "0")...))
			forced := harness.Try(t, harness.Command(t, append(append([]string{"run", "-q", "-o", file, "--no-leaks", "--"}, words...), "2")...))
			// The verdict follows on standard error.
			if before, _, _ := strings.Cut(forced.Stderr, "The budget"); forced.Code() != 7 || forced.Stdout != alone.Stdout || before != alone.Stderr {
				t.Errorf("%v gives\n%v\nand alone\n%v", words, forced, alone)
			}
		})
	}
	group.Wait()
}

func TestAPythonThatHasSwitchedItsCollectorOffIsLeftAlone(t *testing.T) {
	const script = `
import gc, time
gc.disable()
before = gc.get_stats()
for _ in range(800):
    ring = [bytes(10_000)]
    ring.append(ring)
    time.sleep(0.01)
print(gc.get_stats() == before, gc.get_count()[0] < 10_000)
`
	t.Parallel()
	file := filepath.Join(t.TempDir(), "off.census")
	result := harness.Try(t, harness.Command(t, "run", "-o", file, "--no-leaks", "--interval", "100ms", "--", testenv.Program(t, "/usr/bin/python3"), "-c", script))
	harness.Says(t, result.Stderr, "the program has switched its collector off")
	if result.Stdout != "True True\n" || result.Code() != 125 {
		t.Errorf("got %v", result)
	}
}

// entries returns an entry of a node, from each dump that has it.
func entries(t *testing.T, file, path, name string) (values []int64) {
	t.Helper()
	for _, row := range harness.Table(t, file, "nodes", "--at", "all").Where("path", path) {
		all, _ := row["entries"].(map[string]any)
		if entry, ok := all[name].(map[string]any); ok {
			values = append(values, harness.Row(entry).Int("value"))
		}
	}
	return values
}

func TestPythonsSmallObjectsAreWhatItsAllocatorCounts(t *testing.T) {
	const script = `
import gc, sys, time
kept = [str(n) * 5 for n in range(400_000)][::2]
wanted = gc.get_stats()[2]["collections"] + 4
while gc.get_stats()[2]["collections"] < wanted:
    kept.append(set())
    time.sleep(0.05)
sys._debugmallocstats()
`
	t.Parallel()
	file := filepath.Join(t.TempDir(), "pools.census")
	result := harness.Try(t, harness.Command(t, "run", "-q", "-o", file, "--no-leaks", "--", testenv.Program(t, "/usr/bin/python3"), "-c", script))
	match := regexp.MustCompile(`bytes in allocated blocks += +([\d,]+)`).FindStringSubmatch(result.Stderr)
	sizes := entries(t, file, "python/gc", "small_objects_size")
	if match == nil || len(sizes) < 2 {
		t.Fatalf("got %v", result)
	}
	want, _ := strconv.ParseInt(strings.ReplaceAll(match[1], ",", ""), 10, 64)
	// The last may be of its shutdown.
	harness.Near(t, "the small objects", sizes[len(sizes)-2], want, 2)
}
