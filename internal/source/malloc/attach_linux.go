package malloc

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source/malloc/wire"
	"github.com/memcensus/memcensus/internal/target"
	"github.com/memcensus/memcensus/internal/target/inject"
	"github.com/memcensus/memcensus/internal/untrusted"
)

const (
	attachTimeout = 4 * time.Second
	// heartbeatTimeout is several times the longest that a recorder leaves an arena unread.
	heartbeatTimeout = 10 * longestPause
)

// shimSyscalls are those that the shim makes in an attached process.
var shimSyscalls = strings.Fields(`madvise prlimit64 ftruncate fcntl clock_gettime rt_sigprocmask getppid
	munlock faccessat`)

// Attach implements source.Attacher.
func (i *instance) Attach(ctx context.Context) error {
	s, proc := i.source, i.target.Info()
	if s.hasHeardFrom(proc) {
		return nil
	}
	s.entering.Lock()
	defer s.entering.Unlock()
	err := s.enter(ctx, i.target)
	if err == nil || s.hasHeardFrom(proc) {
		return nil
	}
	if !errors.Is(err, target.ErrExited) && !errors.Is(err, inject.ErrBorrowed) && !errors.Is(err, context.Canceled) {
		reason := "not profiled: " + err.Error()
		if reasonInFile(procfs.Path(proc.PID, "exe")) == reasonPureGo {
			reason = reasonPureGo
		}
		s.mutex.Lock()
		defer s.mutex.Unlock()
		i.absence = reason
	}
	return err
}

// hasHeardFrom reports whether a shim in a program has reported, also if that has ended since.
func (s *Source) hasHeardFrom(proc model.ProcessInfo) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.drain()
	return s.find(proc) != nil || s.ended.contains(proc)
}

// enter loads the shim into a process, or wakes the one that an earlier recorder left there.
func (s *Source) enter(ctx context.Context, process target.Process) error {
	proc := process.Info()
	call := inject.Call{
		Library: s.shim, Function: wire.AttachFunction, Syscalls: shimSyscalls, Timeout: attachTimeout,
		Argument: wire.AttachRequest(s.settings(s.listener.token), s.shim.Path, proc.StartStack),
	}
	for isRetry := false; procfs.StillRuns(proc); isRetry = true {
		result, err := inject.Run(ctx, proc, call)
		if err != nil {
			return err
		}
		hello, openArena := wire.ParseAttachReply(result.Argument)
		switch errno := unix.Errno(-result.Code); {
		case result.File != nil:
			defer result.File.Close()
			return s.admitAttached(proc, hello, result.File)
		case errno == unix.EPROTO:
			return errors.New("it holds the shim of another version of memcensus; use that version, or restart it")
		case errno == unix.EAGAIN && !isRetry:
			time.Sleep(heartbeatTimeout)
		case errno == unix.EAGAIN:
			return errors.New("it is still loading the shim; try again")
		case hello.Aside != 0:
			return errors.New(explainAside(hello.Aside))
		case errno != unix.EBUSY:
			return errors.New("it could not make the profiler's buffer; " +
				"raise its limits on open files, file size and memory, or lower --heap-buffer")
		case s.hasHeardFrom(proc):
			return nil
		case isRetry || !closeIfAbandoned(process, openArena):
			return errors.New("another memcensus is profiling its heap; stop that one first")
		}
	}
	return target.ErrExited
}

// closeIfAbandoned closes the arena of a recorder that was killed, and reports whether it did. The
// target has supplied the address, so it is checked.
func closeIfAbandoned(process target.Process, arena uint64) bool {
	// This stays with one address space, so the check of the mapping holds for the write too.
	memory, err := target.OpenWritable(process)
	if err != nil {
		return false
	}
	defer memory.Close()
	maps, _ := process.Mappings()
	m := target.MappingAt(maps, arena)
	if m == nil || m.Start != arena || m.Perms&model.PermShared == 0 ||
		!strings.HasPrefix(m.Path, "/memfd:memcensus-heap") {
		return false
	}
	var first, now [4]byte
	_, err = memory.ReadAt(first[:], int64(arena)+wire.HeartbeatOffset)
	for began := time.Now(); err == nil && time.Since(began) < heartbeatTimeout; time.Sleep(firstPause) {
		_, err = memory.ReadAt(now[:], int64(arena)+wire.HeartbeatOffset)
		if now != first {
			return false
		}
	}
	if err == nil {
		_, err = memory.WriteAt([]byte{1}, int64(arena)+wire.ClosedOffset)
	}
	time.Sleep(longestPause) // for the writers that were waiting for room to leave
	return err == nil
}

// admitAttached starts to track an attached process, and only then switches its shim on.
func (s *Source) admitAttached(proc model.ProcessInfo, hello wire.Hello, arena *os.File) error {
	hello.PID = cmp.Or(procfs.ReadAttributes(proc.PID).InnerPID(), proc.PID)
	hello.PPID, hello.StartStack, hello.Name, hello.Args = proc.PPID, proc.StartStack, proc.Name, proc.Args
	hello.Executable, hello.Directory = readLink(proc.PID, "exe"), readLink(proc.PID, "cwd")
	past := slices.Concat(threadNames(proc.PID), reservations(proc.PID))
	user, err := untrusted.UserOf(proc.PID)
	if err != nil || !procfs.StillRuns(proc) {
		return target.ErrExited
	}
	memory, err := s.listener.mapArena([]int{int(arena.Fd())})
	if err != nil {
		return err
	}

	s.mutex.Lock()
	defer s.mutex.Unlock()
	g := s.admit(handshake{Hello: hello, pid: proc.PID, user: user, memory: memory})
	g.attached, g.root.proc.Forked = true, proc.Forked
	for i := range past {
		g.root.heap.Apply(&past[i])
	}
	g.arena.Open()
	s.drain() // sets the alarm
	return nil
}

// readLink reads a link in /proc through any thread, since a main thread that has left shows none.
func readLink(pid int, name string) string {
	for _, tid := range procfs.Threads(pid) {
		if path, err := os.Readlink(procfs.Path(tid, name)); err == nil {
			return strings.TrimSuffix(path, target.DeletedSuffix)
		}
	}
	return ""
}

// threadNames returns the events that name a process's threads, which the shim came too late for.
func threadNames(pid int) (events []wire.Event) {
	for _, tid := range procfs.Threads(pid) {
		if name := bytes.TrimSuffix(procfs.Text(tid, "comm"), []byte("\n")); tid != pid && len(name) > 0 {
			id := cmp.Or(procfs.ReadAttributes(tid).InnerPID(), tid)
			events = append(events, wire.Event{Kind: wire.ThreadName, Address: uint64(id), Payload: name})
		}
	}
	return events
}

// reservations returns the events that would have told of a process's inaccessible anonymous mappings, so
// that those who open them from now on become their owners.
func reservations(pid int) (events []wire.Event) {
	maps, _ := procfs.ReadMaps(pid)
	for i := range maps {
		if m := &maps[i]; m.Perms == 0 && m.File == (model.FileID{}) {
			address := m.Start | uint64(wire.Closed|wire.Stackless)
			events = append(events, wire.Event{Kind: wire.Map, Address: address, Size: m.Size})
		}
	}
	return events
}
