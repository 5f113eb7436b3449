package agent

import (
	"context"
	"net"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
)

// Session is the recorder's end of the connection to the agent in one process. A profiler's own
// type embeds Link, and adds the protocol.
type Session interface {
	link() *Link
	// Retrack has the agent follow the link's Tracking. If that has to wait, the error completes
	// a sentence that begins with the process's name.
	Retrack(ctx context.Context) error
	// Final returns the heap that the process left, or false if there is nothing to say.
	Final() (source.HeapState, bool)
}

// Link is what all kinds of Session have in common.
type Link struct {
	// Proc is the process as /proc had it at the handshake. It has no ID.
	Proc model.ProcessInfo
	Conn net.Conn
	// CannotTrack marks an agent that takes no part in tracking. It is set before Sessions.Add.
	CannotTrack bool

	done     chan struct{}
	tracking atomic.Pointer[Tracking]
}

// NewLink returns the link for a connection that has passed its handshake.
func NewLink(proc model.ProcessInfo, conn net.Conn) *Link {
	return &Link{Proc: proc, Conn: conn, done: make(chan struct{})}
}

func (l *Link) link() *Link { return l }

// Tracking returns what the user wants of this agent, once it has been added to Sessions.
func (l *Link) Tracking() Tracking { return *l.tracking.Load() }

// Finish closes the connection. The session's reader calls it once, after its last message.
func (l *Link) Finish() {
	_ = l.Conn.Close()
	close(l.done)
}

// Done is closed by Finish.
func (l *Link) Done() <-chan struct{} { return l.done }

// IsDone reports whether Finish has been called.
func (l *Link) IsDone() bool {
	select {
	case <-l.done:
		return true
	default:
		return false
	}
}

// hasHungUp reports whether the agent can send no more. Its last messages may be unread.
func (l *Link) hasHungUp() bool {
	hungUp := true // a connection that is closed has no descriptor
	if raw, err := l.Conn.(syscall.Conn).SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			waits := []unix.PollFd{{Fd: int32(fd)}}
			_, _ = unix.Poll(waits, 0)
			hungUp = waits[0].Revents&unix.POLLHUP != 0
		})
	}
	return hungUp
}
