package supervise

import (
	"os"
	"runtime"
	"slices"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/procfs"
)

// burstWindow is how long after a signal to the whole group a repeat is taken for
// another one. The witness sees two in quick succession as one.
const burstWindow = 20 * time.Millisecond

// relay passes on the signals that were meant for the command and reached only us.
type relay struct {
	caught    <-chan *caughtSignal
	inherited inheritance
	// goAction is that of the Go runtime's handler.
	goAction  action
	witness   *witness
	groupWide map[syscall.Signal]time.Time
	// suspending is true from a job-control signal until the next SIGCONT.
	suspending bool
}

func newRelay() *relay {
	r := &relay{inherited: readInheritance(), goAction: swapAction(unix.SIGTERM, nil)}
	r.caught, r.groupWide = catchSignals(), map[syscall.Signal]time.Time{}
	return r
}

func (r *relay) startWitness() (pid int) {
	r.witness = newWitness()
	if r.witness == nil {
		return 0
	}
	return r.witness.pid
}

func (r *relay) pass(c *caughtSignal, pid int) {
	s := c.signal()
	r.suspending = slices.Contains(jobControlSignals, s) || r.suspending && s != unix.SIGCONT
	if r.witness.received(s) {
		r.groupWide[s] = time.Now()
	}
	group, _ := unix.Getpgid(pid)
	ours := unix.Getpgrp()
	toGroup := time.Since(r.groupWide[s]) < burstWindow
	switch {
	case int(c.Sender) == pid && !toGroup:
		// It was meant for the parent in whose place we stand.
		c.sendTo(os.Getppid())
	case !toGroup || group != ours && ours == os.Getpid():
		// In our place as the group's leader, the command could not have left it.
		c.sendTo(pid)
	}
}

// sendTo sends the signal to a process. It keeps the value that came with a queued signal.
func (c *caughtSignal) sendTo(pid int) {
	const queued = -1 // SI_QUEUE
	switch {
	case pid == 0: // a parent outside our pid namespace
	case c.Code == queued:
		_, _, _ = unix.Syscall(unix.SYS_RT_SIGQUEUEINFO, uintptr(pid), uintptr(c.Number), uintptr(unsafe.Pointer(c)))
	default:
		_ = unix.Kill(pid, c.signal())
	}
}

// mirrorStop stops this process too, so that the shell sees its job stop. Away
// from a terminal, whoever stopped the command alone will also wake it alone.
func (r *relay) mirrorStop(s syscall.Signal, pid int) {
	select {
	case caught := <-r.caught:
		r.pass(caught, pid)
	case <-time.After(burstWindow):
	}
	// The news of a stop may be from before the job was last woken.
	if (r.suspending || inForeground()) && !isAwake(pid) {
		raiseWithDefaultAction(s)
	}
}

func isAwake(pid int) bool {
	state := procfs.StatOf(pid).State
	return state == 'R' || state == 'S'
}

// endsWaiting handles a signal that comes while only orphans are left.
func (r *relay) endsWaiting(c *caughtSignal, pid int) bool {
	s := c.signal()
	if int(c.Sender) == pid {
		r.passLast(c, pid)
		return false
	}
	if r.inherited.ignored.has(s) {
		return false
	}
	if slices.Contains(jobControlSignals, s) {
		raiseWithDefaultAction(s)
	}
	return slices.Contains(endingSignals, s)
}

// passLast handles a signal that the command sent just before its end.
func (r *relay) passLast(c *caughtSignal, pid int) {
	if int(c.Sender) == pid && !r.witness.received(c.signal()) {
		c.sendTo(os.Getppid())
	}
}

// finish lets the terminal stop us while we print the answer, and package signal end a viewer.
func (r *relay) finish(pid int) {
	for _, s := range jobControlSignals {
		first := r.inherited.action(s)
		swapAction(s, &first)
	}
	swapAction(unix.SIGINT, &r.goAction)
	swapAction(unix.SIGTERM, &r.goAction)
	go func() {
		for c := range r.caught {
			r.passLast(c, pid)
		}
	}()
}

func inForeground() bool {
	terminal, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer unix.Close(terminal) //nolint:errcheck // only read
	group, err := unix.IoctlGetInt(terminal, unix.TIOCGPGRP)
	return err == nil && int(int32(group)) == unix.Getpgrp()
}

// action is the kernel's struct sigaction. The zero value is the default action,
// which package signal cannot restore.
type action struct {
	handler uintptr
	_       [4]uintptr
}

const (
	ignoreHandler = 1
	signalSetSize = 8
)

// swapAction returns a signal's action, and sets another unless that is nil.
func swapAction(s syscall.Signal, next *action) (previous action) {
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(s), uintptr(unsafe.Pointer(next)),
		uintptr(unsafe.Pointer(&previous)), signalSetSize, 0, 0)
	return previous
}

// raiseWithDefaultAction returns after a stop has ended, and never after a fatal signal.
func raiseWithDefaultAction(s syscall.Signal) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	previous := swapAction(s, &action{})
	var only signalSet
	only.add(s)
	blocked := changeMask(unix.SIG_UNBLOCK, only)
	_ = unix.Tgkill(os.Getpid(), unix.Gettid(), s)
	changeMask(unix.SIG_SETMASK, blocked)
	swapAction(s, &previous)
}
