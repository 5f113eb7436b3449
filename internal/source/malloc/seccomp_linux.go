package malloc

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source/agent"
	"github.com/memcensus/memcensus/internal/source/malloc/wire"
)

// trialTimeout is for a filter that hands a call to a supervisor which never answers.
const trialTimeout = 10 * time.Second

// tryOwnFilters finds out whether the shim works under the seccomp filters that our children
// inherit, as they do in a container. It runs the shim's file, which makes each of its system calls.
func (s *Source) tryOwnFilters() {
	_, count := agent.SeccompFilters(os.Getpid())
	if count == 0 {
		return
	}
	mayChangeCode := s.passesTrial("change-code")
	s.stateFile.MayChangeCode.Store(mayChangeCode)
	if mayChangeCode || s.passesTrial() {
		s.stateFile.ProvenFilters.Store(uint32(count))
	}
}

func (s *Source) passesTrial(more ...string) bool {
	ctx, cancel := context.WithTimeout(context.Background(), trialTimeout)
	defer cancel()
	// The wrong token keeps the trial out of the recording.
	args := append([]string{s.settings(strings.Repeat("-", wire.TokenBytes))}, more...)
	trial := exec.CommandContext(ctx, s.shim.Path, args...)
	trial.Env = []string{}
	return trial.Run() == nil
}

// noteFilterAfterExec looks at the program that has replaced p, which may end before any dump.
// The shim does not see a filter that is installed by an inline system call.
func (s *Source) noteFilterAfterExec(p *process) {
	if stat, err := procfs.ReadStat(p.proc.PID); p.isOver && !p.hasLeft && err == nil && !stat.Dead() {
		p.hasFilter = p.hasFilter || s.reasonInFilters(p.proc.PID) == reasonFilter
	}
}

// reasonInFilters returns why seccomp keeps the shim from starting in a process, or "".
func (s *Source) reasonInFilters(pid int) string {
	switch isFiltered, count := agent.SeccompFilters(pid); {
	case !isFiltered || count > 0 && count == uint64(s.stateFile.ProvenFilters.Load()):
		return ""
	case count == 0:
		return reasonUncountedFilter
	}
	return reasonFilter
}
