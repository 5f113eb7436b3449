package python

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

const systemPython, typeRows = "/usr/bin/python3", "python/heap/"

// snapshot is the recording of one dump, and its answer.
type snapshot struct {
	file, answer string
	ledger       harness.Rows
}

func snapOf(t *testing.T, program *harness.Program, flags ...string) snapshot {
	t.Helper()
	file := filepath.Join(t.TempDir(), "snap.census")
	result := harness.Memcensus(t, append([]string{"snap", program.PID(), "--timeout", "60s", "-o", file}, flags...)...)
	return snapshot{file, result.Stdout + result.Stderr, harness.Table(t, file, "ledger")}
}

func (s snapshot) ofType(name, column string) int64 {
	return s.ledger.Where("path", typeRows+name).Sum(column)
}

// checkNamed wants nearly all of the footprint to be Python's or free, and nothing to be claimed twice.
func (s snapshot) checkNamed(t *testing.T, percent float64) {
	t.Helper()
	footprint := s.ledger.Sum("bytes")
	named := s.ledger.Under("python").Sum("bytes") + s.ledger.Under("malloc/free").Sum("bytes")
	harness.Near(t, "what is named", named, footprint, percent)
	if twice := -s.ledger.Where("path", "python/(claimed, not resident)").Sum("bytes"); twice > footprint/200 {
		t.Errorf("%d bytes are claimed twice:\n%s", twice, s.answer)
	}
	harness.CheckSums(t, s.file)
}

// hold starts a script, and waits for its first line.
func hold(t *testing.T, words []string, env ...string) *harness.Program {
	t.Helper()
	command := exec.Command(words[0], words[1:]...)
	command.Env = append(os.Environ(), append(env, "PYTHONDONTWRITEBYTECODE=1", "PYTHONPATH=testdata")...)
	program := harness.Start(t, command)
	program.Line()
	return program
}

func checkTypes(t *testing.T, words ...string) snapshot {
	program := hold(t, words)
	before := snapOf(t, program)
	program.Say("fill")
	var truth struct {
		Counts, Sizes             map[string]int64
		NewTuples, Tables, Pooled int64
	}
	harness.Decode(t, program.Line(), &truth)
	s := snapOf(t, program)
	for _, name := range []string{
		"shop.Order", "shop.Line", "shop.Basket", "shop.Wide", "list", "dict", "set", "collections.deque",
		"function", "memoryview",
	} {
		harness.Near(t, "the count of "+name, s.ofType(name, "objects"), truth.Counts[name], 1)
	}
	// The collector knows neither the constant tuples of code, nor floats and strings.
	for name, want := range map[string]int64{"tuple": truth.NewTuples, "float": 140_000, "str": 100_000} {
		harness.Near(t, "new objects of "+name, s.ofType(name, "objects")-before.ofType(name, "objects"), want, 1)
	}
	for name, size := range truth.Sizes {
		// The interpreter's sizes are not rounded up to blocks, and it has objects of these types itself.
		harness.Near(t, "the size of "+name, s.ofType(name, "bytes"), size, 7)
	}
	nodes := harness.Table(t, s.file, "nodes")
	inMalloc := func(path string) int64 {
		entries, _ := nodes.Where("path", path).One(t)["entries"].(map[string]any)
		entry, _ := entries["in_malloc_size"].(map[string]any)
		return harness.Row(entry).Int("value")
	}
	harness.Near(t, "large tables", inMalloc(typeRows+"dict"), truth.Tables, 15)
	harness.Near(t, "the blocks in pools", s.ledger.Under("python/heap").Sum("bytes")-inMalloc("python/heap"), truth.Pooled, 1)
	harness.Says(t, s.answer, "shop.Order 100,000 objects")
	return s
}

func TestTypesAreWhatTheInterpreterCounts(t *testing.T) {
	t.Parallel()
	testenv.EachVersion(t, "Python", func(t *testing.T, v testenv.Version) {
		t.Parallel()
		words := []string{v.Program(t, "python3"), "testdata/types_held.py"}
		if !strings.HasSuffix(v.Number, "t") {
			checkTypes(t, words...).checkNamed(t, 5)
			return
		}
		program := hold(t, words)
		program.Say("fill")
		program.Line()
		s := snapOf(t, program)
		harness.Says(t, s.answer, "a free-threaded build keeps them in mimalloc")
		divided := s.ledger.Under("malloc/live").Sum("bytes") + s.ledger.Under("malloc/free").Sum("bytes")
		harness.Near(t, "live and free", divided, s.ledger.Sum("bytes"), 5)
	})
}

func TestTypesOfAnEmbeddedInterpreter(t *testing.T) {
	t.Parallel()
	t.Run("as a library of gdb", func(t *testing.T) {
		checkTypes(t, testenv.Program(t, "gdb"), "-nx", "-batch", "-x", "testdata/types_held.py")
	})
	t.Run("in a program of another name", func(t *testing.T) {
		renamed := filepath.Join(harness.Dir(t), "shopd")
		harness.Run(t, exec.Command("cp", "-L", testenv.Program(t, systemPython), renamed))
		checkTypes(t, renamed, "testdata/types_held.py")
	})
}

func TestArraysAreChargedOnceAndOnlyWhereTouched(t *testing.T) {
	const script = `
import numpy, sys
arrays = [numpy.ones((1000, 1000)), numpy.ones((500, 1, 2000), order="F"), *(numpy.ones(100) for _ in range(10_000))]
views = [a[::2] for a in arrays[:2]] + [arrays[0].T, numpy.frombuffer(b"x" * 8_000_000)]
untouched = numpy.zeros(50_000_000)
texts = numpy.array(["x" * size for size in range(2000, 6000)], dtype=object)
print(flush=True)
sys.stdin.read()`
	t.Parallel()
	testenv.EachVersion(t, "pydata", func(t *testing.T, v testenv.Version) {
		program := hold(t, []string{v.Program(t, "python3"), "-c", script}, "NUMPY_MADVISE_HUGEPAGE=0")
		s := snapOf(t, program)
		harness.Near(t, "the arrays", s.ofType("numpy.ndarray", "bytes"), 25_500_000, 10)
		harness.Near(t, "the strings that only an array holds", s.ofType("str", "bytes"), 18_500_000, 12)
		harness.CheckSums(t, s.file)
	})
}

const manyOrders = `
import shop, sys
orders = [shop.Order(n) for n in range(150_000)]
`

func TestUnusualInterpretersGetTypesOrAReason(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ env, prelude, reason string }{
		"malloc":          {env: "PYTHONMALLOC=malloc", reason: "none of pymalloc's pools"},
		"debug hooks":     {env: "PYTHONMALLOC=debug", reason: "do not look like objects"},
		"tracemalloc":     {env: "PYTHONTRACEMALLOC=1"},
		"subinterpreters": {env: "A=1", prelude: "import _xxsubinterpreters as s; other = s.create()"},
	} {
		t.Run(name, func(t *testing.T) {
			script := test.prelude + manyOrders + "print(flush=True); sys.stdin.read()"
			program := hold(t, []string{testenv.Program(t, systemPython), "-c", script}, test.env)
			s, want := snapOf(t, program), int64(150_000)
			if test.reason != "" {
				harness.Says(t, s.answer, test.reason)
				want = 0
			}
			if got := s.ofType("shop.Order", "objects"); got != want || want == 0 && s.ledger.Sum("objects") > 0 {
				t.Errorf("got %d orders:\n%s", got, s.answer)
			}
			harness.CheckSums(t, s.file)
		})
	}
}

func TestTypesOfAHeapInUse(t *testing.T) {
	const script = manyOrders + `
print(flush=True)
while True:
    passing = {n: [str(n) * (n % 300)] for n in range(20_000)}`
	t.Parallel()
	program := hold(t, []string{testenv.Program(t, systemPython), "-c", script})
	for range 3 {
		s := snapOf(t, program)
		harness.Near(t, "the orders", s.ofType("shop.Order", "objects"), 150_000, 0.1)
		harness.CheckSums(t, s.file)
	}
}

func TestTypesFeedDiffAndBudgetsAndAreAnonymized(t *testing.T) {
	const script = manyOrders + `
print(flush=True)
for line in sys.stdin:
    orders += [shop.Order(n) for n in range(50_000)]
    print(flush=True)`
	t.Parallel()
	program := hold(t, []string{testenv.Program(t, systemPython), "-c", script})
	before := snapOf(t, program)
	program.Say("more")
	program.Line()
	after := snapOf(t, program)
	harness.Says(t, harness.Memcensus(t, "diff", before.file, after.file).Stdout, "shop.Order")
	harness.Says(t, harness.Memcensus(t, "diff", before.file, after.file, "--table", "ledger", "--value", "objects").Stdout, "+50,000")

	budget := filepath.Join(t.TempDir(), "budget.toml")
	limit := (before.ofType("shop.Order", "bytes") + after.ofType("shop.Order", "bytes")) / 2 >> 10
	text := fmt.Sprintf("[[budget]]\npath = \"python/heap/shop.*\"\nmax-peak = \"%dK\"\n", limit)
	if err := os.WriteFile(budget, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	for file, want := range map[string]int{before.file: 0, after.file: 3} {
		if result := harness.Try(t, harness.Command(t, "check", file, "--budget", budget)); result.Code() != want {
			t.Errorf("want the status %d, got %v", want, result)
		}
	}

	hidden := snapOf(t, program, "--anonymize")
	if rows := fmt.Sprint(hidden.ledger); strings.Contains(rows, "Order") || len(hidden.ledger.Under("python/heap")) < 5 {
		t.Errorf("got %s", rows)
	}
	hidden.checkNamed(t, 6)
}

func TestUnsharingNamesTheCopiedTypes(t *testing.T) {
	const script = `
import gc, os, shop, sys
gc.disable()
texts = [f"{n:0300}" for n in range(100_000)]
lines = [shop.Wide() for n in range(30_000)]
if os.fork():
    os.wait()
print(flush=True)
sys.stdin.readline()
for line in lines:
    line.field99 = None
print(flush=True)
sys.stdin.read()`
	t.Parallel()
	program := hold(t, []string{testenv.Program(t, systemPython), "-c", script})
	file := filepath.Join(t.TempDir(), "forked.census")
	recorder := harness.Start(t, harness.Command(t, "record", program.PID(), "--timeout", "60s", "--interval", "100ms", "-o", file))
	harness.WaitForDump(t, file)
	program.Say("write")
	program.Line()
	harness.WaitForDump(t, file)
	_ = recorder.Process.Signal(os.Interrupt)
	recorder.Wait()
	text := harness.Table(t, file, "findings").Where("kind", "unsharing").One(t).Text("text")
	harness.Says(t, text, "the copied pages hold shop.Wide 2")
	// To read them has not copied the strings.
	if footprint := harness.Summary(t, file).Int("peak_footprint"); strings.Contains(text, "str ") || footprint > 105<<20 {
		t.Errorf("the footprint is %d: %s", footprint, text)
	}
	harness.CheckSums(t, file)
}

func TestAnOldLeakIsNamedByItsType(t *testing.T) {
	const script = `
import gc, shop, sys, time
orders = [shop.Wide() for n in range(50_000)]
print(flush=True)
while True:
    orders += [shop.Wide() for n in range(10)]
    if len(orders) % 2000 == 0:
        gc.collect()
    time.sleep(0.01)`
	t.Parallel()
	program := hold(t, []string{testenv.Program(t, systemPython), "-c", script})
	file := filepath.Join(t.TempDir(), "leak.census")
	harness.Memcensus(t, "record", program.PID(), "--duration", "22s", "--interval", "200ms", "--timeout", "60s", "-o", file)
	leak := harness.Table(t, file, "findings").Where("kind", "leak").One(t).Text("text")
	harness.Says(t, leak, "in python/heap/shop.Wide, with ")
	if len(harness.Table(t, file, "events").Where("name", "full collection")) == 0 {
		t.Error("the timeline has no collection")
	}
	// Most dumps repeat the counts of an earlier one.
	rows := harness.Table(t, file, "ledger", "--at", "all").Where("path", typeRows+"shop.Wide")
	if dumps := harness.Table(t, file, "dumps"); len(rows) < len(dumps)*9/10 {
		t.Errorf("only %d of %d dumps have the type", len(rows), len(dumps))
	}
}
