package hotspot

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/format/hsperf"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/target"
	"github.com/memcensus/memcensus/internal/untrusted"
)

var (
	// ErrStarting reports a JVM that cannot be attached to yet.
	ErrStarting = hsperf.ErrNotReady
	// ErrDisabled reports a JVM that can never be attached to.
	ErrDisabled = errors.New("attaching is disabled; start it without -XX:+DisableAttachMechanism")
)

// Client talks to the attach listener of one JVM.
type Client struct {
	// User is the JVM's. Whatever is made or removed in its /tmp is done as that user.
	untrusted.User

	process target.Process
	proc    model.ProcessInfo
	// handle is for signals. It goes on meaning this process after its pid is reused.
	handle   *os.Process
	innerPID int
	// root and tmp are its own / and /tmp, wherever it is mounted.
	root, tmp *untrusted.Pin
}

// Open checks that a process is a JVM that this user may attach to. It does not touch it.
func Open(process target.Process) (*Client, error) {
	handle, err := os.FindProcess(process.Info().PID)
	if err != nil {
		return nil, target.ErrExited
	}
	c := &Client{process: process, proc: process.Info(), handle: handle}
	if err := c.open(); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Client) open() error {
	status, err := c.status()
	if err != nil {
		return err
	}
	c.User, err = untrusted.UserOf(c.proc.PID)
	if err != nil {
		return target.ErrExited
	}
	c.innerPID = cmp.Or(status.InnerPID(), c.proc.PID)
	if os.Geteuid() != 0 && (c.UID != os.Geteuid() || c.GID != os.Getegid()) {
		return fmt.Errorf("it runs as user %d and group %d; run as that user, or as root", c.UID, c.GID)
	}
	maps, err := c.process.Mappings()
	if err == nil && findLibrary(maps) == nil {
		return ErrNotJVM
	}
	if err == nil {
		c.root, err = untrusted.Find("", procfs.Path(c.proc.PID, "root"))
	}
	if errors.Is(err, target.ErrExited) {
		return err
	} else if err != nil {
		return fmt.Errorf("it cannot be examined (%w); %s", err, procfs.Remedy(procfs.SysPtrace, "run as root"))
	}
	c.tmp, err = c.root.Below("/tmp")
	if err != nil {
		return fmt.Errorf("its /tmp, which attaching needs, cannot be opened (%w)", err)
	}
	return nil
}

// Close lets go of the process.
func (c *Client) Close() {
	c.root.Close()
	c.tmp.Close()
	_ = c.handle.Release()
}

// Sees reports whether a path means the same file to the JVM as to us.
func (c *Client) Sees(path string) bool {
	theirs, err := c.root.Below(path)
	if err != nil {
		return false
	}
	defer theirs.Close()
	var ours unix.Stat_t
	return unix.Stat(path, &ours) == nil && ours.Dev == theirs.Status.Dev && ours.Ino == theirs.Status.Ino
}

// InTmp returns the paths by which we and the JVM reach a file in its /tmp. Ours
// is valid until Close.
func (c *Client) InTmp(name string) (ours, theirs string) {
	return c.tmp.Path() + "/" + name, "/tmp/" + name
}

// status reads /proc/PID/status. It fails if the JVM has ended or is stopped.
func (c *Client) status() (procfs.Attributes, error) {
	status := procfs.ReadAttributes(c.proc.PID)
	stat, err := procfs.ReadStat(c.proc.PID)
	switch {
	case err != nil || stat.Dead() || !stat.Runs(c.proc):
		return nil, target.ErrExited
	case procfs.IsGVisor():
		return nil, errors.New("gVisor does not show which signals it handles, so it cannot be asked safely")
	case stat.State == 'T':
		return nil, errors.New("it is stopped; continue it first")
	}
	return status, nil
}

// checkSignalIsSafe returns nil only if SIGQUIT will start the attach listener. In
// any other case it ends the process, or prints a thread dump into its output.
func (c *Client) checkSignalIsSafe() error {
	maps, err := c.process.Mappings()
	if err != nil {
		return target.ErrExited
	}
	counters, err := OpenCounters(c.process, maps)
	hasStarted := err == nil
	switch {
	case errors.Is(err, ErrStarting):
		return err
	case hasStarted:
		defer counters.Close()
		if !strings.HasPrefix(counters.Text("sun.rt.jvmCapabilities"), "1") {
			return ErrDisabled
		}
	case WasGiven(c.proc.PID, "+DisableAttachMechanism"):
		return ErrDisabled
	}
	// Another part of the program may catch the signal too. Only this thread is the JVM's.
	hasDispatcher := c.hasThread("Signal Dispatch")
	status, err := c.status()
	if err != nil {
		return err
	}
	switch {
	case hasDispatcher && status.Catches(unix.SIGQUIT):
		return nil
	case hasStarted:
		return fmt.Errorf("it does not handle SIGQUIT, as with -Xrs, and its socket /tmp/%s is gone; restart it",
			c.socketName())
	}
	return ErrStarting
}

// WasGiven reports whether a text occurs in the JVM's command line or environment.
func WasGiven(pid int, option string) bool {
	return strings.Contains(string(procfs.Text(pid, "cmdline")), option) ||
		strings.Contains(string(procfs.Text(pid, "environ")), option)
}

func (c *Client) hasThread(name string) bool {
	return slices.ContainsFunc(procfs.Threads(c.proc.PID), func(tid int) bool {
		return string(procfs.Text(tid, "comm")) == name+"\n"
	})
}
