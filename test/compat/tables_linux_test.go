package compat

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/table"
	"github.com/memcensus/memcensus/test/harness"
)

// expectedRow is a line of a .jsonl file: a row, and the arguments of `report` that give it.
type expectedRow struct {
	Table string      `json:"table"`
	At    string      `json:"at"`
	Row   harness.Row `json:"row"`
}

type question struct{ table, at string }

func readRows(t *testing.T, path string) map[question]harness.Rows {
	t.Helper()
	tables := map[question]harness.Rows{}
	for line := range strings.Lines(readFile(t, path)) {
		var expected expectedRow
		harness.Decode(t, line, &expected)
		asked := question{expected.Table, expected.At}
		tables[asked] = append(tables[asked], expected.Row)
	}
	if len(tables) == 0 {
		t.Fatalf("%s has no rows", path)
	}
	return tables
}

func writeRows(t *testing.T, path, recording string) {
	questions := []question{{"stacks", "last"}}
	for _, name := range table.Names() {
		questions = append(questions, question{name, "all"})
	}
	var lines strings.Builder
	encoder := json.NewEncoder(&lines)
	encoder.SetEscapeHTML(false)
	for _, asked := range questions {
		for _, row := range harness.Table(t, recording, asked.table, "--at", asked.at) {
			if asked.table == "findings" { // its wording and its evidence may improve
				row = harness.Row{"kind": row["kind"], "pid": row["pid"]}
			}
			must(t, encoder.Encode(expectedRow{asked.table, asked.at, row}))
		}
	}
	must(t, os.WriteFile(path, []byte(lines.String()), 0o644))
}

// includes reports whether got says all that want does. Objects may have gained keys.
func includes(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		object, isObject := got.(map[string]any)
		return isObject && !slices.ContainsFunc(slices.Collect(maps.Keys(want)), func(key string) bool {
			value, has := object[key]
			return !has || !includes(value, want[key])
		})
	case []any:
		list, isList := got.([]any)
		return isList && slices.EqualFunc(list, want, includes)
	}
	return got == want
}

// checkHasRows checks that each wanted row is among those of a table.
func checkHasRows(t *testing.T, name string, got, want harness.Rows) {
	t.Helper()
	unused := slices.Clone(got)
	for _, wanted := range want {
		at := slices.IndexFunc(unused, func(row harness.Row) bool { return includes(map[string]any(row), map[string]any(wanted)) })
		if at < 0 {
			t.Errorf("the table %s lacks the row\n%v\namong\n%v", name, wanted, unused)
			return
		}
		unused = slices.Delete(unused, at, at+1)
	}
}

func TestTheTablesOfOldRecordingsSayTheSame(t *testing.T) {
	eachFixture(t, "*.census", func(t *testing.T, path string) {
		expected := strings.TrimSuffix(path, ".census") + ".jsonl"
		if isToBeWritten(expected) {
			writeRows(t, expected, path)
		}
		for asked, want := range readRows(t, expected) {
			got := harness.Table(t, path, asked.table, "--at", asked.at)
			checkHasRows(t, asked.table, got, want)
			if len(got) > len(want) && asked.table != "findings" {
				t.Errorf("the table %s has %d rows, want %d", asked.table, len(got), len(want))
			}
		}
	})
}

func TestOldRecordingsAreAnsweredAndExported(t *testing.T) {
	eachFixture(t, "*.census", func(t *testing.T, path string) {
		harness.Says(t, harness.Memcensus(t, "report", path).Stdout, "Peak footprint")
		copied := t.TempDir() + "/copy.census"
		harness.Memcensus(t, "export", path, "--to", "census", "-o", copied)
		checkHasRows(t, "ledger", harness.Table(t, copied, "ledger", "--at", "all"), harness.Table(t, path, "ledger", "--at", "all"))
	})
}

// The program of these recordings is testdata/hold.c.
func TestARecordingThatWasCutShortKeepsItsEvidence(t *testing.T) {
	eachFixture(t, "cut-short.census", func(t *testing.T, path string) {
		if summary := harness.Summary(t, path); summary["complete"] != false || summary["exit_code"] != nil {
			t.Errorf("the summary is %v", summary)
		}
		harness.Says(t, harness.Memcensus(t, "report", path, "--table", "dumps").Stderr, "cut")
		checkHasRows(t, "stacks", harness.Table(t, path, "stacks"), harness.Rows{{"live_bytes": json.Number("3145728"), "live_count": json.Number("3")}})
	})
}
