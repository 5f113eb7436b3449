//go:build amd64 || arm64

package inject

import (
	"runtime"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/procfs"
)

// timeoutArgument says where a call has its timeout: in milliseconds, or behind a pointer to a timespec.
type timeoutArgument struct {
	index     int
	isPointer bool
}

// timeoutArguments holds the waits that a stop ends with EINTR. The kernel forgets how much of
// their timeout is left, so that is worked out here, and they are made again with the rest.
var timeoutArguments = map[uint64]timeoutArgument{
	sysEpollWait: {3, false}, unix.SYS_EPOLL_PWAIT: {3, false}, unix.SYS_EPOLL_PWAIT2: {3, true},
	unix.SYS_RT_SIGTIMEDWAIT: {2, true}, unix.SYS_SEMTIMEDOP: {3, true}, unix.SYS_IO_GETEVENTS: {4, true},
}

// clockDrift is the part by which the scheduler's clock may run ahead of the timers'. It is twice
// what NTP may slew.
const clockDrift = 1000

// timeoutOf returns the timeout of a call, or false if it waits without end.
func (p *process) timeoutOf(c systemCall) (time.Duration, bool) {
	const endless = 1 << 32 // seconds
	where := timeoutArguments[c.number]
	value := c.arguments[where.index]
	if !where.isPointer {
		return time.Duration(int32(value)) * time.Millisecond, int32(value) >= 0
	}
	var spec unix.Timespec
	ok := value != 0 && p.read(value, &spec) && spec.Sec < endless
	return time.Duration(spec.Nano()), ok
}

// checkTimeout accepts a wait that has only just begun, or whose deadline it can note.
func (p *process) checkTimeout(tid int, seen *sighting, isFresh bool) error {
	timeout, ends := p.timeoutOf(seen.call)
	if !ends || timeout < freshWait {
		return nil
	}
	// A system call preserves its arguments' registers. Only the C library's wrappers are known not to care.
	if anyHolds(p.libcCode, seen.call.pc) {
		if slept, ok := timeAsleep(tid); ok {
			rest := timeout - slept + slept/clockDrift
			if rest < freshWait {
				return errInTimeout // it is about to begin another
			}
			seen.deadline = time.Now().Add(rest)
			return nil
		}
	}
	if !isFresh {
		return errInTimeout
	}
	return nil
}

// timeAsleep returns a lower bound on the time since a thread last ran. The scheduler notes that
// moment on the clock of the thread's processor, which shows only to a thread that runs there too.
func timeAsleep(tid int) (slept time.Duration, ok bool) {
	const processorField = 39 - 3 // counted from the state, which follows the name
	stat := string(procfs.Text(tid, "stat"))
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	then, ok := lastRan(tid)
	if !ok || len(fields) <= processorField {
		return 0, false
	}
	processor, _ := strconv.Atoi(fields[processorField])

	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var before, there unix.CPUSet
	there.Set(processor)
	if unix.SchedGetaffinity(0, &before) != nil || unix.SchedSetaffinity(0, &there) != nil {
		return 0, false
	}
	defer unix.SchedSetaffinity(0, &before) //nolint:errcheck // it was allowed before
	now, ok := lastRan(unix.Gettid())
	return max(now-then, 0), ok
}

func lastRan(tid int) (time.Duration, bool) {
	_, rest, _ := strings.Cut(string(procfs.Text(tid, "sched")), "\nse.exec_start ")
	line, _, _ := strings.Cut(rest, "\n")
	clock, err := time.ParseDuration(strings.TrimLeft(line, " :") + "ms")
	return clock, err == nil && clock > 0
}

// shortenTimeout gives the interrupted wait the rest of its timeout.
func (t *tracee) shortenTimeout() {
	if t.seen.deadline.IsZero() {
		return
	}
	where, rest := timeoutArguments[t.call.number], max(time.Until(t.seen.deadline), 0)
	value := uint64((rest + time.Millisecond - 1) / time.Millisecond)
	if where.isPointer {
		value = t.call.sp - redZone - timespecBytes
		if t.process.write(value, encode(unix.NsecToTimespec(rest.Nanoseconds()))) != nil {
			return
		}
	}
	*arguments(&t.regs)[where.index] = value
	_ = unix.PtraceSetRegs(t.tid, &t.regs)
}
