package malloc

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	agent "github.com/memcensus/memcensus/agents/malloc"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source/malloc/wire"
	"github.com/memcensus/memcensus/internal/target/inject"
	"github.com/memcensus/memcensus/internal/untrusted"
)

const (
	attachTimeout = 4 * time.Second
	// newcomerGrace lets a new process speak up by itself, as most do.
	newcomerGrace = 30 * time.Millisecond
	// heartbeatTimeout is several times the longest that a recorder leaves an arena unread.
	heartbeatTimeout = 10 * longestRest

	onlyLater    = "only allocations made after the attach are seen; older blocks have no stack"
	causeTooLate = "not profiled: it ended before it could be attached to; `memcensus run --heap` sees every process from its start"
)

// shimSyscalls are those that the shim makes in an attached process.
var shimSyscalls = strings.Fields("madvise prlimit64 ftruncate fcntl clock_gettime rt_sigprocmask getppid munlock faccessat")

// attacher is the state of a collector that enters running processes.
type attacher struct {
	ctx     context.Context
	cancel  context.CancelFunc
	library inject.Library
	known   map[model.ProcessID]bool // guarded by the Source's mutex
	// turn lets one process be entered at a time, so that none waits for a core while it is stopped.
	turn    sync.Mutex
	pending sync.WaitGroup
}

// Attach implements source.Attacher.
func (s *Source) Attach(ctx context.Context, procs []model.ProcessInfo) error {
	image, err := readShim(s.options.ShimPath)
	if err != nil {
		return err
	}
	a := &attacher{library: inject.Library{Image: image, Path: s.shim}, known: map[model.ProcessID]bool{}}
	if s.options.ShimPath == "" {
		a.library.MuslImage = agent.LibraryForMusl(runtime.GOARCH)
	}
	a.ctx, a.cancel = context.WithCancel(ctx)
	for _, proc := range procs {
		a.known[proc.ID] = true
	}
	s.mutex.Lock()
	s.attacher = a
	s.mutex.Unlock()

	var failures []error
	for _, proc := range procs {
		if err := s.attach(proc); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", proc.Label(), err))
		}
	}
	switch {
	case len(failures) < len(procs) || len(procs) == 0:
		return nil
	case ctx.Err() != nil:
		return errors.New("interrupted before any process was attached to")
	case len(procs) == 1:
		return fmt.Errorf("cannot attach to %w", failures[0])
	}
	return fmt.Errorf("cannot attach to any of the %d processes; %w", len(procs), failures[0])
}

// Notice implements source.Attacher.
func (s *Source) Notice(proc model.ProcessInfo) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	a := s.attacher
	if a == nil || a.ctx.Err() != nil || a.known[proc.ID] {
		return
	}
	a.known[proc.ID] = true
	a.pending.Go(func() {
		select {
		case <-time.After(newcomerGrace):
			_ = s.attach(proc) // the next dump gives the cause
		case <-a.ctx.Done():
		}
	})
}

// stopAttaching returns once no thread of the target is borrowed.
func (s *Source) stopAttaching() {
	s.mutex.Lock()
	a := s.attacher
	if a != nil {
		a.cancel()
	}
	s.mutex.Unlock()
	if a != nil {
		a.pending.Wait()
	}
}

// attach sees to it that a process is profiled, or notes why it is not.
func (s *Source) attach(proc model.ProcessInfo) error {
	if s.hasHeardFrom(proc) {
		return nil
	}
	s.attacher.turn.Lock()
	defer s.attacher.turn.Unlock()
	err := s.enter(proc)
	if err == nil || s.hasHeardFrom(proc) {
		return nil
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.attacher.known[proc.ID] && !errors.Is(err, inject.ErrGone) && !errors.Is(err, inject.ErrBorrowed) && !errors.Is(err, context.Canceled) {
		s.unhooked.causes[proc.Image] = "not profiled: " + err.Error()
		if causeInFile(procfs.Path(proc.PID, "exe")) == causePureGo {
			s.unhooked.causes[proc.Image] = causePureGo
		}
	}
	return err
}

func (s *Source) hasHeardFrom(proc model.ProcessInfo) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.drain()
	return s.find(proc) != nil || s.unhooked.wasHooked(proc)
}

func (s *Source) enter(proc model.ProcessInfo) error {
	settings := wire.Settings(s.options.Interval, s.options.slots(), s.door.token, s.door.path)
	call := inject.Call{
		Library: s.attacher.library, Function: wire.AttachFunction, Syscalls: shimSyscalls, Timeout: attachTimeout,
		Argument: wire.AttachRequest(settings, s.shim, proc.StartStack),
	}
	for isRetry := false; procfs.StillRuns(proc); isRetry = true {
		result, err := inject.Run(s.attacher.ctx, proc, call)
		if err != nil {
			return err
		}
		hello, openArena := wire.ParseAttachReply(result.Argument)
		switch errno := unix.Errno(-result.Code); {
		case result.File != nil:
			defer result.File.Close()
			return s.admit(proc, hello, result.File)
		case errno == unix.EPROTO:
			return errors.New("it holds the shim of another version of memcensus; use that version, or restart it")
		case errno == unix.EAGAIN && !isRetry:
			time.Sleep(heartbeatTimeout)
		case errno == unix.EAGAIN:
			return errors.New("it is still loading the shim; try again")
		case hello.Aside != 0:
			return errors.New(explainAside(hello.Aside))
		case errno != unix.EBUSY:
			return errors.New("it could not make the profiler's buffer; raise its limits on open files, file size and memory, or lower --heap-buffer")
		case s.hasHeardFrom(proc):
			return nil
		case isRetry || !closeIfAbandoned(proc, openArena):
			return errors.New("another memcensus is profiling its heap; stop that one first")
		}
	}
	return inject.ErrGone
}

// closeIfAbandoned closes the arena of a recorder that was killed, and reports whether it did.
func closeIfAbandoned(proc model.ProcessInfo, arena uint64) bool {
	memory, err := os.OpenFile(procfs.Path(proc.PID, "mem"), os.O_RDWR, 0)
	if err != nil {
		return false
	}
	defer memory.Close()
	// The descriptor stays with one address space, so these checks hold for the write too.
	if !procfs.StillRuns(proc) || !isArena(proc.PID, arena) {
		return false
	}
	heartbeat := func() []byte {
		value := make([]byte, 4)
		_, _ = memory.ReadAt(value, int64(arena)+wire.HeartbeatOffset) // if this fails, so does the write
		return value
	}
	first := heartbeat()
	for began := time.Now(); time.Since(began) < heartbeatTimeout; time.Sleep(firstRest) {
		if !bytes.Equal(heartbeat(), first) {
			return false
		}
	}
	_, err = memory.WriteAt([]byte{1}, int64(arena)+wire.ClosedOffset)
	time.Sleep(longestRest) // for the writers that were waiting for room to leave
	return err == nil
}

// isArena checks an address that the target has supplied.
func isArena(pid int, address uint64) bool {
	maps, _ := procfs.ReadMaps(pid)
	return slices.ContainsFunc(maps, func(m model.Mapping) bool {
		return m.Start == address && m.Perms&model.PermShared != 0 && strings.HasPrefix(m.Path, "/memfd:memcensus-heap")
	})
}

// admit starts the account of an attached process, and only then switches its shim on.
func (s *Source) admit(proc model.ProcessInfo, hello wire.Hello, arena *os.File) error {
	hello.PID, hello.PPID, hello.StartStack = cmp.Or(procfs.ReadAttributes(proc.PID).InnerPID(), proc.PID), proc.PPID, proc.StartStack
	hello.Name, hello.Args = proc.Name, proc.Args
	hello.Executable, hello.Directory = readLink(proc.PID, "exe"), readLink(proc.PID, "cwd")
	names := threadNames(proc.PID)
	user, err := untrusted.UserOf(proc.PID)
	if err != nil || !procfs.StillRuns(proc) {
		return inject.ErrGone
	}
	memory, err := s.door.mapArena([]int{int(arena.Fd())})
	if err != nil {
		return fmt.Errorf("the recorder could not map its buffer (%w); raise the recorder's limits, or lower --heap-buffer", err)
	}

	s.mutex.Lock()
	defer s.mutex.Unlock()
	f := s.welcome(arrival{Hello: hello, pid: proc.PID, user: user, memory: memory})
	f.attached, f.founder.proc.Forked = true, proc.Forked
	for i := range names {
		f.founder.heap.Apply(&names[i])
	}
	f.arena.Open()
	s.drain() // sets the alarm
	return nil
}

// readLink goes by any thread, since a main thread that has left shows no links.
func readLink(pid int, name string) string {
	threads, _ := os.ReadDir(procfs.Path(pid, "task"))
	for _, thread := range threads {
		if path, err := os.Readlink(procfs.Path(pid, "task/"+thread.Name()+"/"+name)); err == nil {
			return strings.TrimSuffix(path, " (deleted)")
		}
	}
	return ""
}

// threadNames returns the events that the shim came too late for.
func threadNames(pid int) (events []wire.Event) {
	threads, _ := os.ReadDir(procfs.Path(pid, "task"))
	for _, thread := range threads {
		name, _ := os.ReadFile(procfs.Path(pid, "task/"+thread.Name()+"/comm"))
		if tid, _ := strconv.Atoi(thread.Name()); tid != pid && len(name) > 0 {
			id := cmp.Or(procfs.ReadAttributes(tid).InnerPID(), tid)
			events = append(events, wire.Event{Kind: wire.ThreadName, Address: uint64(id), Payload: bytes.TrimSuffix(name, []byte("\n"))})
		}
	}
	return events
}
