package malloc

import (
	"cmp"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source/malloc/wire"
	"github.com/memcensus/memcensus/internal/symbol/elffile"
	"github.com/memcensus/memcensus/internal/untrusted"
)

// Why a process has no profile, and what to do about it.
const (
	reasonStatic     = "not profiled: it is linked statically, so no library can be loaded into it; link it dynamically"
	reasonPureGo     = "it is pure Go, which never calls malloc; its runtime keeps its own heap profile"
	reasonPrivileged = "not profiled: it is setuid or setgid, or has file capabilities, " +
		"so the loader ignores LD_PRELOAD; run a copy without them"
	reasonBelowOther = "not profiled: the command is built for 32 bits or another processor, " +
		"so the shim is not in its environment; run this program under memcensus by itself"
	reasonScrubbed = "not profiled: it was started without " + preloadVariable + " or " + wire.SettingsVariable +
		"; have its parent pass both on"
	reasonCutOff = "not profiled: the shim did not load or could not reach the recorder; " +
		"a chroot, mount namespace or sandbox must let it use /proc and "
	reasonTooLate = "not profiled: it ended before it could be attached to; " +
		"`memcensus run --heap` sees every process from its start"
	reasonUnknown = "not profiled: the shim never reported from it; it may be static, setuid, under a seccomp filter " +
		"or in a chroot or mount namespace, or have been started without " +
		preloadVariable + " and " + wire.SettingsVariable
)

const (
	// loadTimeout is how long a busy process may take to get through the loader.
	loadTimeout = 5 * time.Second
	// rememberEnded is how long after its end the recorder may still ask about a process.
	rememberEnded = time.Minute
)

// endedPrograms remembers by pid the profiled programs that have ended, so that they are not taken
// for ones without a shim.
type endedPrograms map[int]endedPID

// endedPID holds the profiled programs that one pid has run.
type endedPID struct {
	procs []model.ProcessInfo
	at    time.Time
	// reasonForPrograms is that of the last of them.
	reasonForPrograms string
}

func (e endedPrograms) add(proc model.ProcessInfo, reasonForPrograms string, now time.Time) {
	const kept = 16
	earlier := e[proc.PID].procs
	e[proc.PID] = endedPID{append(earlier[max(len(earlier)-kept, 0):], proc), now, reasonForPrograms}
}

func (e endedPrograms) contains(proc model.ProcessInfo) bool {
	isIt := func(ours model.ProcessInfo) bool { return isSameProgram(ours, proc) }
	return slices.ContainsFunc(e[proc.PID].procs, isIt)
}

func (e endedPrograms) expire(now time.Time) {
	maps.DeleteFunc(e, func(_ int, pid endedPID) bool { return now.Sub(pid.at) > rememberEnded })
}

// explainAbsence says why a running process has no record, once that is certain.
func (i *instance) explainAbsence(proc model.ProcessInfo) []model.Problem {
	s := i.source
	i.absence = cmp.Or(i.absence, s.inheritedReason(proc))
	if i.absence == "" && s.isLaunching && !s.ended.contains(proc) && !s.isSilentChild(proc) {
		reason := i.diagnose(proc)
		// Its hello may have come while we looked.
		s.drain()
		if s.find(proc) == nil && !s.ended.contains(proc) {
			i.absence = reason
		}
	}
	return problemsOf(i.absence)
}

// problemsOf turns a reason into a dump's problems. A program that has nothing for the shim to see has none.
func problemsOf(reason string) []model.Problem {
	if reason == "" || reason == reasonPureGo {
		return nil
	}
	return []model.Problem{problem(reason)}
}

// isSilentChild finds the children of vfork and of a bare clone, which have the
// shim but say nothing until they allocate.
func (s *Source) isSilentChild(proc model.ProcessInfo) bool {
	return proc.Forked && slices.ContainsFunc(s.groups, func(g *forkGroup) bool {
		return g.arena != nil && (g.hello.StartStack == proc.StartStack || proc.StartStack == 0)
	})
}

// inheritedReason returns why the shim of a forked child's parent stood aside, or "". Such a child never reports.
func (s *Source) inheritedReason(proc model.ProcessInfo) string {
	parent := s.byPID[proc.PPID]
	if !proc.Forked || parent == nil || parent.proc.StartStack != proc.StartStack {
		return ""
	}
	return parent.failure()
}

// reasonInStarter returns what in the program before this one, or in its parent, keeps the shim out; or "".
func (s *Source) reasonInStarter(proc model.ProcessInfo) string {
	switch {
	case s.commandMismatch != 0 && proc.Root:
		return notProfiled(s.commandMismatch)
	case s.commandMismatch != 0:
		return reasonBelowOther
	}
	var reason string
	for _, pid := range []int{proc.PID, proc.PPID} {
		reason = cmp.Or(reason, s.ended[pid].reasonForPrograms, s.byPID[pid].reasonForPrograms())
	}
	return reason
}

// diagnose returns what keeps the shim out of a running process, or "" if it is too early to tell.
func (i *instance) diagnose(proc model.ProcessInfo) string {
	s := i.source
	if program := s.keptOut.claim(proc); program != nil {
		return program.reason
	}
	before := procfs.StatOf(proc.PID)
	reason := reasonInFile(procfs.Path(proc.PID, "exe"))
	environment, err := procfs.ReadText(proc.PID, "environ")
	if err != nil && reason == "" {
		reason = reasonInCommand(proc)
	}
	if reason == "" {
		reason = s.reasonInFilters(proc.PID)
	}
	if after, err := procfs.ReadStat(proc.PID); err != nil || after.Dead() || after.StartStack != proc.StartStack {
		return ""
	}
	if reason != "" {
		return reason
	}

	if i.firstSeen.IsZero() {
		i.firstSeen = time.Now()
	}
	// The loader does not sleep, so a process that does is past it.
	if before.State != 'S' && time.Since(i.firstSeen) < loadTimeout {
		return ""
	}
	switch text := string(environment); {
	case err != nil:
		return reasonUnknown
	case strings.Contains(text, s.listener.token) && (strings.Contains(text, s.shim.Path) || !s.isVisibleTo(proc.PID)):
		return reasonCutOff + filepath.Dir(s.shim.Path)
	default:
		return cmp.Or(s.reasonInStarter(proc), reasonScrubbed)
	}
}

// explainDeparted says why a process that has ended had no record.
func (s *Source) explainDeparted(proc model.ProcessInfo) []model.Problem {
	if i := s.instances[proc.ID]; i != nil && i.absence != "" {
		return problemsOf(i.absence)
	}
	if proc.Forked || s.ended.contains(proc) {
		return nil
	}
	if program := s.keptOut.claim(proc); program != nil && program.isReported {
		return nil
	} else if program != nil {
		return problemsOf(program.reason)
	}
	reason := reasonInCommand(proc)
	// A glimpse of a process in the middle of exec matches none of its programs.
	hasName := func(ours model.ProcessInfo) bool { return !ours.Forked && ours.Name == proc.Name }
	ranShim := s.byPID[proc.PID] != nil || slices.ContainsFunc(s.ended[proc.PID].procs, hasName)
	switch {
	case reason == "" && ranShim:
		return nil
	case reason == "" && proc.Name == "":
		// It was seen only without an address space, as a forked child is while it exits, so nothing is known of it.
		return problemsOf(s.reasonInStarter(proc))
	case !s.isLaunching && reason != reasonStatic && reason != reasonPureGo:
		reason = reasonTooLate
	case reason == "":
		// The filters that it inherited from us are known even now.
		reason = cmp.Or(s.reasonInStarter(proc), s.reasonInFilters(os.Getpid()), reasonUnknown)
	}
	return problemsOf(reason)
}

// reasonInCommand is reasonInFile by the command's name, for a process that is out of reach.
func reasonInCommand(proc model.ProcessInfo) string {
	if len(proc.Args) == 0 {
		return ""
	}
	path, err := exec.LookPath(proc.Args[0])
	if err != nil {
		return ""
	}
	return reasonInFile(path)
}

// reasonInFile returns what in an executable keeps the shim out, or "".
func reasonInFile(path string) string {
	pin, err := untrusted.Find("", path)
	if err != nil {
		return ""
	}
	defer pin.Close()
	if !pin.Is(unix.S_IFREG) {
		return ""
	}
	if file, err := pin.Open(); err == nil {
		defer file.Close()
		switch program, err := elffile.Glance(file); {
		case err != nil:
		// Only a C compiler leaves the second section.
		case program.IsStatic() && program.Section(".go.buildinfo") != nil && program.Section(".eh_frame") == nil:
			return reasonPureGo
		case program.IsStatic():
			return reasonStatic
		case program.WordSize == 4:
			return notProfiled(wire.Aside32Bit)
		}
	}
	capabilityBytes, _ := unix.Getxattr(pin.Path(), "security.capability", nil)
	if pin.Status.Mode&(unix.S_ISUID|unix.S_ISGID) != 0 || capabilityBytes > 0 {
		return reasonPrivileged
	}
	return ""
}
