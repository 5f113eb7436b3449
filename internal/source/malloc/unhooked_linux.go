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
	causeStatic     = "not profiled: it is linked statically, so no library can be loaded into it; link it dynamically"
	causePureGo     = "it is pure Go, which never calls malloc; its runtime keeps its own heap profile"
	causePrivileged = "not profiled: it is setuid or setgid, or has file capabilities, so the loader ignores LD_PRELOAD; run a copy without them"
	causeBelowOther = "not profiled: the command is built for 32 bits or another processor, so the shim is not in its environment; run this program under memcensus by itself"
	causeScrubbed   = "not profiled: it was started without " + preloadVariable + " or " + wire.SettingsVariable + "; have its parent pass both on"
	causeCutOff     = "not profiled: the shim did not load or could not reach the recorder; a chroot, mount namespace or sandbox must let it use /proc and "
	causeUnknown    = "not profiled: the shim never reported from it; it may be static, setuid, under a seccomp filter or in a chroot or mount namespace, or have been started without " + preloadVariable + " and " + wire.SettingsVariable
)

const (
	// loadTimeout is how long a busy process may take to get through the loader.
	loadTimeout = 5 * time.Second
	// rememberHooked is how long after its end the coordinator may still ask about a process.
	rememberHooked = time.Minute
)

// unhookedWatch tells processes that have no shim from those whose shim has yet
// to report, or has finished.
type unhookedWatch struct {
	causes    map[model.Image]string
	firstSeen map[model.Image]time.Time
	ended     map[int]endedPID
}

// endedPID holds the profiled programs that one pid has run.
type endedPID struct {
	procs []model.ProcessInfo
	at    time.Time
	// causeForPrograms is that of the last of them.
	causeForPrograms string
}

func newUnhookedWatch() unhookedWatch {
	return unhookedWatch{map[model.Image]string{}, map[model.Image]time.Time{}, map[int]endedPID{}}
}

func (w *unhookedWatch) noteHooked(proc model.ProcessInfo, causeForPrograms string, now time.Time) {
	const kept = 16
	earlier := w.ended[proc.PID].procs
	w.ended[proc.PID] = endedPID{append(earlier[max(len(earlier)-kept, 0):], proc), now, causeForPrograms}
}

func (w *unhookedWatch) wasHooked(proc model.ProcessInfo) bool {
	return slices.ContainsFunc(w.ended[proc.PID].procs, func(ours model.ProcessInfo) bool { return isSameProgram(ours, proc) })
}

func (w *unhookedWatch) expire(now time.Time) {
	maps.DeleteFunc(w.ended, func(_ int, e endedPID) bool { return now.Sub(e.at) > rememberHooked })
}

// explainUnhooked says why a running process has no record, once that is certain.
func (s *Source) explainUnhooked(proc model.ProcessInfo) []model.Problem {
	watch := &s.unhooked
	cause, known := watch.causes[proc.Image]
	if !known {
		if inherited := s.inheritedCause(proc); inherited != "" {
			watch.causes[proc.Image] = inherited
			return problemsOf(inherited)
		}
		if s.attacher != nil || watch.wasHooked(proc) || s.isSilentChild(proc) {
			return nil
		}
		cause = s.diagnose(proc)
		// Its hello may have come while we looked.
		s.drain()
		if cause == "" || s.find(proc) != nil || watch.wasHooked(proc) {
			return nil
		}
		watch.causes[proc.Image] = cause
	}
	return problemsOf(cause)
}

// problemsOf is empty for a program that has nothing for the shim to see.
func problemsOf(cause string) []model.Problem {
	if cause == causePureGo {
		return nil
	}
	return []model.Problem{problem(cause)}
}

// isSilentChild finds the children of vfork and of a bare clone, which have the
// shim but say nothing until they allocate.
func (s *Source) isSilentChild(proc model.ProcessInfo) bool {
	return proc.Forked && slices.ContainsFunc(s.families, func(f *family) bool {
		return f.arena != nil && (f.hello.StartStack == proc.StartStack || proc.StartStack == 0)
	})
}

// inheritedCause is for the forked children of a process whose shim stood aside. They never report.
func (s *Source) inheritedCause(proc model.ProcessInfo) string {
	parent := s.byPID[proc.PPID]
	if !proc.Forked || parent == nil || parent.proc.StartStack != proc.StartStack {
		return ""
	}
	return parent.failure()
}

// causeInStarter returns what in the program before this one, or in its parent, keeps the shim out; or "".
func (s *Source) causeInStarter(proc model.ProcessInfo) string {
	switch {
	case s.commandMismatch != 0 && proc.Root:
		return notProfiled(s.commandMismatch)
	case s.commandMismatch != 0:
		return causeBelowOther
	}
	var cause string
	for _, pid := range []int{proc.PID, proc.PPID} {
		cause = cmp.Or(cause, s.unhooked.ended[pid].causeForPrograms, s.byPID[pid].causeForPrograms())
	}
	return cause
}

func (s *Source) diagnose(proc model.ProcessInfo) string {
	if program := s.keptOut.claim(proc); program != nil {
		return program.cause
	}
	before, _ := procfs.ReadStat(proc.PID)
	cause := causeInFile(procfs.Path(proc.PID, "exe"))
	environment, err := procfs.ReadText(proc.PID, "environ")
	if err != nil && cause == "" {
		cause = causeInCommand(proc)
	}
	if cause == "" {
		cause = s.causeInFilters(proc.PID)
	}
	if after, err := procfs.ReadStat(proc.PID); err != nil || after.Dead() || after.StartStack != proc.StartStack {
		return ""
	}
	if cause != "" {
		return cause
	}

	if _, seen := s.unhooked.firstSeen[proc.Image]; !seen {
		s.unhooked.firstSeen[proc.Image] = time.Now()
	}
	// The loader does not sleep, so a process that does is past it.
	if before.State != 'S' && time.Since(s.unhooked.firstSeen[proc.Image]) < loadTimeout {
		return ""
	}
	switch text := string(environment); {
	case err != nil:
		return causeUnknown
	case strings.Contains(text, s.door.token) && (strings.Contains(text, s.shim) || !s.isVisibleTo(proc.PID)):
		return causeCutOff + filepath.Dir(s.shim)
	default:
		return cmp.Or(s.causeInStarter(proc), causeScrubbed)
	}
}

// explainDeparted says why a process that has ended had no record.
func (s *Source) explainDeparted(proc model.ProcessInfo) []model.Problem {
	watch := &s.unhooked
	cause, known := watch.causes[proc.Image]
	delete(watch.causes, proc.Image)
	delete(watch.firstSeen, proc.Image)
	if !known {
		if proc.Forked || watch.wasHooked(proc) {
			return nil
		}
		if program := s.keptOut.claim(proc); program != nil && program.isReported {
			return nil
		} else if program != nil {
			return problemsOf(program.cause)
		}
		cause = causeInCommand(proc)
		// A glimpse of a process in the middle of exec matches none of its programs.
		ranShim := s.byPID[proc.PID] != nil ||
			slices.ContainsFunc(watch.ended[proc.PID].procs, func(ours model.ProcessInfo) bool { return !ours.Forked && ours.Name == proc.Name })
		if cause == "" && ranShim {
			return nil
		}
		if cause == "" {
			// The filters that it inherited from us are known even now.
			cause = cmp.Or(s.causeInStarter(proc), s.causeInFilters(os.Getpid()))
		}
		if s.attacher != nil && cause != causeStatic && cause != causePureGo {
			cause = causeTooLate
		}
	}
	return problemsOf(cmp.Or(cause, causeUnknown))
}

// causeInCommand makes do with the command's name where the process is out of reach.
func causeInCommand(proc model.ProcessInfo) string {
	if len(proc.Args) == 0 {
		return ""
	}
	path, err := exec.LookPath(proc.Args[0])
	if err != nil {
		return ""
	}
	return causeInFile(path)
}

func causeInFile(path string) string {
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
			return causePureGo
		case program.IsStatic():
			return causeStatic
		case program.WordSize == 4:
			return notProfiled(wire.Aside32Bit)
		}
	}
	capabilityBytes, _ := unix.Getxattr(pin.Path(), "security.capability", nil)
	if pin.Status.Mode&(unix.S_ISUID|unix.S_ISGID) != 0 || capabilityBytes > 0 {
		return causePrivileged
	}
	return ""
}
