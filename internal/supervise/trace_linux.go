package supervise

import (
	"errors"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

var errTracingRefused = errors.New("--every-process needs ptrace, which is forbidden here or already in use by a debugger; run without that flag")

// Threads are traced too, because any of them may fork. PTRACE_O_EXITKILL is left
// out on purpose: if we die, the tracees run on.
const traceOptions = unix.PTRACE_O_TRACEFORK | unix.PTRACE_O_TRACEVFORK | unix.PTRACE_O_TRACECLONE |
	unix.PTRACE_O_TRACEEXEC | unix.PTRACE_O_TRACEEXIT

// tracer stops each process at its start, exec and exit, and changes nothing else.
type tracer struct {
	observer Observer
	// isProcess has an entry for each tracee, and is false for further threads.
	isProcess map[int]bool
	releaser  releaser
}

func ptrace(request, pid int, data uintptr) error {
	if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, uintptr(request), uintptr(pid), 0, data, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// seize traces a child that has yet to call exec. Its options come later, so that the
// observer hears nothing of a child whose exec fails.
func seize(pid int, observer Observer) (*tracer, error) {
	if ptrace(unix.PTRACE_SEIZE, pid, unix.PTRACE_O_TRACEEXEC) != nil {
		return nil, errTracingRefused
	}
	return &tracer{observer: observer, isProcess: map[int]bool{pid: true}}, nil
}

// awaitExec returns once the child has stopped at its exec, or has ended. It leaves that
// event to be collected.
func (t *tracer) awaitExec(pid int) {
	for {
		_, status, ok := peek(unix.P_PID, pid)
		if !ok || !status.Stopped() {
			return
		}
		if status>>16 == unix.PTRACE_EVENT_EXEC {
			_ = ptrace(unix.PTRACE_SETOPTIONS, pid, traceOptions)
			return
		}
		_, _ = unix.Wait4(pid, &status, unix.WUNTRACED|unix.WALL, nil)
		t.resume(pid, status)
	}
}

// resume lets a stopped tracee go on, and reports whether job control has stopped it.
func (t *tracer) resume(pid int, status unix.WaitStatus) (jobStopped bool) {
	if _, known := t.isProcess[pid]; !known {
		// Only a process's first thread is found under its own id.
		t.isProcess[pid] = !errors.Is(unix.Tgkill(pid, pid, 0), unix.ESRCH)
		if t.isProcess[pid] {
			t.observer.Started(pid, false)
		}
	}
	signal, deliver := syscall.Signal(status>>8&0xff), syscall.Signal(0)
	switch event := status >> 16; {
	case event == 0:
		deliver = signal
	case event == unix.PTRACE_EVENT_STOP && signal != unix.SIGTRAP:
		_ = ptrace(unix.PTRACE_LISTEN, pid, 0)
		return true
	case event == unix.PTRACE_EVENT_EXEC:
		t.observer.Started(pid, false)
		if t.releaser.release(pid) {
			delete(t.isProcess, pid)
			return false
		}
	case event == unix.PTRACE_EVENT_EXIT && t.isProcess[pid]:
		t.observer.Exiting(pid)
	}
	// This fails for a process that was let go, and for a tracee that was killed meanwhile.
	isUntraced := ptrace(unix.PTRACE_CONT, pid, uintptr(deliver)) != nil
	return isUntraced && (deliver == unix.SIGSTOP || slices.Contains(jobControlSignals, deliver))
}

// forget drops an ended tracee or child, and reports whether it was a process.
func (t *tracer) forget(pid int) bool {
	wasProcess, wasTraced := t.isProcess[pid]
	delete(t.isProcess, pid)
	return wasProcess || !wasTraced
}
