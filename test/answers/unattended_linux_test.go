package answers

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func seconds(row harness.Row, column string) float64 {
	value, _ := strconv.ParseFloat(fmt.Sprint(row[column]), 64)
	return value
}

func waitForTable(t *testing.T, file, table, phrase string) {
	harness.Eventually(t, phrase, func() bool {
		return strings.Contains(harness.Try(t, harness.Command(t, "report", file, "--table", table, "--format", "json")).Stdout, phrase)
	})
}

func TestADetailedDumpIsTakenAboveTheThreshold(t *testing.T) {
	s := startStepper(t, "-q", "--detail", "light", "--dump-above", "50M").do("cache 30")
	harness.WaitForDump(t, s.file)
	if dumps := harness.Table(t, s.file, "dumps").Where("detail", "detailed"); len(dumps) > 0 {
		t.Fatalf("below the threshold there are %v", dumps)
	}
	waitForTable(t, s.do("cache 30").file, "dumps", "detailed")
	file := s.do("cache 30").end()
	if footprint := harness.Table(t, file, "dumps").Where("detail", "detailed").One(t).Int("footprint"); footprint < 49*mib || footprint > 63*mib {
		t.Errorf("the dump has %d bytes", footprint)
	}
	harness.Table(t, file, "events").Where("name", "above 50.0 MiB").One(t)
}

func TestAHeapDumpIsTakenAboveTheThreshold(t *testing.T) {
	file := filepath.Join(t.TempDir(), "node.census")
	command := harness.Command(t, "run", "-q", "-o", file, "--dump-above", "100M", "--heap-dump", "--", testenv.Program(t, "node"), "-e",
		`class Hoard { held = Buffer.alloc(120 << 20, 1) }; globalThis.hoard = new Hoard(); process.stdin.resume()`)
	command.Env = []string{}
	program := harness.Start(t, command)
	waitForTable(t, file, "events", "heap-dump")
	program.Finish()
	dump := harness.Table(t, file, "events").Where("kind", "heap-dump").One(t).Text("name")
	harness.Says(t, harness.Memcensus(t, "heap", dump, "--class", "^Hoard$").Stdout, "Hoard")
}

func TestKeepBoundsAnEndlessRecording(t *testing.T) {
	s := startStepper(t, "-q", "--interval", "20ms", "--keep", "1s").do("cache 8")
	harness.Eventually(t, "three seconds are dropped", func() bool {
		return seconds(harness.Summary(t, s.file), "kept_from") > 3
	})
	file := s.end()
	summary, dumps := harness.Summary(t, file), harness.Table(t, file, "dumps")
	first, last := seconds(dumps[0], "time"), seconds(dumps[len(dumps)-1], "time")
	if summary["complete"] != true || first < 3 || last-first < 1 || first != seconds(summary, "kept_from") {
		t.Errorf("the dumps run from %v to %v in %v", first, last, summary)
	}
	harness.CheckSums(t, file)
	harness.Says(t, harness.Memcensus(t, "report", file).Stdout, "of the recording was not kept")
	if left, _ := os.ReadDir(filepath.Dir(file)); len(left) != 1 {
		t.Errorf("the folder holds %v", left)
	}
}
