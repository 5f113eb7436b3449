package supervise

import (
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// witness is an idle process in our process group, with all signals blocked.
//
// The command shares that group, so a signal to the group (Ctrl-C, killpg) has
// reached it already, while one to our pid must be passed on. Nothing in a signal
// says which it was. But only the first kind is also pending in the witness.
type witness struct {
	pid    int
	socket *os.File
}

// newWitness starts a witness. It returns nil if it cannot start; then every signal is passed on.
func newWitness() *witness {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer unix.Close(pair[1]) //nolint:errcheck // nothing was written

	var pid int
	state := &witnessState{}
	copy(state.name[:], "signal-witness")
	withSignalsBlocked(func() { pid = forkWitness(uintptr(pair[1]), state) })

	socket := os.NewFile(uintptr(pair[0]), "witness")
	if pid <= 0 {
		_ = socket.Close()
		return nil
	}
	return &witness{pid: pid, socket: socket}
}

// received reports whether the witness got the signal since it was last asked.
func (w *witness) received(s syscall.Signal) bool {
	if w == nil {
		return false
	}
	message := []byte{byte(s)}
	if _, err := w.socket.Write(message); err != nil {
		return false
	}
	_, err := w.socket.Read(message)
	return err == nil && message[0] == byte(s)
}

type witnessState struct {
	name    [16]byte // not "memcensus", so that pkill does not reach both of us
	message byte
	wanted  uint64
	grace   syscall.Timespec
}

// forkWitness forks without exec, which costs a fraction of starting a program.
// The child has no Go runtime, so it makes only raw system calls and never
// returns. It ends when our end of the socket closes.
//
//go:nosplit
//go:norace
func forkWitness(socket uintptr, state *witnessState) int {
	pid, _, errno := syscall.RawSyscall6(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0, 0, 0, 0)
	if errno != 0 {
		return -1
	}
	if pid != 0 {
		return int(pid)
	}
	rawCall(unix.SYS_PRCTL, unix.PR_SET_NAME, uintptr(unsafe.Pointer(&state.name)), 0, 0)
	rawCall(unix.SYS_DUP3, socket, 0, 0, 0)
	if rawCall(unix.SYS_CLOSE_RANGE, 1, 1<<31, 0, 0) != 0 {
		for fd := uintptr(1); fd < socket+1024; fd++ {
			rawCall(unix.SYS_CLOSE, fd, 0, 0, 0)
		}
	}
	// The kernel signals a group's members one after another.
	state.grace.Nsec = 2_000_000
	for {
		n, _, _ := syscall.RawSyscall6(unix.SYS_READ, 0, uintptr(unsafe.Pointer(&state.message)), 1, 0, 0, 0)
		if n != 1 {
			rawCall(unix.SYS_EXIT, 0, 0, 0, 0)
		}
		state.wanted = 1 << (state.message - 1)
		got, _, _ := syscall.RawSyscall6(unix.SYS_RT_SIGTIMEDWAIT, uintptr(unsafe.Pointer(&state.wanted)), 0,
			uintptr(unsafe.Pointer(&state.grace)), signalSetSize, 0, 0)
		state.message = byte(got)
		rawCall(unix.SYS_WRITE, 0, uintptr(unsafe.Pointer(&state.message)), 1, 0)
	}
}
