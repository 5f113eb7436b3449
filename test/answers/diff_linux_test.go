package answers

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/test/harness"
)

func changeUnder(rows harness.Rows, function string) (change int64, significant bool) {
	for _, row := range rows {
		if strings.Contains(fmt.Sprint(row["frames"]), function) {
			change, significant = change+row.Int("change"), significant || row["significant"] == true
		}
	}
	return change, significant
}

func TestTwoMomentsOfOneRecording(t *testing.T) {
	file := startStepper(t, "-q", "--heap").do("cache 48", "orders 16").mark("warm").
		do("churn").mark("churned").do("drop", "orders 48").mark("moved").do("cache 32").mark("end").end()

	t.Run("opposite moves do not hide each other", func(t *testing.T) {
		rows := diffRows(t, file, "--from", "mark:warm", "--to", "mark:moved", "--table", "stacks")
		for function, want := range map[string]int64{"fill_cache": -48 * mib, "take_order": 48 * mib} {
			change, significant := changeUnder(rows, function)
			if apart := change - want; !significant || max(apart, -apart) > 10*mib {
				t.Errorf("%s changed by %d (significant: %v), want %d", function, change, significant, want)
			}
		}
		text := harness.Memcensus(t, "diff", file, "--from", "mark:warm", "--to", "mark:moved").Stdout
		harness.Says(t, text, "fill_cache")
		harness.Says(t, text, "take_order")
	})
	t.Run("blocks that were only replaced are noise", func(t *testing.T) {
		for _, row := range diffRows(t, file, "--from", "mark:warm", "--to", "mark:churned", "--table", "stacks") {
			// Three deviations are passed by chance once in 370 runs; five never.
			if change := row.Int("change"); row.Int("noise") == 0 || max(change, -change) > row.Int("noise")*5/3 {
				t.Errorf("got %v", row)
			}
		}
	})
	t.Run("every table has the 32 MiB", func(t *testing.T) {
		for _, table := range []string{"processes", "ledger", "maps"} {
			rows := diffRows(t, file, "--from", "mark:moved", "--to", "mark:end", "--table", table)
			harness.Near(t, table, rows.Sum("change"), 32*mib, 5)
			if first := rows[0]; first.Text("process") != "stepper" || first.Int("after")-first.Int("before") != first.Int("change") {
				t.Errorf("%s starts with %v", table, first)
			}
		}
	})
	t.Run("a time picks the nearest dump", func(t *testing.T) {
		mark := harness.Table(t, file, "events").Where("name", "moved").One(t)
		byTime := diffRows(t, file, "--from", fmt.Sprint(mark["time"], "s"), "--to", "mark:end", "--table", "processes").One(t)
		harness.Near(t, "the change", byTime.Int("change"), 32*mib, 5)
	})
	t.Run("mistakes", func(t *testing.T) {
		for phrase, args := range map[string][]string{
			`there is no mark "cold", only "warm"`: {"--from", "mark:cold"},
			"past the end":                         {"--to", "1:00:00"},
			"give --value one of footprint, rss":   {"--table", "processes", "--value", "size"},
			"picks no dump":                        {"--from", "yesterday"},
		} {
			result := harness.Try(t, harness.Command(t, append([]string{"diff", file}, args...)...))
			harness.Says(t, result.Stderr, phrase)
			if result.Code() == 0 {
				t.Errorf("%v succeeded", args)
			}
		}
	})
}

func TestTwoRunsAreMatchedByRoleWhateverTheirDetail(t *testing.T) {
	program := harness.Start(t, harness.Command(t, "run", "-q", "-o", filepath.Join(t.TempDir(), "unused"), "--", harness.Workload(t, "stepper.c")))
	snap := func(mebibytes int, detail string) string {
		program.Say(fmt.Sprint("cache ", mebibytes))
		program.Line()
		file := filepath.Join(t.TempDir(), "snap.census")
		harness.Memcensus(t, "snap", "--detail", detail, "-o", file, program.PID())
		return file
	}
	light, other := snap(16, "light"), startStepper(t, "-q").do("cache 56").mark("full").end()
	detailed := harness.Table(t, other, "dumps").Where("trigger", "explicit")[0].Int("dump")
	result := harness.Memcensus(t, "diff", light, other, "--to", fmt.Sprint(detailed), "--format", "json")
	harness.Says(t, result.Stderr, "a light and a detailed dump")
	var rows harness.Rows
	harness.Decode(t, result.Stdout, &rows)
	harness.Near(t, "private memory", rows.Where("process", "stepper").Where("path", "(private memory)").One(t).Int("change"), 40*mib, 5)
	harness.Says(t, harness.Memcensus(t, "diff", light, other, "--table", "maps").Stderr, "the file before has no maps")
}
