package answers

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/test/harness"
)

func writeFile(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func check(t *testing.T, wantCode int, args ...string) harness.Result {
	t.Helper()
	result := harness.Try(t, harness.Command(t, append([]string{"check"}, args...)...))
	if result.Code() != wantCode {
		t.Errorf("check %v exited with %d, want %d:\n%s%s", args, result.Code(), wantCode, result.Stdout, result.Stderr)
	}
	return result
}

func budgets(t *testing.T, wantCode int, args ...string) (rows harness.Rows) {
	t.Helper()
	harness.Decode(t, check(t, wantCode, append(args, "--format", "json")...).Stdout, &rows)
	return rows
}

func TestBudgets(t *testing.T) {
	small := startStepper(t, "-q", "--heap").do("cache 40").mark("warm").end()
	large := startStepper(t, "-q", "--heap").do("cache 40").mark("warm").do("orders 60").mark("end").end()

	t.Run("peak", func(t *testing.T) {
		harness.Near(t, "the peak", budgets(t, 0, large, "--max-peak", "110M").Where("holds", true).One(t).Int("measured"), 100*mib, 4)
		harness.Says(t, check(t, 3, large, "--max-peak", "90M").Stdout, "over by 1")
	})
	t.Run("growth", func(t *testing.T) {
		row := budgets(t, 3, large, "--max-growth", "100%", "--from", "mark:warm", "--to", "mark:end").One(t)
		harness.Near(t, "the growth", row.Int("measured"), 60*mib, 4)
		harness.Near(t, "the limit", row.Int("limit"), 40*mib, 5)
		check(t, 0, large, "--max-growth", "65M", "--from", "mark:warm")
	})
	t.Run("a mark that was never reached replaces the last report", func(t *testing.T) {
		junit := filepath.Join(t.TempDir(), "junit.xml")
		check(t, 0, large, "--max-growth", "1G", "--junit", junit)
		result := check(t, 1, small, "--max-growth", "1G", "--to", "mark:end", "--format", "junit", "--junit", junit)
		harness.Says(t, result.Stderr, `there is no mark "end"`)
		saved, _ := os.ReadFile(junit)
		var suites struct {
			Errors []struct {
				Message string `xml:"message,attr"`
			} `xml:"testsuite>testcase>error"`
		}
		if err := xml.Unmarshal(saved, &suites); err != nil || string(saved) != result.Stdout || len(suites.Errors) != 1 {
			t.Fatalf("%v in\n%s\nand it printed\n%s", err, saved, result.Stdout)
		}
		harness.Says(t, suites.Errors[0].Message, `there is no mark "end"`)
		harness.Says(t, check(t, 2, large, "--max-growth", "1G", "--from", "all").Stderr, "not all")
	})
	t.Run("a baseline shows what grew", func(t *testing.T) {
		harness.Says(t, check(t, 3, large, "--baseline", small).Stdout, "take_order")
		check(t, 0, large, "--baseline", small, "--tolerance", "70M")
		check(t, 0, small, "--baseline", large)
	})
	t.Run("by process and path", func(t *testing.T) {
		rows := budgets(t, 3, large, "--budget", writeFile(t, "memory.toml", `max-peak = "1 GiB"
[[budget]]
process = "step*"
each = true
max-peak = "110M"
[[budget]]
path = "malloc/live"
max-peak = 52428800
`))
		harness.Near(t, "the process", rows.Where("budget", "peak of each step*").Where("holds", true).One(t).Int("measured"), 100*mib, 4)
		harness.Near(t, "the path", rows.Where("holds", false).One(t).Int("measured"), 100*mib, 12)
	})
	t.Run("what matches nothing does not pass", func(t *testing.T) {
		for line, phrase := range map[string]string{`process = "nginx"`: `no process matches "nginx"`, `path = "cache"`: `no path matches "cache"`} {
			file := writeFile(t, "memory.toml", "[[budget]]\nmax-peak = \"1G\"\n"+line)
			row := budgets(t, 1, large, "--budget", file, "--allow-gaps").One(t)
			harness.Says(t, row.Text("reason"), phrase)
			if row["holds"] != nil {
				t.Errorf("got %v", row)
			}
		}
		harness.Says(t, check(t, 1, small, "--no-leaks").Stdout, "UNKNOWN")
	})
	t.Run("a cut recording can break a budget, and cannot keep one", func(t *testing.T) {
		content, _ := os.ReadFile(large)
		cut := writeFile(t, "cut.census", string(content[:len(content)*3/4]))
		harness.Says(t, check(t, 1, cut, "--max-peak", "1G").Stdout, "--allow-gaps")
		harness.Says(t, check(t, 0, cut, "--max-peak", "1G", "--allow-gaps").Stdout, "warning: the recording is")
		check(t, 3, cut, "--max-peak", "10M")
	})
	t.Run("Markdown and JUnit", func(t *testing.T) {
		summary, junit := writeFile(t, "summary.md", "earlier step\n"), filepath.Join(t.TempDir(), "junit.xml")
		hostile := writeFile(t, "memory.toml", "[[budget]]\nprocess = \"<b>|x\"\nmax-peak = \"1G\"")
		for range 2 {
			check(t, 3, large, "--baseline", small, "--max-peak", "1G", "--budget", hostile, "--markdown", summary, "--junit", junit)
		}
		markdown, _ := os.ReadFile(summary)
		for _, phrase := range []string{"earlier step", "1 of 3 budgets is broken", `peak of \<b\>\|x`, "take_order"} {
			harness.Says(t, string(markdown), phrase)
		}
		var suites struct {
			Cases []struct {
				Failure *string `xml:"failure"`
				Error   *string `xml:"error"`
			} `xml:"testsuite>testcase"`
		}
		content, _ := os.ReadFile(junit)
		if err := xml.Unmarshal(content, &suites); err != nil || len(suites.Cases) != 3 || suites.Cases[0].Failure != nil ||
			suites.Cases[1].Failure == nil || suites.Cases[2].Error == nil {
			t.Errorf("%v in\n%s", err, content)
		}
		harness.Says(t, check(t, 1, large, "--max-peak", "1G", "--junit", small).Stderr, "give --junit another name")
	})
}

func TestRunHoldsItsCommandToTheBudgets(t *testing.T) {
	for limit, want := range map[string]int{"20M": 3, "200M": 0} {
		result := startStepper(t, "-q", "--max-peak", limit).do("cache 40").mark("full").Finish()
		if result.Code() != want || strings.Contains(result.Stderr, "BROKEN") != (want == 3) {
			t.Errorf("with %s run exited with %d:\n%s", limit, result.Code(), result.Stderr)
		}
	}
	output := filepath.Join(t.TempDir(), "out.census")
	if result := harness.Try(t, harness.Command(t, "run", "-o", output, "--max-peak", "1", "--", "sh", "-c", "sleep 0.2; exit 7")); result.Code() != 7 {
		t.Errorf("the command's own status became %d", result.Code())
	}
	result := harness.Try(t, harness.Command(t, "run", "--budget", writeFile(t, "memory.toml", `max-peek = "1G"`), "--", "echo", "ran"))
	harness.Says(t, result.Stderr, `memory.toml:1: there is no key "max-peek"; did you mean max-peak?`)
	if result.Code() != 125 || result.Stdout != "" {
		t.Errorf("a wrong budget file gave %d and %q", result.Code(), result.Stdout)
	}
}
