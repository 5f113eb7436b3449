package node

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

const mib = harness.MiB

func TestMain(m *testing.M) { harness.Main(m) }

// status is what the subject says of itself.
type status struct {
	Physical, External, ArrayBuffers int64
	Spaces                           map[string]int64
	Inspector                        string
	HasAgent                         bool
	Requests                         int
}

// subject is a running test/workloads/node-subject.js.
type subject struct {
	*harness.Program
	t *testing.T
}

func subjectArgs(t *testing.T, flags ...string) []string {
	return slices.Concat([]string{testenv.Program(t, "node")}, flags, []string{harness.Workload(t, "node-subject.js")})
}

// start gives a command an environment of its own, since snapshots hold it.
func start(t *testing.T, command *exec.Cmd) subject {
	t.Helper()
	command.Env = append(command.Env, "PATH="+os.Getenv("PATH"))
	s := subject{harness.Start(t, command), t}
	s.status()
	return s
}

// startNode keeps off the default port, which another Node on the machine may want.
func startNode(t *testing.T, flags ...string) subject {
	t.Helper()
	args := subjectArgs(t, append([]string{"--inspect-port=0"}, flags...)...)
	return start(t, exec.Command(args[0], args[1:]...))
}

// runNode starts the subject under `run`. The program's pid is the recorder's.
func runNode(t *testing.T, flags ...string) (s subject, file string) {
	t.Helper()
	file = filepath.Join(harness.Dir(t), "node.census")
	args := slices.Concat([]string{"run", "-q", "-o", file}, patient, flags, []string{"--"}, subjectArgs(t, "--inspect-port=0"))
	return start(t, harness.Command(t, args...)), file
}

var patient = []string{"--timeout", "1m", "--provider-timeout", "20s"}

func (s subject) do(commands ...string) {
	s.t.Helper()
	for _, command := range commands {
		s.Say(command)
		s.Line()
	}
}

func (s subject) status() (answer status) {
	s.t.Helper()
	s.Say("status")
	harness.Decode(s.t, s.Line(), &answer)
	return answer
}

// occupy gives a command that lasts until release is called.
func (s subject) occupy(command string) (release func()) {
	s.t.Helper()
	signal := filepath.Join(harness.Dir(s.t), "go")
	s.do(command + " " + signal)
	return func() {
		s.t.Helper()
		if err := os.WriteFile(signal, nil, 0o644); err != nil {
			s.t.Fatal(err)
		}
		s.Line()
	}
}

// expectLeftAlone checks that the process runs, with no agent and no open inspector.
func (s subject) expectLeftAlone() {
	s.t.Helper()
	harness.Eventually(s.t, "the agent has left and the inspector is closed", func() bool {
		s.status() // a turn of the event loop
		now := s.status()
		return !now.HasAgent && now.Inspector == ""
	})
}

func (s subject) tryCtl(args ...string) harness.Result {
	s.t.Helper()
	return harness.Try(s.t, harness.Command(s.t, append([]string{"ctl", "--recorder", s.PID()}, args...)...))
}

func (s subject) ctl(args ...string) string {
	s.t.Helper()
	result := s.tryCtl(args...)
	if result.Code() != 0 {
		s.t.Fatalf("ctl %q: %s", args, result.Stderr)
	}
	return result.Stdout
}

// dump takes a dump, and returns its number.
func (s subject) dump() string {
	s.t.Helper()
	return strings.Fields(s.ctl("dump"))[1]
}

func v8Stacks(t *testing.T, file, at string) harness.Rows {
	t.Helper()
	return harness.Table(t, file, "stacks", "--at", at).Where("heap", "v8")
}

func through(rows harness.Rows, function string) harness.Rows {
	return slices.DeleteFunc(slices.Clone(rows), func(row harness.Row) bool {
		return !slices.Contains(row["frames"].([]any), any(function))
	})
}

func basketCount(t *testing.T, args ...string) int64 {
	t.Helper()
	var rows harness.Rows
	harness.Decode(t, harness.Memcensus(t, append([]string{"heap", "--class", "^Basket$", "--format", "json"}, args...)...).Stdout, &rows)
	return rows.Sum("count")
}

// basketsIn is how many objects the subject leaks for a size.
func basketsIn(mebibytes int64) int64 { return (mebibytes*mib + 55) / 56 }

// expectNamed checks that nine tenths of a ledger lie in rows that say something.
func expectNamed(t *testing.T, ledger harness.Rows) {
	t.Helper()
	var vague int64
	for _, row := range ledger {
		if path := row.Text("path"); strings.HasPrefix(path, "anonymous") || strings.HasSuffix(path, "(unattributed)") || path == "v8" {
			vague += row.Int("bytes")
		}
	}
	total := ledger.Sum("bytes")
	t.Logf("%.1f%% of %d MiB has a name", 100-100*float64(vague)/float64(total), total/mib)
	if total < 200*mib || vague > total/10 {
		t.Errorf("%d of %d bytes have no name: %v", vague, total, ledger)
	}
}
