package supervise

import (
	"errors"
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
	// begun is false during the stop that seize itself has caused.
	begun bool
}

func ptrace(request, pid int, data uintptr) error {
	if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, uintptr(request), uintptr(pid), 0, data, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// seize takes over a child that asked to be traced and has stopped at its exec.
// It is let go and seized anew, because only a seized tracee can stay stopped
// after Ctrl-Z.
func seize(pid int, observer Observer) (*tracer, error) {
	waitForStop := func() {
		for {
			if _, err := unix.Wait4(pid, nil, unix.WUNTRACED, nil); !errors.Is(err, unix.EINTR) {
				return
			}
		}
	}
	waitForStop()
	err := ptrace(unix.PTRACE_DETACH, pid, uintptr(unix.SIGSTOP))
	if err == nil {
		waitForStop()
		err = ptrace(unix.PTRACE_SEIZE, pid, traceOptions)
	}
	if err != nil {
		_ = unix.Kill(pid, unix.SIGKILL) // it has not run an instruction yet
		return nil, errTracingRefused
	}
	return &tracer{observer: observer, isProcess: map[int]bool{pid: true}}, unix.Kill(pid, unix.SIGCONT)
}

// resume lets a stopped tracee go on, and reports whether job control has stopped it.
func (t *tracer) resume(pid int, status unix.WaitStatus) (jobStopped bool) {
	if _, known := t.isProcess[pid]; !known {
		// Only a process's first thread is found under its own id.
		if t.isProcess[pid] = !errors.Is(unix.Tgkill(pid, pid, 0), unix.ESRCH); t.isProcess[pid] {
			t.observer.Started(pid, false)
		}
	}
	signal, deliver := syscall.Signal(status>>8&0xff), syscall.Signal(0)
	switch event := status >> 16; {
	case event == 0:
		deliver = signal
	case event == unix.PTRACE_EVENT_STOP && signal != unix.SIGTRAP:
		_ = ptrace(unix.PTRACE_LISTEN, pid, 0)
		return t.begun
	case event == unix.PTRACE_EVENT_EXEC:
		t.observer.Started(pid, false)
	case event == unix.PTRACE_EVENT_EXIT && t.isProcess[pid]:
		t.observer.Exiting(pid)
	}
	t.begun = true
	// This fails only for a tracee that was killed meanwhile.
	_ = ptrace(unix.PTRACE_CONT, pid, uintptr(deliver))
	return false
}

// forget drops an ended tracee, and reports whether it was a process.
func (t *tracer) forget(pid int) bool {
	wasProcess := t.isProcess[pid]
	delete(t.isProcess, pid)
	return wasProcess
}
