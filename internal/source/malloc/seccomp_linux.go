package malloc

import (
	"context"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source/malloc/wire"
)

// trialTimeout is for a filter that hands a call to a supervisor which never answers.
const trialTimeout = 10 * time.Second

// filtersOf returns whether seccomp restricts a process, and by how many filters. Kernels before 5.9 give no count.
func filtersOf(pid int) (isFiltered bool, count uint64) {
	status := procfs.ReadAttributes(pid)
	count, _ = strconv.ParseUint(status["Seccomp_filters"], 10, 64)
	return status["Seccomp"] != "" && status["Seccomp"] != "0", count
}

// tryOwnFilters finds out whether the shim works under the seccomp filters that our children
// inherit, as they do in a container. It runs the shim's file, which makes each of its system calls.
func (s *Source) tryOwnFilters() {
	_, count := filtersOf(os.Getpid())
	if count == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), trialTimeout)
	defer cancel()
	// The wrong token keeps the trial out of the recording.
	settings := wire.Settings(s.options.Interval, s.options.slots(), strings.Repeat("-", wire.TokenBytes), s.door.path)
	trial := exec.CommandContext(ctx, s.shim, settings)
	trial.Env = []string{}
	if trial.Run() == nil {
		s.recorder.ProvenFilters.Store(count)
	}
}

// noteFilterAfterExec looks at the program that has replaced p, which may end before any dump.
// The shim does not see a filter that is installed by an inline system call.
func (s *Source) noteFilterAfterExec(p *process) {
	if stat, err := procfs.ReadStat(p.proc.PID); p.isOver && !p.hasLeft && err == nil && !stat.Dead() {
		p.hasFilter = p.hasFilter || s.causeInFilters(p.proc.PID) == causeFilter
	}
}

// causeInFilters returns why seccomp keeps the shim from starting in a process, or "".
func (s *Source) causeInFilters(pid int) string {
	switch isFiltered, count := filtersOf(pid); {
	case !isFiltered || count > 0 && count == s.recorder.ProvenFilters.Load():
		return ""
	case count == 0:
		return causeUncountedFilter
	}
	return causeFilter
}
