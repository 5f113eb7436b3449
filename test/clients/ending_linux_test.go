package clients

import (
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestTheAnswerIsNotOfAProgramThatHasStoppedReporting(t *testing.T) {
	recording := filepath.Join(t.TempDir(), "ending.census")
	args := slices.Concat([]string{"run", "-q", "-o", recording, "--interval", "1h"}, generous, []string{"--", build(t, "test/clients/subject/ending")})
	recorder := start(t, exec.Command(build(t, "cmd/memcensus"), args...))
	dump := func() { memcensus(t, "ctl", "--recorder", strconv.Itoa(recorder.pid()), "dump") }
	dump()
	recorder.take("stop")
	dump()
	if err := recorder.input.(io.Closer).Close(); err != nil {
		t.Fatal(err)
	}
	if err := recorder.Wait(); err != nil {
		t.Fatal(err)
	}

	const row = "orders/receipts"
	for _, view := range [][]string{{"report"}, {"report", "--table", "ledger"}, {"diff", "--from", "first", "--to", "peak"}} {
		stdout, stderr := memcensus(t, append(view, recording)...)
		said := strings.Join(strings.Fields(string(stdout)+stderr), " ")
		if !strings.Contains(said, "stands for the peak") || view[0] == "report" && !strings.Contains(said, row) {
			t.Errorf("%v says:\n%s%s", view, stdout, stderr)
		}
	}
	if last, _ := memcensus(t, "report", recording, "--at", "last"); strings.Contains(string(last), row) {
		t.Errorf("the last dump is whole, so there was nothing to avoid:\n%s", last)
	}
}
