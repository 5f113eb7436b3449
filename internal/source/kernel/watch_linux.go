package kernel

import (
	"context"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Watch is the CPU times of a group at one moment. It lets the recorder keep
// polling an idle group without waking the Go scheduler, which on a virtual
// machine costs four times what the poll does.
type Watch struct {
	clocks []watchedClock
	// settling is true if the last poll saw activity, so that another must follow.
	settling bool
	// open is true if a process can join without any member running.
	open bool
}

type watchedClock struct {
	id   int32
	time syscall.Timespec
}

// Watch returns the state that the last poll saw. It may be used while other
// goroutines use the group.
func (g *Group) Watch() *Watch {
	w := &Watch{settling: g.active, open: g.target.Open()}
	for i := 0; i < len(g.members) && !w.settling; i++ {
		m := g.members[i]
		w.clocks = append(w.clocks, watchedClock{cpuClock(m.proc.PID), syscall.NsecToTimespec(m.cpuTime)})
	}
	return w
}

// Wait looks at the processes once a period, and returns when one has run, when
// the time is over or when ctx is done. It returns how long ago the last look
// was that found nothing.
func (w *Watch) Wait(ctx context.Context, period, atMost time.Duration) (sinceLook time.Duration) {
	if w.settling {
		atMost = min(atMost, period)
	}
	if w.open {
		atMost = min(atMost, max(period, newcomerPeriod))
	}
	state := &waitState{}
	defer context.AfterFunc(ctx, func() {
		state.stop.Store(1)
		_, _, _ = unix.Syscall(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&state.stop)), futexWake, 1)
	})()
	waitWhileIdle(w.clocks, int64(period), int64(atMost), state)
	return time.Duration(monotonic(&state.scratch) - state.lastLook)
}

// newcomerPeriod is the time between looks for newcomers to an idle open target.
const newcomerPeriod = 100 * time.Millisecond

const futexWait, futexWake = 128, 129

type waitState struct {
	stop     atomic.Uint32
	lastLook int64
	scratch  syscall.Timespec
}

// The runtime keeps these two for programs such as gVisor (go.dev/issue/67401).
// Between them the scheduler takes the goroutine to be in one long system call.

//go:linkname entersyscallblock runtime.entersyscallblock
func entersyscallblock()

//go:linkname exitsyscall runtime.exitsyscall
func exitsyscall()

// waitWhileIdle must not allocate, grow the stack or write a pointer.
//
//go:nosplit
//go:norace
func waitWhileIdle(clocks []watchedClock, period, atMost int64, state *waitState) {
	entersyscallblock()
	now := monotonic(&state.scratch)
	for deadline, idle := now+atMost, true; idle; {
		state.lastLook = now
		pause := max(0, min(period, deadline-now))
		state.scratch = syscall.NsecToTimespec(pause)
		_, _, errno := syscall.RawSyscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&state.stop)), futexWait, 0, uintptr(unsafe.Pointer(&state.scratch)), 0, 0)
		now = monotonic(&state.scratch)
		idle = (errno == unix.ETIMEDOUT || errno == unix.EINTR) && now < deadline
		for i := 0; i < len(clocks) && idle; i++ {
			idle = readClock(clocks[i].id, &state.scratch) && state.scratch == clocks[i].time
		}
	}
	exitsyscall()
}

//go:nosplit
//go:norace
func monotonic(scratch *syscall.Timespec) int64 {
	readClock(unix.CLOCK_MONOTONIC, scratch)
	return int64(scratch.Sec)*1e9 + int64(scratch.Nsec) //nolint:unconvert // 32 bits on some machines
}
