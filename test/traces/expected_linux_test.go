package traces

import (
	"bytes"
	"compress/gzip"
	"encoding/csv"
	"io"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func sample(t *testing.T, name string) string { return testenv.Shared(t, "chromium/"+name) }

// content returns a sample, unpacked.
func content(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(sample(t, name))
	if err == nil && strings.HasSuffix(name, ".gz") {
		var unpacked io.Reader
		unpacked, err = gzip.NewReader(bytes.NewReader(data))
		if err == nil {
			data, err = io.ReadAll(unpacked)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func save(t *testing.T, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "trace")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func export(t *testing.T, file, format string, flags ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "exported")
	harness.Memcensus(t, append([]string{"export", file, "--to", format, "-o", path}, flags...)...)
	return path
}

// expected returns the rows of a table of expected values, without its header.
func expected(t *testing.T, name string) (rows [][]string) {
	t.Helper()
	for line := range strings.Lines(string(content(t, name))) {
		rows = append(rows, strings.Split(strings.TrimSuffix(line, "\n"), "\t"))
	}
	return rows[1:]
}

type nodeKey struct{ dump, pid, path string }

type sizes struct{ size, effective string }

func nodesOf(t *testing.T, file string) map[nodeKey]sizes {
	t.Helper()
	output := harness.Memcensus(t, "report", file, "--table", "nodes", "--at", "all", "--format", "csv").Stdout
	rows, err := csv.NewReader(strings.NewReader(output)).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	at := map[string]int{}
	for i, column := range rows[0] {
		at[column] = i
	}
	nodes := map[nodeKey]sizes{}
	for _, row := range rows[1:] {
		nodes[nodeKey{row[at["dump"]], row[at["pid"]], row[at["path"]]}] = sizes{row[at["size"]], row[at["effective_size"]]}
	}
	return nodes
}

func checkNodes(t *testing.T, file, table string) {
	t.Helper()
	got, rows := nodesOf(t, file), expected(t, table)
	if len(got) != len(rows) || len(rows) < 20_000 {
		t.Errorf("got %d nodes, want %d", len(got), len(rows))
	}
	wrong := 0
	for _, row := range rows {
		node, found := got[nodeKey{row[0], row[1], row[2]}]
		effective, _ := strconv.ParseFloat(node.effective, 64)
		want, _ := strconv.ParseFloat(row[4], 64)
		if !found || node.size != row[3] || (node.effective == "") != (row[4] == "") || math.Abs(effective-want) > 1 {
			t.Errorf("got %+v (found: %t), want %q", node, found, row[:5])
			wrong++
			if wrong == 10 {
				t.FailNow()
			}
		}
	}
}

func checkProcesses(t *testing.T, file string) {
	t.Helper()
	processes, maps := harness.Table(t, file, "processes", "--at", "all"), harness.Table(t, file, "maps", "--at", "all")
	rows := expected(t, "public-proto.processes.tsv")
	if len(processes) != len(rows) {
		t.Errorf("got %d rows, want %d", len(processes), len(rows))
	}
	for _, row := range rows {
		dump, _ := strconv.Atoi(row[0])
		pid, _ := strconv.Atoi(row[1])
		p := processes.Where("dump", dump).Where("pid", pid).One(t)
		got := []string{p.Text("process"), p.Text("labels")}
		for _, figure := range []int64{
			p.Int("private_footprint") >> 10, p.Int("peak_rss") >> 10, p.Int("shared_footprint"),
			int64(len(maps.Where("dump", dump).Where("pid", pid))), p.Int("rss") >> 10, p.Int("pss") >> 10, p.Int("private_dirty") >> 10,
		} {
			got = append(got, strconv.FormatInt(figure, 10))
		}
		if strings.Join(got, "\t") != strings.Join(row[2:], "\t") || p.Text("type") == "" || p["missing"] != nil {
			t.Errorf("dump %d, pid %d: got %q of type %q, missing %v; want %q", dump, pid, got, p.Text("type"), p["missing"], row[2:])
		}
	}
}

func TestAProtoTraceAndItsExportHaveEveryExpectedRow(t *testing.T) {
	t.Parallel()
	file := sample(t, "public-proto.pftrace.gz")
	for _, file := range []string{file, export(t, file, "perfetto")} {
		checkNodes(t, file, "public-proto.expected.tsv.gz")
		checkProcesses(t, file)
	}
	harness.CheckSums(t, file)
}

func TestAJSONTraceHasEveryExpectedRow(t *testing.T) {
	t.Parallel()
	file := sample(t, "public-json.json.gz")
	checkNodes(t, file, "public-json.expected.tsv.gz")
	harness.CheckSums(t, file)
	answer := strings.ReplaceAll(harness.Memcensus(t, "report", export(t, file, "census")).Stdout, "\n", " ")
	harness.Says(t, answer, "The size shown is Chromium's private footprint")
}

func TestEachLevelOfDetailIsKept(t *testing.T) {
	t.Parallel()
	file := sample(t, "public-levels.pftrace.gz")
	var levels []string
	for _, dump := range harness.Table(t, file, "dumps") {
		levels = append(levels, dump.Text("detail"))
		// One figure serves all dumps, though only the last has mappings.
		harness.Near(t, "the footprint", dump.Int("footprint"), harness.Summary(t, file).Int("peak_footprint"), 25)
	}
	if got := strings.Join(levels, " "); got != "background light detailed" {
		t.Errorf("got the levels %s", got)
	}
	harness.CheckSums(t, file)
}

func TestACutTraceGivesItsWholeDumps(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"public-proto.pftrace.gz", "public-json.json.gz"} {
		data := content(t, name)
		whole := harness.Table(t, sample(t, name), "dumps")
		packed, _ := os.ReadFile(sample(t, name))
		for i, cut := range [][]byte{data[:len(data)*5/10], data[:len(data)*8/10], packed[:len(packed)*8/10], data[:len(data)-20]} {
			file := save(t, cut)
			result := harness.Memcensus(t, "report", file, "--table", "dumps", "--format", "json")
			harness.Says(t, result.Stderr, "cut short")
			var dumps harness.Rows
			harness.Decode(t, result.Stdout, &dumps)
			if want := []int{1, 2, 2, 3}[i]; len(dumps) != want {
				t.Fatalf("%s, cut %d: got %d dumps, want %d", name, i, len(dumps), want)
			}
			if last := len(dumps) - 1; dumps[last].Int("footprint") != whole[last].Int("footprint") || dumps[last].Int("missing") != 0 {
				t.Errorf("%s, cut %d: got %v, want %v", name, i, dumps[last], whole[last])
			}
		}
		harness.Says(t, harness.Try(t, harness.Command(t, "report", save(t, data[:len(data)/5]))).Stderr, "before its first whole memory dump")
	}
}
