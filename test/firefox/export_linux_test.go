package firefox

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

var explicitTotal = regexp.MustCompile(`(?s)([\d,]+) B \(100\.0%\) -- explicit\b.*?End of [^\n]*?\(pid (\d+)`)

// checkExport compares each process's explicit in about:memory with a column of rows.
func (r *running) checkExport(t *testing.T, file, name string, rows harness.Rows, column string) (text string) {
	t.Helper()
	exported := filepath.Join(t.TempDir(), name)
	harness.Memcensus(t, "export", file, "--to", "firefox", "-o", exported)
	text = r.aboutMemory(t, exported)
	shown := map[string]string{}
	for _, match := range explicitTotal.FindAllStringSubmatch(text, -1) {
		shown[match[2]] = strings.ReplaceAll(match[1], ",", "")
	}
	if len(rows) == 0 {
		t.Fatal("there is nothing to compare")
	}
	for _, row := range rows {
		if got, want := shown[fmt.Sprint(row["pid"])], fmt.Sprint(row[column]); got != want {
			t.Errorf("about:memory shows %q bytes for pid %v, want %s", got, row["pid"], want)
		}
	}
	if strings.Contains(text, "'heap-allocated' memory reporter does not work") {
		t.Error("about:memory misses heap-allocated")
	}
	return text
}

func (r *running) testExports(t *testing.T) {
	explicit := func(file string) harness.Rows { return harness.Table(t, file, "nodes").Where("path", "explicit") }
	t.Run("a recording of Firefox", func(t *testing.T) {
		text := r.checkExport(t, r.snapshot, "live.json.gz", explicit(r.snapshot), "size")
		harness.Says(t, text, "33,554,432 B")
	})
	t.Run("a memory report", func(t *testing.T) {
		file := testenv.Shared(t, "firefox/fixtures/after.json.gz")
		r.checkExport(t, file, "again.json", explicit(file), "size")
	})
	t.Run("another program", func(t *testing.T) {
		shell := harness.Start(t, exec.Command("sh", "-c", "printf café >/proc/$$/comm; sleep 600 & echo ready; wait"))
		shell.Line()
		file := filepath.Join(t.TempDir(), "shell.census")
		harness.Memcensus(t, "snap", "-o", file, shell.PID())
		harness.Says(t, r.checkExport(t, file, "shell.json.gz", harness.Table(t, file, "processes"), "footprint"), "End of café")
	})
}
