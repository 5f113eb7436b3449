package supervise

import (
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/format/procfs"
)

var (
	jobControlSignals = []syscall.Signal{unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU}
	endingSignals     = []syscall.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM}
	otherSignals      = []syscall.Signal{
		unix.SIGABRT, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM, unix.SIGCONT, unix.SIGWINCH, unix.SIGPWR, unix.SIGIO,
	}
)

// The Go runtime keeps the real-time signals below this for itself.
const firstRealTimeSignal, lastRealTimeSignal = 35, 64

// burstWindow is how long after a signal to the whole group a repeat is taken for
// another one. The witness sees two in quick succession as one.
const burstWindow = 20 * time.Millisecond

// relay passes on the signals that were meant for the command and reached only us.
type relay struct {
	caught    chan os.Signal
	witness   *witness
	groupWide map[syscall.Signal]time.Time
	// suspending is true from a job-control signal until the next SIGCONT.
	suspending bool
}

func catchSignals() *relay {
	r := &relay{caught: make(chan os.Signal, 64), groupWide: map[syscall.Signal]time.Time{}}
	// A shell starts a background job with both ignored, and Go hides that of SIGQUIT.
	if signal.Ignored(unix.SIGINT) {
		signal.Ignore(unix.SIGQUIT)
	}
	signals := slices.Concat(jobControlSignals, endingSignals, otherSignals)
	for s := syscall.Signal(firstRealTimeSignal); s <= lastRealTimeSignal; s++ {
		signals = append(signals, s)
	}
	for _, s := range signals {
		// What we were told to ignore, the command must inherit as ignored.
		if swapAction(s, nil).handler != ignoreHandler {
			signal.Notify(r.caught, s)
		}
	}
	// A closed standard error must not cost the command its exit status.
	signal.Notify(make(chan os.Signal, 1), unix.SIGPIPE)
	return r
}

func (r *relay) startWitness() (pid int) {
	if r.witness = newWitness(); r.witness == nil {
		return 0
	}
	return r.witness.pid
}

func (r *relay) pass(s syscall.Signal, pid int) {
	r.suspending = slices.Contains(jobControlSignals, s) || r.suspending && s != unix.SIGCONT
	if r.witness.received(s) {
		r.groupWide[s] = time.Now()
	}
	group, _ := unix.Getpgid(pid)
	ours := unix.Getpgrp()
	// In our place as the group's leader, the command could not have left it.
	reached := time.Since(r.groupWide[s]) < burstWindow && (group == ours || ours != os.Getpid())
	if !reached {
		_ = unix.Kill(pid, s)
	}
}

// mirrorStop stops this process too, so that the shell sees its job stop. Away
// from a terminal, whoever stopped the command alone will also wake it alone.
func (r *relay) mirrorStop(s syscall.Signal, pid int) {
	select {
	case caught := <-r.caught:
		r.pass(caught.(syscall.Signal), pid)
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
func (r *relay) endsWaiting(s syscall.Signal) bool {
	if slices.Contains(jobControlSignals, s) {
		raiseWithDefaultAction(s)
	}
	return slices.Contains(endingSignals, s)
}

// restoreJobControl lets the terminal stop us while we print the answer.
func (r *relay) restoreJobControl() {
	for _, s := range jobControlSignals {
		if swapAction(s, nil).handler != ignoreHandler {
			swapAction(s, &action{})
		}
	}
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
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(s), uintptr(unsafe.Pointer(next)), uintptr(unsafe.Pointer(&previous)), signalSetSize, 0, 0)
	return previous
}

// raiseWithDefaultAction returns after a stop has ended, and never after a fatal signal.
func raiseWithDefaultAction(s syscall.Signal) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	previous := swapAction(s, &action{})
	_ = unix.Tgkill(os.Getpid(), unix.Gettid(), s)
	swapAction(s, &previous)
}
