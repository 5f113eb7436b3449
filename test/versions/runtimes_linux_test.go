package versions

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

const (
	mib = harness.MiB
	// held is what each holder keeps.
	held = 64 * mib
	// sampledPercent is five standard errors of that, at a sample for every 32 KiB.
	sampledPercent = 12
)

func TestMain(m *testing.M) { harness.Main(m) }

// holder is a running program of testdata, with the sizes that its runtime has given.
type holder struct {
	*harness.Program
	t     *testing.T
	sizes []int64
	file  string
}

func start(t *testing.T, v testenv.Version, file string, words ...string) *holder {
	t.Helper()
	h := &holder{Program: harness.Start(t, exec.Command(words[0], words[1:]...)), t: t, file: file}
	t.Cleanup(func() { h.Finish() }) // a JVM then removes its files
	fields := strings.Fields(h.Line())
	if fields[0] != v.Number && v.Source != "system" {
		t.Fatalf("%v is version %s", words, fields[0])
	}
	for _, field := range fields[1:] {
		size, _ := strconv.ParseInt(field, 10, 64)
		h.sizes = append(h.sizes, size)
	}
	return h
}

// snap starts a holder and takes a dump of it.
func snap(t *testing.T, v testenv.Version, words ...string) *holder {
	t.Helper()
	h := start(t, v, filepath.Join(t.TempDir(), "snap.census"), words...)
	harness.Memcensus(t, "snap", "-o", h.file, "--timeout", "50s", h.PID())
	harness.CheckSums(t, h.file)
	return h
}

// run starts a holder under run --heap.
func run(t *testing.T, v testenv.Version, words ...string) *holder {
	t.Helper()
	file := filepath.Join(t.TempDir(), "run.census")
	recorder := []string{harness.Binary(t), "run", "--heap", "--heap-interval", "32K", "--provider-timeout", "40s", "-o", file, "--"}
	return start(t, v, file, append(recorder, words...)...)
}

// end takes a dump, lets the program end, and returns the answer.
func (h *holder) end() string {
	h.t.Helper()
	harness.Memcensus(h.t, "ctl", "dump", "--recorder", h.PID())
	ended := h.Finish()
	if ended.Code() != 0 {
		h.t.Fatalf("the run gave %v", ended)
	}
	return ended.Stderr
}

// requested reads a table of a file at the last dump that was asked for.
func requested(t *testing.T, file, table string, flags ...string) harness.Rows {
	t.Helper()
	dumps := harness.Table(t, file, "dumps").Where("trigger", "explicit")
	if len(dumps) == 0 {
		t.Fatal("no dump was asked for")
	}
	return harness.Table(t, file, table, append(flags, "--at", fmt.Sprint(dumps[len(dumps)-1].Int("dump")))...)
}

// liveIn returns the live bytes of a heap in the stacks that have a function.
func liveIn(t *testing.T, file, heap, function string) (bytes int64) {
	t.Helper()
	for _, row := range requested(t, file, "stacks", "--heap-name", heap) {
		if strings.Contains(fmt.Sprint(row["frames"]), function) {
			bytes += row.Int("live_bytes")
		}
	}
	return bytes
}

func inLedger(t *testing.T, file, root string) int64 {
	t.Helper()
	return requested(t, file, "ledger").Under(root).Sum("bytes")
}

func compileHolder(t *testing.T) (classes string) {
	classes = harness.Dir(t)
	harness.Run(t, exec.Command(testenv.Program(t, "javac"), "-source", "8", "-target", "8", "-d", classes, "testdata/Holder.java"))
	return classes
}

func TestEveryJDK(t *testing.T) {
	t.Parallel()
	classes := compileHolder(t)
	testenv.EachVersion(t, "JDK", func(t *testing.T, v testenv.Version) {
		words := []string{v.Program(t, "java"), "-Xmx256m", "-cp", classes, "Holder"}
		h := snap(t, v, words...)
		harness.Near(t, "java/heap", requested(t, h.file, "nodes").Where("path", "java/heap").Sum("size"), h.sizes[0], 5)
		harness.Near(t, "java/heap in the ledger", inLedger(t, h.file, "java/heap"), h.sizes[0], 5)
		if unnamed := inLedger(t, h.file, "anonymous"); unnamed > h.sizes[0]/5 {
			t.Errorf("%d bytes have no name: %v", unnamed, requested(t, h.file, "ledger"))
		}

		h = run(t, v, words...)
		answer := h.end()
		harness.Near(t, "java/heap under --heap", inLedger(t, h.file, "java/heap"), h.sizes[0], 10)
		if v.Number == "8" {
			harness.Says(t, answer, "JDK 11")
		} else {
			harness.Near(t, "the profile", liveIn(t, h.file, "java", "Holder.holdBlocks"), held, sampledPercent)
		}
	})
}

func TestEveryNode(t *testing.T) {
	t.Parallel()
	testenv.EachVersion(t, "Node", func(t *testing.T, v testenv.Version) {
		words := []string{v.Program(t, "node"), "--expose-gc", "--no-turbo-inlining", "--max-semi-space-size=1", "testdata/holder.cjs"}
		h := snap(t, v, words...)
		harness.Near(t, "V8's pages", inLedger(t, h.file, "v8/heap"), h.sizes[1], 10)

		h = run(t, v, words...)
		h.end()
		harness.Near(t, "V8's objects", inLedger(t, h.file, "v8/heap")-inLedger(t, h.file, "v8/heap/free"), h.sizes[0], 5)
		harness.Near(t, "the profile", liveIn(t, h.file, "v8", "holdBlocks"), held, sampledPercent)
	})
}

func TestEveryPython(t *testing.T) {
	t.Parallel()
	testenv.EachVersion(t, "Python", func(t *testing.T, v testenv.Version) {
		words := []string{v.Program(t, "python3"), "testdata/holder.py"}
		// The free-threaded build keeps all objects in a mimalloc of its own.
		isFreeThreaded := strings.HasSuffix(v.Number, "t")
		h := snap(t, v, words...)
		if isFreeThreaded {
			harness.Near(t, "malloc/live", inLedger(t, h.file, "malloc/live"), h.sizes[0], 7) // with the interpreter's own
		} else {
			harness.Near(t, "its bytes", inLedger(t, h.file, "python/heap/bytes"), h.sizes[0], 5)
		}

		checkForcedCollection(t, v, words, !isFreeThreaded)

		h = run(t, v, words...)
		h.end()
		if isFreeThreaded {
			harness.Near(t, "malloc/live", inLedger(t, h.file, "malloc/live"), h.sizes[0]+2*mib, sampledPercent) // with the interpreter's own
		} else {
			harness.Near(t, "the profile", liveIn(t, h.file, "malloc", ""), h.sizes[0], sampledPercent)
		}
	})
}

// checkForcedCollection wants the interpreter to count a full collection, or else the recording to say why not.
func checkForcedCollection(t *testing.T, v testenv.Version, words []string, isKnown bool) {
	file := filepath.Join(t.TempDir(), "forced.census")
	h := start(t, v, file, append([]string{harness.Binary(t), "run", "--no-leaks", "-o", file, "--"}, words...)...)
	defer h.Finish()
	harness.Eventually(t, "a collection is forced, or declined", func() bool {
		h.Say("") // an idle process is left alone
		hasCollected := h.Line() == "True"
		if !isKnown {
			events := harness.Try(t, harness.Command(t, "report", file, "--table", "events", "--format", "json"))
			time.Sleep(100 * time.Millisecond)
			return !hasCollected && strings.Contains(events.Stdout, "but for free-threaded builds")
		}
		return hasCollected
	})
}
