package client

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/procfs"
)

// connection is an open socket to one client, with a goroutine that reads it.
type connection struct {
	decoder
	pid    int
	socket *os.File
	ended  chan struct{}
	cause  error // why it ended; set before ended is closed
}

// Why a request got no whole answer, if the client broke no rule.
var (
	errHungUp     = errors.New("the process ended, or closed its connection, before it had answered")
	errStopped    = errors.New("the process is stopped and cannot answer; continue it with `kill -CONT`")
	errTimeout    = errors.New("the process did not answer in time; raise --timeout if it is only slow")
	errNotReading = errors.New("the process has stopped reading requests; look for a deadlock in its client")
)

// stopCheckInterval is how soon a silent client is checked for being stopped,
// which saves waiting out the deadline in every dump.
const stopCheckInterval = 100 * time.Millisecond

func (c *connection) read() {
	c.cause = c.run(c.socket)
	close(c.ended)
	c.socket.Close()
}

func (c *connection) hasEnded() bool {
	select {
	case <-c.ended:
		return true
	default:
		return false
	}
}

// isFault reports whether the client has broken the protocol or refused, as against just gone.
func isFault(err error) bool { return errors.As(err, new(violation)) || errors.As(err, new(refusal)) }

// ask sends a request and returns what has come of the answer, with an error
// unless that is all of it.
func (c *connection) ask(ctx context.Context, verb, options string) (*answer, error) {
	a := c.await()
	defer c.stopAwaiting()
	if !c.send(fmt.Appendf(nil, "%s %d %s\n", verb, a.generation, options)) {
		c.drain()
		return a, errNotReading
	}
	stopCheck := time.NewTicker(stopCheckInterval)
	defer stopCheck.Stop()
	var err error
	for err == nil {
		select {
		case <-a.done:
			return a, nil
		case <-c.ended:
			err = errHungUp
			if isFault(c.cause) {
				err = c.cause
			}
		case <-ctx.Done():
			err = errTimeout
		case <-stopCheck.C:
			if procfs.StatOf(c.pid).State == 'T' {
				err = errStopped
			}
		}
	}
	select {
	case <-a.done: // it finished in the same instant
		return a, nil
	default:
		return a, err
	}
}

// send never waits. It returns false if earlier requests fill the socket. Any
// other failure also ends the reader, which knows the cause better.
func (c *connection) send(request []byte) bool {
	fits := true
	c.control(func(fd int) {
		n, err := unix.SendmsgN(fd, request, nil, nil, unix.MSG_NOSIGNAL|unix.MSG_DONTWAIT)
		fits = !errors.Is(err, unix.EAGAIN) && (err != nil || n == len(request))
	})
	return fits
}

// drain makes the reader end once it has read what the client has sent so far.
func (c *connection) drain() {
	c.control(func(fd int) { _ = unix.Shutdown(fd, unix.SHUT_RDWR) })
}

// control runs f unless the reader has closed the socket.
func (c *connection) control(f func(fd int)) {
	if raw, err := c.socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { f(int(fd)) })
	}
}
