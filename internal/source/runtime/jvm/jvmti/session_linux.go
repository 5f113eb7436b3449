package jvmti

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source/runtime/jvm/jvmti/tracker"
	"github.com/memcensus/memcensus/internal/symbol"
	"github.com/memcensus/memcensus/internal/untrusted"
)

// answerTimeout is the longest wait for the agent to answer a command.
const answerTimeout = 5 * time.Second

// mode is how a JVM is to be tracked.
type mode struct {
	interval int64
	paused   bool
}

// session is the connection to the agent in one JVM.
type session struct {
	proc       model.ProcessInfo
	connection *net.UnixConn
	attached   bool
	done       chan struct{} // closed when all that the agent sent has been entered

	mutex sync.Mutex
	books *tracker.Tracker
	mode  mode
	// wasPaused and wasFull say whether those modes were ever in force.
	wasPaused, wasFull bool
	// pausesAreOurs is false while the counters' source may still report the same ones.
	pausesAreOurs bool
	serial        uint64
	answered      chan struct{} // closed and replaced at each answer
	damaged       bool
}

func (s *Source) newSession(proc model.ProcessInfo, user untrusted.User, connection *net.UnixConn, attached bool) *session {
	n := &session{
		proc: proc, connection: connection, attached: attached, pausesAreOurs: !attached,
		done: make(chan struct{}), answered: make(chan struct{}),
	}
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now)
	origin := time.Duration(now.Nano()) - time.Since(s.host.Start())
	n.books = tracker.New(tracker.Setting{
		Time: func(monotonic uint64) time.Duration { return max(time.Duration(min(monotonic, 1<<62))-origin, 0) },
		Open: func(path string, address uint64) tracker.Binary {
			location := locate(proc.PID, path, address)
			location.User = user
			return s.resolver.Open(location)
		},
		Pause: func(start, duration time.Duration) {
			if n.pausesAreOurs {
				s.host.Event(proc.PID, model.Event{Time: start, Duration: duration, Kind: model.EventGC, Name: "collection pause"})
			}
		},
	})
	return n
}

// locate prefers the kernel's word, which also leads to a library that was unpacked,
// loaded and deleted.
func locate(pid int, path string, address uint64) symbol.Location {
	maps, _ := procfs.ReadMaps(pid)
	i := slices.IndexFunc(maps, func(m model.Mapping) bool { return m.Start <= address && address < m.End() })
	if i < 0 {
		return symbol.Location{Path: path, PID: pid}
	}
	return symbol.Location{Path: cmp.Or(maps[i].Path, path), PID: pid, Start: maps[i].Start, End: maps[i].End()}
}

func (n *session) read(records tracker.Reader) {
	defer close(n.done)
	defer n.connection.Close()
	for {
		record, err := records.Next()
		n.mutex.Lock()
		if err != nil {
			n.damaged = errors.Is(err, tracker.ErrDamaged)
			n.mutex.Unlock()
			return
		}
		if n.books.Apply(record) {
			close(n.answered)
			n.answered = make(chan struct{})
		}
		n.mutex.Unlock()
	}
}

// send gives the agent its mode, after change has had its say, and returns the
// command's serial.
func (n *session) send(change func(*mode)) uint64 {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	change(&n.mode)
	interval := n.mode.interval
	if n.mode.paused {
		interval = tracker.Off
	}
	n.wasPaused, n.wasFull = n.wasPaused || n.mode.paused, n.wasFull || interval == 0
	n.serial++
	// A stopped JVM's socket takes hundreds of commands, and then no more.
	_ = n.connection.SetWriteDeadline(time.Now().Add(10 * time.Millisecond))
	_, _ = n.connection.Write(tracker.Command(n.serial, interval))
	return n.serial
}

// await reports whether the agent has obeyed a command, or has ended.
func (n *session) await(ctx context.Context, serial uint64) bool {
	for {
		n.mutex.Lock()
		isAnswered, next := n.books.Status().Serial >= serial, n.answered
		n.mutex.Unlock()
		if isAnswered {
			return true
		}
		select {
		case <-next:
		case <-n.done:
			return true
		case <-ctx.Done():
			return false
		}
	}
}

// catchUp waits until all that has happened so far has been entered.
func (n *session) catchUp(ctx context.Context, timeout time.Duration) bool {
	if stat, err := procfs.ReadStat(n.proc.PID); err == nil && stat.State == 'T' {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return n.await(ctx, n.send(func(*mode) {}))
}

// isOver waits for the last records if the agent has hung up.
func (n *session) isOver() bool {
	hungUp := true // a connection that is closed has no descriptor
	if raw, err := n.connection.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			waits := []unix.PollFd{{Fd: int32(fd)}}
			_, _ = unix.Poll(waits, 0)
			hungUp = waits[0].Revents&unix.POLLHUP != 0
		})
	}
	if hungUp {
		<-n.done
	}
	return hungUp
}
