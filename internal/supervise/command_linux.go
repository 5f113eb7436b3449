package supervise

import (
	"os"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/model"
)

// Observer receives the starts and ends of the command's processes.
type Observer interface {
	// Started is called for the command and, when tracing, at each fork and exec.
	Started(pid int, root bool)
	// Exiting is called, when tracing, while a process is held at its exit.
	Exiting(pid int)
	// Ended is called before a process is reaped.
	Ended(pid int, status syscall.WaitStatus)
	// Ignore names a child of ours that is no part of the command.
	Ignore(pid int)
	AnyRunning() bool
}

// Command is a program to run.
type Command struct {
	Path string // from Resolve
	Args []string
	Env  []string
	// Files become its descriptors from 3 on, and are closed once it has them.
	Files []*os.File
	// WaitAll waits for the last descendant, not only for the command.
	WaitAll bool
	// Trace stops every descendant briefly at its fork, exec and exit.
	Trace bool
}

// Process is a running command.
type Process struct {
	command  Command
	observer Observer
	pid      int
	startRSS model.Amount
	signals  *relay
	tracer   *tracer
	// adopts is false where orphans cannot be made our children, as under older releases of gVisor.
	adopts bool

	stopped  chan syscall.Signal
	exited   chan Outcome
	finished chan struct{}
}

// Start runs the command. From then on this process is only its stand-in: it has
// given up its standard input and output, and passes on the signals sent to it.
func Start(command Command, observer Observer) (*Process, error) {
	p := &Process{
		adopts:   unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == nil,
		command:  command,
		observer: observer,
		signals:  newRelay(),
		stopped:  make(chan syscall.Signal, 1),
		exited:   make(chan Outcome, 1),
		finished: make(chan struct{}),
	}
	started := make(chan error)
	go func() {
		// Only the thread that started a tracee may steer it.
		runtime.LockOSThread()
		err := p.launch()
		started <- err
		if err == nil {
			p.reap()
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

func (p *Process) launch() error {
	c, err := forkChild(p.command, p.signals.inherited)
	if err != nil {
		return startError(p.command.Path, err)
	}
	defer func() { _ = c.link.Close() }()
	p.pid, p.startRSS = c.pid, c.startRSS
	witness := p.signals.startWitness()
	if p.command.Trace {
		p.tracer, err = seize(p.pid, p.observer)
		if err != nil {
			c.discard()
			return err
		}
	}
	c.proceed()
	if p.tracer != nil {
		p.tracer.awaitExec(p.pid)
	}
	if err := c.execError(); err != nil {
		c.discard()
		return startError(p.command.Path, err)
	}
	if witness != 0 {
		p.observer.Ignore(witness)
	}
	p.observer.Started(p.pid, true)
	releaseInherited()
	return nil
}

// releaseInherited closes our copies of the command's descriptors, so that the
// other end of a pipe sees it close when the command closes it. Standard error
// stays, for the answer.
func releaseInherited() {
	if null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0); err == nil {
		_ = unix.Dup3(int(null.Fd()), 0, 0)
		_ = unix.Dup3(int(null.Fd()), 1, 0)
		_ = null.Close()
	}
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		// Everything that we opened ourselves closes on exec.
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		if fd > 2 && err == nil && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Close(fd)
		}
	}
}

// AdoptsOrphans reports whether a process whose parent has ended is still found.
func (p *Process) AdoptsOrphans() bool { return p.adopts }

// orphanPeriod is the time between looks at orphans that are not ours to wait for.
const orphanPeriod = 50 * time.Millisecond

// Wait relays signals until the command has ended.
func (p *Process) Wait() Outcome {
	defer p.signals.finish(p.pid)
	var outcome *Outcome
	var orphanLooks <-chan time.Time
	for {
		select {
		case signal := <-p.signals.caught:
			if outcome == nil {
				p.signals.pass(signal, p.pid)
			} else if p.signals.endsWaiting(signal, p.pid) {
				return *outcome
			}
		case signal := <-p.stopped:
			p.signals.mirrorStop(signal, p.pid)
		case result := <-p.exited:
			outcome = &result
			if !p.adopts {
				orphanLooks = time.Tick(orphanPeriod)
			}
		case <-orphanLooks:
			if !p.observer.AnyRunning() {
				return *outcome
			}
		case <-p.finished:
			if outcome == nil {
				return <-p.exited
			}
			return *outcome
		}
	}
}
