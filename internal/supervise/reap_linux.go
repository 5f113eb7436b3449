package supervise

import (
	"errors"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/model"
)

// Outcome is how the command ended.
type Outcome struct {
	Status unix.WaitStatus
	// LargestRSS is the peak of the largest process that the command waited for,
	// or of the command itself.
	LargestRSS model.Amount
}

// Code returns the status as a shell reports it.
func (o Outcome) Code() int {
	if o.Status.Signaled() {
		return 128 + int(o.Status.Signal())
	}
	return o.Status.ExitStatus()
}

// Reraise ends this process by the signal that ended the command, if one did.
func (o Outcome) Reraise() {
	if o.Status.Signaled() {
		// The command has dumped its core; ours would replace it.
		_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
		raiseWithDefaultAction(o.Status.Signal())
	}
}

// reap collects children, orphans and tracees for as long as this process lives.
func (p *Process) reap() {
	commandEnded, finished := false, false
	for {
		pid, status, ok := peek(unix.P_ALL, 0)
		if !ok {
			return
		}
		if ended := status.Exited() || status.Signaled(); ended && (p.tracer == nil || p.tracer.forget(pid)) {
			p.observer.Ended(pid, syscall.WaitStatus(status))
		}
		var usage unix.Rusage
		if got, _ := unix.Wait4(pid, &status, unix.WNOHANG|unix.WUNTRACED|unix.WALL, &usage); got != pid {
			continue
		}
		if status.Stopped() {
			p.handleStop(pid, status)
			continue
		}
		if pid == p.pid && !commandEnded {
			commandEnded = true
			p.exited <- Outcome{Status: status, LargestRSS: p.largestRSS(&usage)}
		}
		if commandEnded && !finished && (!p.command.WaitAll || !p.observer.AnyRunning()) {
			finished = true
			close(p.finished)
		}
	}
}

func (p *Process) handleStop(pid int, status unix.WaitStatus) {
	signal := syscall.Signal(status >> 8 & 0xff)
	if jobStopped := p.tracer == nil || p.tracer.resume(pid, status); jobStopped && pid == p.pid {
		select {
		case p.stopped <- signal:
		default:
		}
	}
}

// peek waits for the next event and leaves it there, so that an ended process
// can still be looked at.
func peek(kind, id int) (pid int, status unix.WaitStatus, ok bool) {
	const exited, killed, dumped = 1, 2, 3
	var info unix.Siginfo
	for {
		err := unix.Waitid(kind, id, &info, unix.WEXITED|unix.WSTOPPED|unix.WNOWAIT|unix.WALL, nil)
		if err == nil {
			break
		}
		if !errors.Is(err, unix.EINTR) {
			return 0, 0, false
		}
	}
	child := (*struct {
		_                [3]int32
		_                [0]uintptr // the union is aligned like a pointer
		pid, uid, status int32
	})(unsafe.Pointer(&info))
	switch info.Code {
	case exited:
		status = unix.WaitStatus(child.status << 8)
	case killed, dumped:
		status = unix.WaitStatus(child.status)
	default:
		status = unix.WaitStatus(child.status<<8 | 0x7f)
	}
	return int(child.pid), status, true
}

// largestRSS returns ru_maxrss, unless that is no more than what the command began with.
func (p *Process) largestRSS(usage *unix.Rusage) model.Amount {
	largest := int64(usage.Maxrss) << 10 //nolint:unconvert // 32 bits on some machines
	if p.startRSS.IsKnown() && largest > p.startRSS.OrZero() {
		return model.Known(largest)
	}
	return model.Amount{}
}
