package newruntime

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/files"
	"github.com/memcensus/memcensus/internal/format/census"

	"github.com/memcensus/memcensus/internal/measure"
	"github.com/memcensus/memcensus/internal/present/web/viewmodel"
	"github.com/memcensus/memcensus/internal/recorder"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/platform/linux"
	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
	"github.com/memcensus/memcensus/test/newruntime/zebra"
)

const mib = harness.MiB

func TestMain(m *testing.M) { harness.Main(m) }

// record returns the recording of a zebravm in one of its modes.
func record(t *testing.T, mode string, duration time.Duration) string {
	t.Helper()
	dir := harness.Dir(t)
	vm, file := filepath.Join(dir, "zebravm"), filepath.Join(dir, "zebra.census")
	harness.Run(t, exec.Command(testenv.Program(t, "gcc"), "-O1", "-rdynamic", "-o", vm, "testdata/zebravm.c"))
	subject := harness.Start(t, exec.Command(vm, mode))
	subject.Line()

	config := measure.Config{Recorder: recorder.DefaultConfig(), Output: files.Output{Path: file}, Quiet: true}
	config.Target.Selection = linux.Selection{PIDs: []int{subject.Process.Pid}}
	config.Recorder.Duration, config.Recorder.DumpInterval = duration, 100*time.Millisecond
	config.Recorder.Sources = []source.Factory{zebra.Factory} // the one line
	if err := measure.Record(t.Context(), config); err != nil {
		t.Fatal(err)
	}
	return file
}

func TestAMadeUpRuntimeIsExplained(t *testing.T) {
	t.Parallel()
	file := record(t, "steady", 200*time.Millisecond)
	anonymized := file + ".anonymized.census"
	harness.Memcensus(t, "export", file, "--anonymize", "-o", anonymized)

	for name, file := range map[string]string{"plain": file, "anonymized": anonymized} {
		t.Run(name, func(t *testing.T) {
			ledger := harness.Table(t, file, "ledger", "--at", "last")
			for path, want := range map[string]int64{"zebra/objects": 60 * mib, "zebra/spare": 40 * mib, "malloc/live": 80 * mib} {
				harness.Near(t, path, ledger.Under(path).Sum("bytes"), want, 1)
			}
			harness.Near(t, "all of the runtime", ledger.Under("zebra").Sum("bytes"), 100*mib, 1)
			harness.CheckSums(t, file)

			usage := harness.Table(t, file, "usage", "--at", "last").One(t)
			harness.Near(t, "the managed column", usage.Int("java"), 100*mib, 1)
			harness.Near(t, "the native column", usage.Int("native"), 80*mib, 2)

			content, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			recording, err := census.Read(bytes.NewReader(content), int64(len(content)))
			if err != nil {
				t.Fatal(err)
			}
			overview, err := viewmodel.New(viewmodel.Subject{Source: viewmodel.Fixed(file, recording)}).Respond("overview", nil)
			if err != nil {
				t.Fatal(err)
			}
			if colours := overview.(*viewmodel.Overview).Palette.Categories; colours["zebra"] != 5 {
				t.Errorf("the viewer's colours are %v, and the sixth was declared", colours)
			}
		})
	}
}

func TestAMadeUpRuntimesLeakIsToldFromItsGarbage(t *testing.T) {
	t.Parallel()
	for mode, want := range map[string]struct {
		code int
		says string
	}{"leak": {3, "zebra/objects"}, "garbage": {1, "may be garbage"}, "steady": {0, "No leaks"}} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			file := record(t, mode, 16*time.Second)
			if result := harness.Try(t, harness.Command(t, "check", "--no-leaks", file)); result.Code() != want.code {
				t.Errorf("check exits with %d, want %d: %s", result.Code(), want.code, result.Stdout)
			}
			answer := harness.Memcensus(t, "report", file).Stdout
			harness.Says(t, strings.Join(strings.Fields(answer), " "), want.says)
		})
	}
}
