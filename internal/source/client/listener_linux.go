package client

import (
	"crypto/rand"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/untrusted"
)

// dialVariable lists the recorders that a client connects to as it starts.
const dialVariable = "MEMCENSUS_DIAL"

const (
	// backlog is how many connections may wait to be accepted.
	backlog = 4096
	// acceptBackOff is the pause after accept has failed.
	acceptBackOff = 100 * time.Millisecond
)

// listener takes the connections of clients under `run`. They call us, so that
// the events of a program that ends before any dump still arrive.
type listener struct {
	name   string // in the abstract namespace
	socket *os.File
	raw    syscall.RawConn
	adopt  func(socket, pid int)
	// accepting is held from accept to adopt, so that whoever has called flush
	// finds every connection that was made before.
	accepting sync.Mutex
	done      chan struct{}
}

func listen(adopt func(socket, pid int)) (*listener, error) {
	fd, err := newSocket()
	if err != nil {
		return nil, err
	}
	l := &listener{name: "memcensus/run/" + rand.Text(), adopt: adopt, done: make(chan struct{})}
	if err := errors.Join(unix.Bind(fd, &unix.SockaddrUnix{Name: "@" + l.name}), unix.Listen(fd, backlog)); err != nil {
		unix.Close(fd)
		return nil, err
	}
	l.socket = os.NewFile(uintptr(fd), l.name)
	l.raw, err = l.socket.SyscallConn()
	if err != nil {
		l.socket.Close()
		return nil, err
	}
	go l.serve()
	return l, nil
}

func (l *listener) serve() {
	defer close(l.done)
	// Read returns nil only if accepting failed, as it does for want of descriptors.
	for l.raw.Read(func(fd uintptr) bool { return !l.acceptAll(int(fd)) }) == nil {
		time.Sleep(acceptBackOff)
	}
}

// flush adopts the connections that are waiting.
func (l *listener) flush() { _ = l.raw.Control(func(fd uintptr) { l.acceptAll(int(fd)) }) }

// acceptAll reports whether it emptied the queue.
func (l *listener) acceptAll(fd int) bool {
	l.accepting.Lock()
	defer l.accepting.Unlock()
	// The bound keeps a peer that never stops connecting from holding up a dump.
	for range 2 * backlog {
		socket, _, err := unix.Accept4(fd, unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC)
		if err != nil {
			return errors.Is(err, unix.EAGAIN)
		}
		if peer, err := untrusted.PeerOfDescriptor(socket); err == nil && isTrusted(peer) {
			l.adopt(socket, int(peer.Pid))
		} else {
			unix.Close(socket)
		}
	}
	return false
}

// isTrusted reports whether a peer is of our own user, or a process that we started, such as a
// server that has dropped its privileges.
func isTrusted(peer *unix.Ucred) bool {
	if procfs.IsGVisor() {
		return false // it names ourselves as every peer
	}
	if int(peer.Uid) == os.Geteuid() {
		return true
	}
	const maxGenerations = 1000 // reused pids can make the chain a loop
	pid := int(peer.Pid)
	for range maxGenerations {
		pid = procfs.StatOf(pid).PPID
		if pid == 0 || pid == os.Getpid() {
			break
		}
	}
	return pid == os.Getpid()
}

func (l *listener) close() {
	l.flush()
	l.socket.Close()
	<-l.done
}

// announce returns env with the listener added to those of any outer recorders.
func (l *listener) announce(env []string) []string {
	const prefix = dialVariable + "="
	names := l.name
	env = slices.DeleteFunc(slices.Clone(env), func(variable string) bool {
		outer, found := strings.CutPrefix(variable, prefix)
		if found && outer != "" {
			names = outer + ":" + l.name
		}
		return found
	})
	return append(env, prefix+names)
}
