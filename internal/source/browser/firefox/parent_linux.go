package firefox

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/target"
	"github.com/memcensus/memcensus/internal/untrusted"
)

// The first real-time signal asks for a report, and the next for one after
// minimizing. The C library decides which is the first.
const (
	glibcReportSignal = 34
	muslReportSignal  = 35
)

// childFlag is the first argument of every process that Firefox starts from its own program.
const childFlag = "-contentproc"

var (
	errStarting = errors.New("it does not take requests for memory reports yet; it may still be starting")
	errEnded    = errors.New("it ended before its memory report was finished")
)

// runsFirefox reports whether a process runs Firefox, by the name of its program alone.
func runsFirefox(process target.Process) bool {
	executable, err := process.Executable()
	if args := process.Info().Args; err != nil && len(args) > 0 {
		executable.Path = args[0] // another user's; verify will say so
	}
	return strings.HasPrefix(path.Base(executable.Path), "firefox")
}

// mayBeParent reports whether a process could be Firefox's parent. It is false for a child, and for
// a fresh fork, which has its parent's arguments and handlers.
func mayBeParent(proc *model.ProcessInfo) bool {
	return !proc.Forked && !slices.Contains(proc.Args, childFlag)
}

// parent is a verified parent process of Firefox.
type parent struct {
	pid int
	// pidfd keeps a signal from reaching another process that got the pid.
	pidfd        int
	reportSignal syscall.Signal
	// localPIDs has its pid in each namespace, down to its own.
	localPIDs []int
	uid       uint32
	tempDir   string
}

// verify opens a process if it is a Firefox parent that handles the signals.
func verify(process target.Process) (*parent, error) {
	pid := process.Info().PID
	pidfd, err := unix.PidfdOpen(pid, 0)
	if errors.Is(err, unix.ESRCH) {
		return nil, errEnded
	} else if err != nil {
		return nil, fmt.Errorf("it cannot be signalled safely (pidfd_open: %w); that takes Linux 5.3", err)
	}
	p := &parent{pid: pid, pidfd: pidfd}
	if err = p.examine(process); err == nil {
		return p, nil
	}
	defer p.close()
	switch {
	case p.endsWithin(0), errors.Is(err, target.ErrExited):
		return nil, errEnded
	case errors.Is(err, fs.ErrPermission):
		return nil, errors.New("it belongs to another user, so it cannot be asked for a memory report; " +
			procfs.Remedy(procfs.SysPtrace, "run as that user, or as root"))
	}
	return nil, err
}

// examine fills in the parent, or says why it must not be signalled.
func (p *parent) examine(process target.Process) error {
	maps, failure := process.Mappings()
	hasLoaded := func(name string) bool {
		return slices.ContainsFunc(maps, func(m model.Mapping) bool { return strings.Contains(m.Path, name) })
	}
	read := func(name string) []byte {
		text, err := procfs.ReadText(p.pid, name)
		failure = errors.Join(failure, err)
		return text
	}
	environment, arguments, status := read("environ"), read("cmdline"), procfs.ParseAttributes(read("status"))
	stat, err := procfs.ParseStat(read("stat"))
	switch {
	case failure != nil || err != nil:
		return errors.Join(failure, err)
	case !stat.Runs(process.Info()) || stat.Exiting():
		return errEnded
	case stat.Forked() || bytes.Contains(arguments, []byte("\x00"+childFlag+"\x00")) || !hasLoaded("/libxul.so"):
		return errStarting
	}
	p.reportSignal = glibcReportSignal
	if hasLoaded("/ld-musl-") {
		p.reportSignal = muslReportSignal
	}
	if !status.Catches(p.reportSignal) || !status.Catches(p.reportSignal+1) {
		return errStarting
	}
	p.localPIDs, p.tempDir = status.NamespacePIDs(), tempDir(environment)
	if len(p.localPIDs) == 0 {
		p.localPIDs = []int{p.pid}
	}
	users, _ := status.Users()
	p.uid = uint32(users.Files)
	return nil
}

// tempDir returns the temporary directory that Firefox chooses in an environment.
func tempDir(environment []byte) string {
	variables := strings.Split(string(environment), "\x00")
	for _, name := range []string{"TMPDIR=", "TMP=", "TEMP="} {
		for _, variable := range variables {
			if dir, ok := strings.CutPrefix(variable, name); ok && dir != "" {
				return dir
			}
		}
	}
	return "/tmp"
}

// knownAs returns the pid by which the parent knows a process, as in a container, or -1.
func (p *parent) knownAs(pid int) int {
	if inner, ok := procfs.PIDAtDepth(pid, len(p.localPIDs)-1); ok {
		return inner
	}
	return -1
}

func (p *parent) signal(minimize bool) error {
	signal := p.reportSignal
	if minimize {
		signal++
	}
	if err := unix.PidfdSendSignal(p.pidfd, signal, nil, 0); errors.Is(err, unix.ESRCH) {
		return errEnded
	} else if err != nil {
		return fmt.Errorf("it cannot be signalled (%w); run as its user, or as root", err)
	}
	return nil
}

// endsWithin waits for so many milliseconds, or until the process has ended.
func (p *parent) endsWithin(milliseconds int) bool {
	ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(p.pidfd), Events: unix.POLLIN}}, milliseconds)
	return ready > 0
}

// openTempDir resolves the directory as the process does, within its root.
func (p *parent) openTempDir() (*os.File, error) {
	if !path.IsAbs(p.tempDir) {
		return nil, fmt.Errorf("its temporary directory %q is relative, and Firefox writes no report there; "+
			"start it with an absolute TMPDIR", p.tempDir)
	}
	pin, err := untrusted.Find(procfs.Path(p.pid, "root"), p.tempDir)
	dir := -1
	if err == nil {
		defer pin.Close()
		dir, err = unix.Open(pin.Path(), unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	}
	if err == nil {
		if err = unix.Faccessat(dir, ".", unix.W_OK, 0); err != nil {
			_ = unix.Close(dir)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("its temporary directory %q, where it writes reports, cannot be used (%w); "+
			"start it with another TMPDIR", p.tempDir, err)
	}
	return os.NewFile(uintptr(dir), p.tempDir), nil
}

func (p *parent) close() { _ = unix.Close(p.pidfd) }
