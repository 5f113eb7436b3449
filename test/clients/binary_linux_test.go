package clients

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
)

// row holds the columns of any table that these tests read.
type row struct {
	Path, Kind, Name string
	Footprint, Bytes int64
	Size             int64
	EffectiveSize    int64 `json:"effective_size"`
	Frames           []string
}

// Deadlines for the real binary that a loaded machine still meets.
var generous = []string{"--timeout", "1m", "--provider-timeout", "50s"}

func memcensus(t *testing.T, args ...string) (stdout []byte, stderr string) {
	t.Helper()
	var messages bytes.Buffer
	command := exec.Command(build(t, "cmd/memcensus"), args...)
	command.Stderr = &messages
	stdout, err := command.Output()
	if err != nil {
		t.Fatalf("memcensus %v: %v\n%s", args, err, &messages)
	}
	return stdout, messages.String()
}

func table(t *testing.T, args ...string) (rows []row) {
	t.Helper()
	output, _ := memcensus(t, append(args, "--format", "json")...)
	if err := json.Unmarshal(output, &rows); err != nil {
		t.Fatalf("memcensus %v: %v\n%s", args, err, output)
	}
	return rows
}

func run(t *testing.T, command ...string) (recording string) {
	t.Helper()
	recording = filepath.Join(t.TempDir(), "run.census")
	memcensus(t, slices.Concat([]string{"run", "-o", recording}, generous, []string{"--"}, command)...)
	return recording
}

func TestTheShopShowsItsLeakAndCountsItsCatalogOnce(t *testing.T) {
	t.Parallel()
	shop := exec.Command(build(t, "examples/shop"), "-for", "10m")
	if err := shop.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() {
		_ = shop.Process.Kill() // its workers end with their input
		_ = shop.Wait()
	}()

	recording := filepath.Join(t.TempDir(), "shop.census")
	var catalog []int64
	eventually(t, "every process reports and the leak has grown", func() bool {
		var leaked int64
		catalog = nil
		snap := slices.Concat([]string{"snap", "--force", "-o", recording, "--minimize", "--table", "nodes"}, generous)
		for _, node := range table(t, append(snap, strconv.Itoa(shop.Process.Pid))...) {
			switch node.Path {
			case "catalog":
				catalog = append(catalog, node.EffectiveSize)
			case "orders/receipts":
				leaked = node.Size
			}
		}
		return len(catalog) == 4 && leaked > 16*mebibyte
	})
	if want := slices.Repeat([]int64{12 * mebibyte}, 4); !slices.Equal(catalog, want) {
		t.Errorf("the catalog is split into %v, want %v", catalog, want)
	}
	ledger := table(t, "report", recording, "--table", "ledger")
	for _, path := range []string{"go/heap/orders/receipts", "shared/shop-cache/catalog/photos", "go/stacks"} {
		if !slices.ContainsFunc(ledger, func(r row) bool { return r.Path == path && r.Bytes > 0 }) {
			t.Errorf("the ledger has no row %s", path)
		}
	}
	stacks := table(t, "report", recording, "--table", "stacks")
	if !slices.ContainsFunc(stacks, func(r row) bool { return slices.Contains(r.Frames, "main.(*checkout).printReceipt") }) {
		t.Error("no stack leads to the leak")
	}
}

func TestRunKeepsTheEventsOfAProgramThatEndsAtOnce(t *testing.T) {
	t.Parallel()
	recording := run(t, build(t, "test/clients/subject"), "start", "begin=work", "gc", "mark=done", "exit")
	events := table(t, "report", recording, "--table", "events")
	for kind, name := range map[string]string{"mark": "done", "span": "work", "gc": "go"} {
		if !slices.ContainsFunc(events, func(r row) bool { return r.Kind == kind && r.Name == name }) {
			t.Errorf("the %s %q is not among %+v", kind, name, events)
		}
	}
}

func TestSnapNamesWhoIsMissingAndKeepsTheirFootprint(t *testing.T) {
	t.Parallel()
	stopped, garbled, healthy := startSubject(t, "start"), startSubject(t, "fault=garbage"), startSubject(t, "start", "provider=cache")
	stopped.suspend()
	recording := filepath.Join(t.TempDir(), "snap.census")
	args := slices.Concat([]string{"snap", "-o", recording}, generous)
	for _, p := range []*process{stopped, garbled, healthy} {
		args = append(args, strconv.Itoa(p.pid()))
	}
	stdout, stderr := memcensus(t, args...)
	said := strings.Join(strings.Fields(string(stdout)+stderr), " ")
	for _, want := range []string{"the process is stopped", "the process broke the protocol"} {
		if !strings.Contains(said, want) {
			t.Errorf("the report does not say %q:\n%s%s", want, stdout, stderr)
		}
	}
	processes := table(t, "report", recording, "--table", "processes")
	if len(processes) != 3 || slices.ContainsFunc(processes, func(r row) bool { return r.Footprint == 0 }) {
		t.Errorf("the processes are %+v", processes)
	}
}

func TestAnonymizingRemovesPrivateStrings(t *testing.T) {
	t.Parallel()
	pid := strconv.Itoa(startSubject(t, "start", "provider=cache").pid())
	output, _ := memcensus(t, slices.Concat([]string{"snap", "--anonymize", "--table", "nodes", "--format", "json", pid}, generous)...)
	if text := string(output); !strings.Contains(text, `"cache/pages/`) || strings.Contains(text, "example.org") || strings.Contains(text, `"ada"`) {
		t.Errorf("got %s", text)
	}
}

func TestThePythonDemoRuns(t *testing.T) {
	t.Parallel()
	recording := run(t, testenv.Program(t, "python3"), "-B", testenv.Repo("examples", "python", "demo.py"), "0.1")
	events := table(t, "report", recording, "--table", "events")
	for _, name := range []string{"load prices", "ready"} {
		if !slices.ContainsFunc(events, func(r row) bool { return r.Name == name }) {
			t.Errorf("%q is not among %+v", name, events)
		}
	}
}
