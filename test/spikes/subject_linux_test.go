package spikes

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const mib = harness.MiB

// subject is a spiker and its recorder. Under `run` the two are one program.
type subject struct {
	t                *testing.T
	spiker, recorder *harness.Program
	file             string
}

func asWeAre(command *exec.Cmd) *exec.Cmd { return command }

// eachUser runs a test with the kernel's records of exits, where we may have them, and without.
func eachUser(t *testing.T, test func(*testing.T, func(*exec.Cmd) *exec.Cmd)) {
	t.Run("as we are", func(t *testing.T) { test(t, asWeAre) })
	t.Run("unprivileged", func(t *testing.T) { test(t, harness.Unprivileged) })
}

func run(t *testing.T, user func(*exec.Cmd) *exec.Cmd) *subject {
	file := filepath.Join(harness.Dir(t), "x.census")
	program := harness.Start(t, user(harness.Command(t, "run", "-o", file, "--interval", "200ms", "--", harness.Workload(t, "spiker.c"))))
	s := &subject{t, program, program, file}
	s.do("sleep")
	harness.WaitForDump(t, file)
	return s
}

// record starts after the spiker has done some things.
func record(t *testing.T, user func(*exec.Cmd) *exec.Cmd, first string, flags ...string) *subject {
	s := &subject{t: t, spiker: harness.Start(t, user(exec.Command(harness.Workload(t, "spiker.c")))), file: filepath.Join(harness.Dir(t), "x.census")}
	s.do(first)
	s.recorder = harness.Start(t, user(harness.Command(t, append([]string{"record", "-o", s.file, "--interval", "200ms", s.spiker.PID()}, flags...)...)))
	harness.WaitForDump(t, s.file)
	return s
}

func (s *subject) do(commands string) {
	for command := range strings.SplitSeq(commands, ";") {
		s.spiker.Say(command)
		s.spiker.Line()
	}
}

func (s *subject) suspend() (resume func()) {
	pid := s.recorder.Process.Pid
	_ = syscall.Kill(pid, syscall.SIGSTOP)
	harness.Eventually(s.t, "the recorder has stopped", func() bool {
		stat, _ := procfs.ReadStat(pid)
		return stat.State == 'T'
	})
	return func() { _ = syscall.Kill(pid, syscall.SIGCONT) }
}

// unseen keeps the recorder from polling meanwhile.
func (s *subject) unseen(commands string) *subject {
	defer s.suspend()()
	s.do(commands + ";sleep 0 150")
	return s
}

// finish returns the answer.
func (s *subject) finish() string {
	harness.WaitForDump(s.t, s.file)
	s.spiker.Finish()
	return strings.Join(strings.Fields(s.recorder.Wait().Stderr), " ")
}

func peakOf(t *testing.T, file string) int64 { return harness.Summary(t, file).Int("peak_footprint") }

// expect holds a file to a peak in MiB, for the part that some lines of TOML choose. want is true, false or nil.
func expect(t *testing.T, file, part string, limit int, want any) harness.Row {
	t.Helper()
	path := filepath.Join(t.TempDir(), "memory.toml")
	if part != "" {
		part = "[[budget]]\n" + part + "\n"
	}
	if err := os.WriteFile(path, []byte(part+`max-peak = "`+strconv.Itoa(limit)+`M"`), 0o600); err != nil {
		t.Fatal(err)
	}
	var rows harness.Rows
	harness.Decode(t, harness.Try(t, harness.Command(t, "check", file, "--budget", path, "--format", "json")).Stdout, &rows)
	row := rows.One(t)
	if row["holds"] != want {
		t.Errorf("want %v, got %v\n%s", want, row, harness.Memcensus(t, "report", file, "--table", "spikes").Stdout)
	}
	return row
}
