package answers

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func diffRows(t *testing.T, args ...string) (rows harness.Rows) {
	t.Helper()
	harness.Decode(t, harness.Memcensus(t, append([]string{"diff", "--format", "json"}, args...)...).Stdout, &rows)
	return rows
}

func firefoxChanges(t *testing.T, before, after string) map[string]int64 {
	changes := map[string]int64{}
	for _, row := range diffRows(t, testenv.Shared(t, "firefox/"+before), testenv.Shared(t, "firefox/"+after), "--table", "nodes") {
		changes[row.Text("process")+"\t"+row.Text("path")] = row.Int("change")
	}
	return changes
}

func TestFirefoxDiffsEqualThoseOfAboutMemory(t *testing.T) {
	for _, c := range []struct{ before, after, expected string }{
		{"fixtures/before.json.gz", "fixtures/after.json.gz", "fixtures/diff"},
		{"fixtures/dark-before.json.gz", "fixtures/dark-after.json.gz", "fixtures/dark-diff"},
		{"fixtures/dark-before.json.gz", "fixtures/after.json.gz", "fixtures/cross-run-diff"},
		{"edge/normalise-1.json", "edge/normalise-2.json", "edge/normalise-diff"},
	} {
		t.Run(c.expected, func(t *testing.T) {
			got := firefoxChanges(t, c.before, c.after)
			text, err := os.ReadFile(testenv.Shared(t, "firefox/"+c.expected+".expected.tsv"))
			if err != nil {
				t.Fatal(err)
			}
			lines := strings.Split(strings.TrimSpace(string(text)), "\n")[1:]
			for _, line := range lines {
				cells := strings.Split(line, "\t")
				key := cells[0] + "\t" + cells[1]
				// about:memory lists this row also where it has not changed.
				unchanged := cells[1] == "explicit/heap-unclassified" && cells[2] == "0"
				if change, found := got[key]; !found && !unchanged || fmt.Sprint(change) != cells[2] {
					t.Errorf("%s changed by %d (found: %v), want %s", key, change, found, cells[2])
				}
				delete(got, key)
			}
			// Where only heap-allocated changed, about:memory omits explicit.
			for key, change := range got {
				process, path, _ := strings.Cut(key, "\t")
				if (path == "explicit" || path == "explicit/heap-unclassified") && strings.Contains(string(text), fmt.Sprintf("%s\theap-allocated\t%d\t", process, change)) {
					delete(got, key)
				}
			}
			if len(got) > 0 || len(lines) < 40 {
				t.Errorf("beyond the %d rows of about:memory there are %v", len(lines), got)
			}
		})
	}
}

// about:memory loses heap-unclassified in the first case, and all of explicit in the second.
func TestTheUnclassifiedHeapChangesWithEitherOfItsTerms(t *testing.T) {
	for after, want := range map[string][2]int64{"edge/heap-same-2.json": {0, -300}, "edge/heap-only-2.json": {4000, 4000}} {
		got := firefoxChanges(t, "edge/heap-same-1.json", after)
		whole, listed := got["app (pid NNN)\texplicit"]
		if !listed || [2]int64{whole, got["app (pid NNN)\texplicit/heap-unclassified"]} != want {
			t.Errorf("against %s the changes are %v, want %v", after, got, want)
		}
	}
}

func TestSiteIsolationOnOneSideOnly(t *testing.T) {
	if got := firefoxChanges(t, "edge/isolation-1.json", "edge/isolation-2.json"); len(got) != 1 || got["web (pid NNN)\tx"] != 5 {
		t.Errorf("got %v", got)
	}
}

func TestAnAnonymizedReportIsComparedAsFarAsItCanBe(t *testing.T) {
	result := harness.Memcensus(t, "diff", testenv.Shared(t, "firefox/fixtures/after.json.gz"), testenv.Shared(t, "firefox/fixtures/anonymized.json.gz"))
	harness.Says(t, result.Stdout, "only one file is anonymized")
	harness.Says(t, result.Stdout, "Footprint")
}

func TestChromiumsBufferAndArrayLeadTheDiff(t *testing.T) {
	for _, file := range []string{"public-proto.pftrace.gz", "public-json.json.gz"} {
		rows := diffRows(t, testenv.Shared(t, "chromium/"+file), "--from", "0", "--to", "1", "--table", "nodes", "--value", "effective_size").Where("leaf", true)
		if !strings.Contains(rows[0].Text("path"), "array_buffer") || !strings.HasSuffix(rows[1].Text("path"), "heap/large_object_space") {
			t.Fatalf("%s: the diff starts with %v", file, rows[:2])
		}
		harness.Near(t, "the buffer", rows[0].Int("change"), 32<<20, 0.1)
		harness.Near(t, "the array", rows[1].Int("change"), 16<<20, 1)
	}
}
