package cclient

import (
	"maps"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/memcensus/memcensus/internal/format"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/test/harness"
)

func TestDeclaredHeapsGetTheirLedgerRowsAndUsage(t *testing.T) {
	t.Parallel()
	const mib = harness.MiB
	interpreter := compile(t, plainC, filepath.Join(t.TempDir(), "interpreter"), "testdata/interpreter.c")
	s := launch(t, exec.Command(interpreter))
	for _, flags := range [][]string{nil, {"--anonymize"}} {
		file, _ := snap(t, s.pid, flags...)
		harness.CheckSums(t, file)
		ledger := harness.Table(t, file, "ledger")
		for path, want := range map[string]int64{
			"toy": 100, "toy/objects": 70, "toy/spare": 12, "toy/compiled": 8, "toy/(unattributed)": 10,
			"malloc": 100, "malloc/live/pool/used": 15, "malloc/live/pool/spare": 5, "malloc/live/(unattributed)": 80,
		} {
			harness.Near(t, path, ledger.Under(path).Sum("bytes"), want*mib, 1)
		}
		for _, row := range ledger {
			if row.Int("bytes") < -mib {
				t.Errorf("bytes were claimed twice: %v", row)
			}
		}
		usage := harness.Table(t, file, "usage").One(t)
		harness.Near(t, "the managed heap", usage.Int("java"), 92*mib, 0)
		harness.Near(t, "native memory", usage.Int("native"), 100*mib, 1)
		harness.Near(t, "code", usage.Int("code"), 8*mib, 5)
	}
	s.finish()
}

func TestACollectionSaysWhetherItWasFull(t *testing.T) {
	t.Parallel()
	interpreter := compile(t, plainC, filepath.Join(t.TempDir(), "interpreter"), "testdata/interpreter.c")
	file := filepath.Join(t.TempDir(), "run.census")
	launch(t, harness.Command(t, "run", "-q", "-o", file, "--", interpreter)).finish()
	input, err := format.Open(file)
	if err != nil {
		t.Fatal(err)
	}
	defer input.Close()
	recording, err := format.Read(input)
	if err != nil {
		t.Fatal(err)
	}
	isFull := map[string]bool{}
	for _, event := range recording.Events {
		if event.Kind == model.EventGC {
			isFull[event.Name] = event.Meaning == model.FullCollection
		}
	}
	if want := map[string]bool{"mark and sweep": false, "young and old": true}; !maps.Equal(isFull, want) {
		t.Errorf("got %v, want %v", isFull, want)
	}
}

func TestOnlyWhatFullCollectionsLeaveOfADeclaredHeapIsALeak(t *testing.T) {
	t.Parallel()
	program := compile(t, plainC, filepath.Join(t.TempDir(), "garbage"), "testdata/garbage.c")
	for mode, want := range map[string]int{"leak": 1, "garbage": 0} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			file := filepath.Join(t.TempDir(), "run.census")
			harness.Memcensus(t, "run", "-q", "--interval", "200ms", "-o", file, "--", program, mode)
			leaks := harness.Table(t, file, "findings").Where("kind", "leak")
			if len(leaks) != want || len(leaks.Under("toy/objects")) != want {
				t.Errorf("got the leaks %v, want %d in toy/objects", leaks, want)
			}
		})
	}
}
