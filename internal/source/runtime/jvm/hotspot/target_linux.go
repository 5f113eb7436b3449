package hotspot

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/format/hsperf"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/untrusted"
)

var (
	// ErrGone reports a process that has ended.
	ErrGone = errors.New("it has ended")
	// ErrStarting reports a JVM that cannot be attached to yet.
	ErrStarting = hsperf.ErrNotReady
	// ErrDisabled reports a JVM that can never be attached to.
	ErrDisabled = errors.New("attaching is disabled; start it without -XX:+DisableAttachMechanism")
)

// Target is a JVM that may be attached to.
type Target struct {
	// User is whom it acts as. Whatever is made or removed in its /tmp is done as that user.
	untrusted.User

	proc model.ProcessInfo
	// process goes on meaning this process after its pid is reused.
	process  *os.Process
	innerPID int
	// root and tmp are its own / and /tmp, wherever it is mounted.
	root, tmp *untrusted.Pin
}

// Open checks that a process is a JVM that this user may attach to. It does not touch it.
func Open(proc model.ProcessInfo) (*Target, error) {
	process, err := os.FindProcess(proc.PID)
	if err != nil {
		return nil, ErrGone
	}
	t := &Target{proc: proc, process: process}
	if err := t.open(); err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

func (t *Target) open() error {
	status, err := t.status()
	if err != nil {
		return err
	}
	t.User, err = untrusted.UserOf(t.proc.PID)
	if err != nil {
		return ErrGone
	}
	t.innerPID = cmp.Or(status.InnerPID(), t.proc.PID)
	if os.Geteuid() != 0 && (t.UID != os.Geteuid() || t.GID != os.Getegid()) {
		return fmt.Errorf("it runs as user %d and group %d; run as that user, or as root", t.UID, t.GID)
	}
	maps, err := procfs.ReadMaps(t.proc.PID)
	if err == nil && !IsJVM(maps) {
		return ErrNotJVM
	}
	if err == nil {
		t.root, err = untrusted.Find("", procfs.Path(t.proc.PID, "root"))
	}
	if err != nil {
		return fmt.Errorf("it cannot be examined (%w); run as root", err)
	}
	t.tmp, err = t.root.Below("/tmp")
	if err != nil {
		return fmt.Errorf("its /tmp, which attaching needs, cannot be opened (%w)", err)
	}
	return nil
}

// Close lets go of the process.
func (t *Target) Close() {
	t.root.Close()
	t.tmp.Close()
	_ = t.process.Release()
}

// Sees reports whether a path means the same file to the target as to us.
func (t *Target) Sees(path string) bool {
	theirs, err := t.root.Below(path)
	if err != nil {
		return false
	}
	defer theirs.Close()
	var ours unix.Stat_t
	return unix.Stat(path, &ours) == nil && ours.Dev == theirs.Status.Dev && ours.Ino == theirs.Status.Ino
}

// InTmp returns the paths by which we and the target reach a file in its /tmp. Ours
// is valid until Close.
func (t *Target) InTmp(name string) (ours, theirs string) {
	return t.tmp.Path() + "/" + name, "/tmp/" + name
}

// status fails unless the pid still runs the program that was meant.
func (t *Target) status() (procfs.Attributes, error) {
	status := procfs.ReadAttributes(t.proc.PID)
	stat, err := procfs.ReadStat(t.proc.PID)
	replaced := stat.StartStack != 0 && t.proc.StartStack != 0 && stat.StartStack != t.proc.StartStack
	switch {
	case err != nil || stat.Dead() || stat.StartTicks != t.proc.StartTicks || replaced:
		return nil, ErrGone
	case stat.State == 'T':
		return nil, errors.New("it is stopped; continue it first")
	}
	return status, nil
}

// checkSignalIsSafe returns nil only if SIGQUIT will start the attach listener. In
// any other case it ends the process, or prints a thread dump into its output.
func (t *Target) checkSignalIsSafe() error {
	maps, err := procfs.ReadMaps(t.proc.PID)
	if err != nil {
		return ErrGone
	}
	counters, err := OpenCounters(t.proc.PID, maps)
	hasStarted := err == nil
	switch {
	case errors.Is(err, ErrStarting):
		return err
	case hasStarted:
		defer counters.Close()
		if !strings.HasPrefix(counters.Text("sun.rt.jvmCapabilities"), "1") {
			return ErrDisabled
		}
	case WasGiven(t.proc.PID, "+DisableAttachMechanism"):
		return ErrDisabled
	}
	// Another part of the program may catch the signal too. Only this thread is the JVM's.
	hasDispatcher := t.hasThread("Signal Dispatch")
	status, err := t.status()
	if err != nil {
		return err
	}
	switch {
	case hasDispatcher && status.Catches(unix.SIGQUIT):
		return nil
	case hasStarted:
		return fmt.Errorf("it does not handle SIGQUIT, as with -Xrs, and its socket /tmp/%s is gone; restart it", t.socketName())
	}
	return ErrStarting
}

// WasGiven reports whether a text occurs in the JVM's command line or environment.
func WasGiven(pid int, option string) bool {
	for _, name := range []string{"cmdline", "environ"} {
		if text, _ := procfs.ReadText(pid, name); strings.Contains(string(text), option) {
			return true
		}
	}
	return false
}

func (t *Target) hasThread(name string) bool {
	paths, _ := filepath.Glob(procfs.Path(t.proc.PID, "task/*/comm"))
	for _, path := range paths {
		if text, _ := os.ReadFile(path); string(text) == name+"\n" {
			return true
		}
	}
	return false
}
