package supervise

import (
	"encoding/binary"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

var (
	jobControlSignals = []syscall.Signal{unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU}
	endingSignals     = []syscall.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM}
	otherSignals      = []syscall.Signal{
		unix.SIGABRT, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM, unix.SIGCONT, unix.SIGWINCH, unix.SIGPWR, unix.SIGIO,
		unix.SIGVTALRM, unix.SIGPROF,
	}
	// faultSignals stay with Go's handler, which reports only those that somebody sent.
	faultSignals = []syscall.Signal{
		unix.SIGILL, unix.SIGTRAP, unix.SIGBUS, unix.SIGFPE, unix.SIGSEGV, unix.SIGSYS, unix.SIGSTKFLT,
	}
	// limitSignals may be the kernel's answer to a write of ours, or to our use of the processor.
	limitSignals = []syscall.Signal{unix.SIGPIPE, unix.SIGXFSZ, unix.SIGXCPU}
)

// The C library and the Go runtime keep the two real-time signals below the first for themselves.
const firstRealTimeSignal, lastSignal = 34, 64

// signalPipe is the descriptor to which the handler writes.
var signalPipe int //nolint:unused // the handler, in assembly, reads it

// caughtSignal is the kernel's siginfo, as a 64-bit process gets it for a signal that was sent.
type caughtSignal struct {
	Number, _, Code, _ int32
	Sender, User       int32 // Sender is 0 for the kernel, or where it is unknown
	Rest               [104]byte
}

func (c *caughtSignal) signal() syscall.Signal { return syscall.Signal(c.Number) }

// catchSignals catches all that can be passed on, whether it was ignored or not: the
// command may set a handler of its own. Package signal tells neither who sent a signal
// nor what came with it, so a handler of ours takes the place of Go's.
func catchSignals() <-chan *caughtSignal {
	const backlog = 64
	caught, notified := make(chan *caughtSignal, backlog), make(chan os.Signal, backlog)
	signals := slices.Concat(jobControlSignals, endingSignals, otherSignals)
	for s := syscall.Signal(firstRealTimeSignal); s <= lastSignal; s++ {
		signals = append(signals, s)
	}
	for _, s := range slices.Concat(signals, faultSignals) {
		signal.Notify(notified, s)
	}
	go func() {
		for s := range notified {
			caught <- &caughtSignal{Number: int32(s.(syscall.Signal))}
		}
	}()
	// A closed standard error must not cost the command its exit status. This also unblocks them.
	for _, s := range limitSignals {
		signal.Notify(make(chan os.Signal, 1), s)
	}

	var pipe [2]int
	if handlerAddress() == 0 || unix.Pipe2(pipe[:], unix.O_CLOEXEC|unix.O_NONBLOCK) != nil {
		return caught
	}
	signalPipe = pipe[1]
	ours := swapAction(unix.SIGTERM, nil)
	ours.handler = handlerAddress()
	for _, s := range slices.Concat(signals, limitSignals) {
		swapAction(s, &ours)
	}
	go readSignals(os.NewFile(uintptr(pipe[0]), "signals"), caught)
	return caught
}

func readSignals(pipe *os.File, caught chan<- *caughtSignal) {
	for {
		c := &caughtSignal{}
		if binary.Read(pipe, binary.NativeEndian, c) != nil {
			return
		}
		fromKernel := c.Code > 0
		if int(c.Sender) != os.Getpid() && (!fromKernel || !slices.Contains(limitSignals, c.signal())) {
			caught <- c
		}
	}
}
