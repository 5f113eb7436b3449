package answers

import (
	"path/filepath"
	"testing"

	"github.com/memcensus/memcensus/test/harness"
)

const mib = 1 << 20

// stepper is a recorded program that allocates what it is told to.
type stepper struct {
	*harness.Program
	t    *testing.T
	file string
}

func startStepper(t *testing.T, flags ...string) stepper {
	file := filepath.Join(t.TempDir(), "stepper.census")
	args := append(append([]string{"run", "-o", file}, flags...), "--", harness.Workload(t, "stepper.c"))
	return stepper{harness.Start(t, harness.Command(t, args...)), t, file}
}

func (s stepper) do(commands ...string) stepper {
	for _, command := range commands {
		s.Say(command)
		s.Line()
	}
	return s
}

// mark takes a detailed dump with a name.
func (s stepper) mark(name string) stepper {
	harness.Memcensus(s.t, "ctl", "--recorder", s.PID(), "dump")
	harness.Memcensus(s.t, "ctl", "--recorder", s.PID(), "mark", name)
	harness.Memcensus(s.t, "ctl", "--recorder", s.PID(), "dump")
	return s
}

func (s stepper) end() string {
	if result := s.Finish(); result.Code() != 0 {
		s.t.Fatalf("run ended with %d:\n%s", result.Code(), result.Stderr)
	}
	return s.file
}
