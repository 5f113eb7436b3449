//go:build amd64 || arm64

package inject

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/procfs"
)

const (
	errInTransfer = notNow("it stayed in the middle of a read or write, which stopping it would cut short")
	errInOddCall  = notNow("it stayed in a system call that stopping it could disturb")
	errInTimeout  = notNow("it stayed in a wait whose timeout would start over")
	errInKernel   = notNow("its threads belong to the kernel")

	// atomicPipeWrite is PIPE_BUF. A pipe takes a write of that size whole or not at all.
	atomicPipeWrite = 4096
	// freshWait is the age up to which a wait may start over.
	freshWait = 5 * time.Millisecond
)

// plainWaits are the calls that the kernel takes up again after a stop, with the rest of any timeout.
var plainWaits = append([]uint64{
	unix.SYS_PPOLL, unix.SYS_PSELECT6, unix.SYS_FUTEX, unix.SYS_FUTEX_WAITV, unix.SYS_NANOSLEEP,
	unix.SYS_CLOCK_NANOSLEEP, unix.SYS_RESTART_SYSCALL, unix.SYS_RT_SIGSUSPEND, unix.SYS_WAIT4, unix.SYS_WAITID,
	unix.SYS_FLOCK, unix.SYS_FCNTL, unix.SYS_OPENAT, unix.SYS_MSGRCV, unix.SYS_MSGSND, unix.SYS_SEMOP,
	unix.SYS_MQ_TIMEDRECEIVE, unix.SYS_MQ_TIMEDSEND,
}, olderPlainWaits...)

// receives maps the calls that wait for input to the argument that may hold MSG_WAITALL, or 0.
var receives = map[uint64]int{
	unix.SYS_READ: 0, unix.SYS_READV: 0, unix.SYS_ACCEPT: 0, unix.SYS_ACCEPT4: 0,
	unix.SYS_RECVFROM: 3, unix.SYS_RECVMSG: 2,
}

var sends = []uint64{
	unix.SYS_WRITE, unix.SYS_WRITEV, unix.SYS_SENDTO, unix.SYS_SENDMSG, unix.SYS_SENDMMSG, unix.SYS_SENDFILE,
	unix.SYS_SPLICE,
}

// systemCall is a call with its arguments. pc is the address after its instruction, or 0 for no call.
type systemCall struct {
	number    uint64
	arguments [6]uint64
	sp, pc    uint64
}

// isWait reports whether a thread that sleeps in this call is waiting for others, and is not at work
// inside the C library, as one in fork is.
func (c systemCall) isWait() bool {
	_, isReceive := receives[c.number]
	_, isTimed := timeoutArguments[c.number]
	return isReceive || isTimed || c.number == unix.SYS_IO_URING_ENTER ||
		slices.Contains(plainWaits, c.number) || slices.Contains(sends, c.number)
}

// movesAll reports a call that returns a part of its count if it is interrupted.
func (c systemCall) movesAll() bool {
	flagsAt := receives[c.number]
	return slices.Contains(sends, c.number) || flagsAt != 0 && c.arguments[flagsAt]&unix.MSG_WAITALL != 0
}

// sighting is what /proc shows of a thread before it is stopped.
type sighting struct {
	status status
	call   systemCall
	// at is the time of the look. The thread last fell asleep between sleptAfter and sleptBefore.
	at, sleptAfter, sleptBefore time.Time
	// deadline is when the call's timeout ends, if that must be and could be worked out.
	deadline time.Time
	// obstacle is why it may not be stopped, and lastRan when it last had a processor.
	obstacle error
	lastRan  time.Duration
}

// look decides whether a thread may be stopped. To the call that a thread is in, a stop is like a
// signal: it ends the call early, and only some calls can be taken up again as they were.
func (p *process) look(tid int, earlier sighting) (sighting, error) {
	seen := sighting{at: time.Now()}
	var err error
	seen.status, err = readStatus(tid)
	if err != nil {
		return seen, errThreadEnded
	}
	seen.sleptAfter, seen.sleptBefore = earlier.at, seen.at
	if earlier.status != nil && seen.status.sleeps() == earlier.status.sleeps() {
		seen.sleptAfter, seen.sleptBefore = earlier.sleptAfter, earlier.sleptBefore
	}
	if err := seen.status.obstacle(); err != nil {
		return seen, err
	}
	seen.lastRan, _ = lastRan(tid)
	text := string(procfs.Text(tid, "syscall"))
	c, a := &seen.call, &seen.call.arguments
	if _, err := fmt.Sscan(text, &c.number, &a[0], &a[1], &a[2], &a[3], &a[4], &a[5], &c.sp, &c.pc); err != nil {
		// It is running, or waits for a page.
		seen.call = systemCall{}
		// One that has been woken, but has had no turn yet, is still in its call.
		if earlier.obstacle != nil && earlier.call.pc != 0 && seen.lastRan != 0 && seen.lastRan == earlier.lastRan {
			seen.call = earlier.call
			return seen, earlier.obstacle
		}
		if text == "" || seen.at.Sub(seen.sleptBefore) < quietBeforeStop {
			return seen, errInOddCall
		}
		return seen, nil
	}
	if c.pc == 0 {
		return seen, errInKernel
	}
	return seen, p.checkCall(tid, &seen)
}

func (p *process) checkCall(tid int, seen *sighting) error {
	const extendedArgument = 8 // IORING_ENTER_EXT_ARG, which may hold a timeout
	c := seen.call
	_, isTimed := timeoutArguments[c.number]
	_, isReceive := receives[c.number]
	isFresh := time.Since(seen.sleptAfter) < freshWait
	switch {
	case slices.Contains(plainWaits, c.number):
		return nil
	case c.number == unix.SYS_IO_GETEVENTS && c.arguments[1] > 1,
		c.number == unix.SYS_IO_URING_ENTER && (uint32(c.arguments[1]) > 0 || uint32(c.arguments[2]) > 1),
		isReceive && c.movesAll():
		return errInTransfer
	case isTimed:
		return p.checkTimeout(tid, seen, isFresh)
	case c.number == unix.SYS_IO_URING_ENTER:
		if c.arguments[3]&extendedArgument != 0 && !isFresh {
			return errInTimeout
		}
		return nil
	case isReceive:
		return p.checkSocket(tid, int(int32(c.arguments[0])), isFresh)
	case c.number == unix.SYS_WRITE && c.arguments[2] <= atomicPipeWrite && isOpenAs(tid, int(c.arguments[0]), "pipe:"):
		return nil
	case slices.Contains(sends, c.number):
		return errInTransfer
	}
	return errInOddCall
}

func isOpenAs(tid, descriptor int, kind string) bool {
	name, _ := os.Readlink(procfs.Path(tid, fmt.Sprint("fd/", descriptor)))
	return strings.HasPrefix(name, kind)
}

// checkSocket looks for the options that make a wait for input more than a plain wait.
func (p *process) checkSocket(tid, descriptor int, isFresh bool) error {
	if !isOpenAs(tid, descriptor, "socket:") {
		return nil
	}
	socket, err := p.copyDescriptor(descriptor)
	if err != nil {
		if isFresh {
			return nil
		}
		return notNow(fmt.Sprintf("it stayed in a wait on a socket, whose timeout could not be read: %v", err))
	}
	defer unix.Close(socket)
	if least, _ := unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_RCVLOWAT); least > 1 {
		return errInTransfer
	}
	timeout, err := unix.GetsockoptTimeval(socket, unix.SOL_SOCKET, unix.SO_RCVTIMEO)
	if !isFresh && (err != nil || timeout.Nano() > 0) {
		return errInTimeout
	}
	return nil
}

func (p *process) copyDescriptor(descriptor int) (int, error) {
	// A socket takes on the network class of the last process that received it.
	if networkCgroups(p.pid) != networkCgroups(os.Getpid()) {
		return -1, unix.EXDEV
	}
	pidfd, err := unix.PidfdOpen(p.pid, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(pidfd)
	return unix.PidfdGetfd(pidfd, descriptor, 0)
}

func networkCgroups(pid int) (lines string) {
	for line := range strings.Lines(string(procfs.Text(pid, "cgroup"))) {
		if fields := strings.Split(line, ":"); len(fields) > 2 && strings.Contains(fields[1], "net_") {
			lines += line
		}
	}
	return lines
}
