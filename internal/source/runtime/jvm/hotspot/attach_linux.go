package hotspot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/target"
	"github.com/memcensus/memcensus/internal/target/headroom"
	"github.com/memcensus/memcensus/internal/target/helper"
	"github.com/memcensus/memcensus/internal/target/inject"
	"github.com/memcensus/memcensus/internal/untrusted"
)

const (
	// listenerTimeout covers a JVM that is starting, or is in a long collection.
	listenerTimeout = 20 * time.Second
	// otherToolTimeout is the wait for another tool that is starting the listener.
	otherToolTimeout = time.Second
	retryInterval    = 5 * time.Millisecond

	// listenerDescriptors are its socket, a connection, and the file of a dump or of an agent.
	listenerDescriptors = 4

	maxReplyBytes = 1 << 20
	// MaxArgumentBytes is the listener's limit.
	MaxArgumentBytes = 1024
)

var errNoListener = errors.New("it has no attach listener")

// The system calls that may be new to a JVM: to start the listener and answer, and to dump its heap or run our agent.
var (
	listenerSyscalls = strings.Fields(`clone clone3 prctl socket bind listen chmod chown rename unlink accept
		getsockopt shutdown`)
	commandSyscalls = strings.Fields(`clone clone3 socket accept getsockopt shutdown connect poll sendmsg openat
		unlink`)
)

// starting holds the pids whose listener we are starting. A second signal would
// make the JVM print a thread dump.
var starting sync.Map

// Run sends a command to the attach listener, which it starts if need be, and returns
// the output. Many commands report their failure only there.
func (c *Client) Run(ctx context.Context, command string, arguments ...string) (string, error) {
	// Reading filters stops each thread for a moment, so it is skipped for a jcmd, which may be periodic.
	if command != "jcmd" {
		if err := inject.CheckSeccomp(ctx, c.proc, commandSyscalls); err != nil {
			return "", err
		}
	}
	connection, err := c.connect(ctx)
	if err != nil {
		return "", err
	}
	defer connection.Close()
	defer context.AfterFunc(ctx, func() { _ = connection.Close() })()

	request := [5]string{"1", command}
	copy(request[2:], arguments)
	var reply []byte
	_, err = io.WriteString(connection, strings.Join(request[:], "\x00")+"\x00")
	if err == nil {
		reply, err = io.ReadAll(io.LimitReader(connection, maxReplyBytes))
	}
	code, output, _ := strings.Cut(string(reply), "\n")
	switch {
	case ctx.Err() != nil:
		return "", ctx.Err()
	case err != nil || code == "":
		return "", errors.New("the JVM hung up without an answer: it has ended, or does not accept this user")
	case code != "0":
		return "", Refusal(output)
	}
	return output, nil
}

// Refusal quotes what a JVM said in place of a success.
func Refusal(output string) error {
	return fmt.Errorf("the JVM answered: %.400s", strings.Join(strings.Fields(output), " "))
}

func (c *Client) socketName() string { return ".java_pid" + strconv.Itoa(c.innerPID) }

func (c *Client) connect(ctx context.Context) (*net.UnixConn, error) {
	if _, err := c.status(); err != nil {
		return nil, err
	}
	waiting, cancel := context.WithTimeout(ctx, listenerTimeout)
	defer cancel()
	for {
		connection, err := c.dial()
		if errors.Is(err, errNoListener) {
			connection, err = c.startListener(waiting)
		}
		if !errors.Is(err, ErrStarting) || !pause(waiting) {
			return connection, err
		}
	}
}

func pause(ctx context.Context) bool {
	select {
	case <-time.After(retryInterval):
		return true
	case <-ctx.Done():
		return false
	}
}

// startListener asks the JVM for its attach listener, with a trigger file and SIGQUIT.
func (c *Client) startListener(ctx context.Context) (*net.UnixConn, error) {
	if _, isTaken := starting.LoadOrStore(c.proc.PID, true); isTaken {
		return nil, ErrStarting
	}
	defer starting.Delete(c.proc.PID)
	if err := c.checkSignalIsSafe(); err != nil {
		return nil, err
	}
	if err := inject.CheckSeccomp(ctx, c.proc, listenerSyscalls); err != nil {
		return nil, err
	}
	trigger, _ := c.InTmp(".attach_pid" + strconv.Itoa(c.innerPID))
	wait := time.Duration(0)
	if _, err := os.Lstat(trigger); err == nil {
		wait = otherToolTimeout
	}
	forOtherTool, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	if connection, err := c.awaitListener(forOtherTool); !errors.Is(err, errNoListener) {
		return connection, err
	}

	if err := headroom.CheckThread(c.proc.PID, listenerDescriptors); err != nil {
		return nil, err
	}
	// Left behind, it would make a later JVM with this pid take `kill -QUIT` for an attach.
	defer helper.RemoveAfterDeath(trigger)()
	if err := c.Create(trigger, nil); err != nil {
		return nil, fmt.Errorf("attaching needs a file in its /tmp: %w", err)
	}
	err := c.checkSignalIsSafe()
	if err == nil {
		err = c.handle.Signal(unix.SIGQUIT)
	}
	var connection *net.UnixConn
	if err == nil {
		connection, err = c.awaitListener(ctx)
	}
	if errors.Is(err, errNoListener) {
		// The file stays: without it, a signal that is still pending would print a thread dump.
		return nil, errors.New("it did not start its attach listener in time; " +
			"it may be frozen, or in a long collection")
	}
	c.Remove(trigger)
	return connection, err
}

func (c *Client) awaitListener(ctx context.Context) (*net.UnixConn, error) {
	for {
		if err := c.handle.Signal(unix.Signal(0)); errors.Is(err, os.ErrProcessDone) {
			return nil, target.ErrExited
		}
		if connection, err := c.dial(); !errors.Is(err, errNoListener) || !pause(ctx) {
			return connection, err
		}
	}
}

// dial connects to the attach listener. It accepts only the JVM at the other end, since
// anyone can put a socket in /tmp.
func (c *Client) dial() (*net.UnixConn, error) {
	socket, _ := c.InTmp(c.socketName())
	pin, err := untrusted.Name(socket)
	if err != nil {
		return nil, errNoListener
	}
	defer pin.Close()
	var connection *net.UnixConn
	c.asItsUser(func() {
		connection, err = net.DialUnix("unix", nil, &net.UnixAddr{Name: pin.Path(), Net: "unix"})
	})
	switch {
	case errors.Is(err, unix.EAGAIN):
		return nil, errors.New("its attach listener is busy with other requests; try again")
	case err != nil:
		return nil, errNoListener // a dead JVM left it, and this one will replace it
	}
	if peer, err := untrusted.PeerOf(connection); err != nil || int(peer.Pid) != c.proc.PID {
		_ = connection.Close()
		return nil, fmt.Errorf("its socket /tmp/%s belongs to another process; remove that file", c.socketName())
	}
	return connection, nil
}

// asItsUser lends one thread the JVM's identity. A JVM in a user namespace of its
// own does not know our root.
func (c *Client) asItsUser(do func()) {
	if os.Geteuid() == 0 && c.UID != 0 {
		const keep = ^uintptr(0)
		group := os.Getegid()
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		_, _, _ = unix.RawSyscall(unix.SYS_SETRESGID, keep, uintptr(c.GID), keep)
		_, _, _ = unix.RawSyscall(unix.SYS_SETRESUID, keep, uintptr(c.UID), keep)
		defer func() {
			_, _, _ = unix.RawSyscall(unix.SYS_SETRESUID, keep, 0, keep)
			_, _, _ = unix.RawSyscall(unix.SYS_SETRESGID, keep, uintptr(group), keep)
		}()
	}
	do()
}
