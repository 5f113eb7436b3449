package agent

import (
	"cmp"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/untrusted"
)

const (
	// maxPending bounds the connections that have not yet shown the token.
	maxPending       = 256
	handshakeTimeout = 30 * time.Second
	// acceptRetry is the pause after accept has failed, as it does without descriptors.
	acceptRetry = 50 * time.Millisecond
)

// Conn is a connection, and the process that the kernel says is at its other end.
type Conn struct {
	*net.UnixConn
	Peer *unix.Ucred
}

// Identify returns the process at the other end, with times that count from start. If that has
// ended already, it returns an error and little more than the pid.
func (c *Conn) Identify(start time.Time) (model.ProcessInfo, error) {
	proc, err := procfs.Identify(int(c.Peer.Pid))
	proc.Start = time.Since(start)
	return proc, err
}

// Handshake says how the agents of one kind introduce themselves.
type Handshake[Hello any] struct {
	Token string
	// Read reads an agent's first message, and returns the token in it. It must bound
	// what it reads. If it reads ahead, its reader belongs in the Hello.
	Read func(io.Reader) (hello Hello, token string, err error)
	// PID, unless nil, returns the pid that the agent has given, or 0. It counts only where the kernel names none.
	PID func(Hello) int
	// Accept takes over a connection that has shown the token. It may block.
	Accept func(*Conn, Hello)
}

func (h Handshake[Hello]) claimedPID(hello Hello) int {
	if h.PID == nil {
		return 0
	}
	return h.PID(hello)
}

func (c *Conn) identifyBy(pid int) error {
	if pid <= 0 {
		return errors.New("nothing says which process it is")
	}
	c.Peer = untrusted.ClaimedPeer(pid)
	return nil
}

// Listener is a socket that any user can reach, since a target may change its user.
// It never stops accepting: when too many connections are pending, one of them is dropped.
type Listener struct {
	socket *net.UnixListener

	mutex   sync.Mutex
	closed  bool
	pending []*Conn // the oldest first
}

// Listen makes a socket at path, as owner.
func Listen[Hello any](path string, owner untrusted.User, handshake Handshake[Hello]) (*Listener, error) {
	socket, err := owner.Listen(path)
	if err != nil {
		return nil, err
	}
	l := &Listener{socket: socket}
	go l.serve(func(conn *Conn) {
		_ = conn.SetReadDeadline(time.Now().Add(handshakeTimeout))
		hello, token, err := handshake.Read(conn)
		wasPending := l.removePending(conn)
		if procfs.IsGVisor() && err == nil {
			err = conn.identifyBy(handshake.claimedPID(hello))
		}
		if !wasPending || err != nil || subtle.ConstantTimeCompare([]byte(token), []byte(handshake.Token)) != 1 {
			_ = conn.Close()
			return
		}
		_ = conn.SetReadDeadline(time.Time{})
		handshake.Accept(conn, hello)
	})
	return l, nil
}

// ListenBeside makes a socket in a process's own view of the files, which may be a container's, and
// as that process's user. It returns the socket's path there, and a function that removes it.
func ListenBeside[Hello any](pid int, handshake Handshake[Hello]) (socket string, stop func(), err error) {
	user, userErr := untrusted.UserOf(pid)
	root, err := untrusted.Find("", procfs.Path(pid, "root"))
	if err == nil {
		defer root.Close()
	}
	if err := cmp.Or(userErr, err); err != nil {
		return "", nil, fmt.Errorf("its files cannot be reached (%w); %s", err,
			procfs.Remedy(procfs.SysPtrace, "run as its user, or with sudo"))
	}
	name := "/memcensus-" + RandomName() + socketSuffix
	for _, place := range []string{"/tmp", "/dev/shm"} {
		var dir *untrusted.Pin
		dir, err = root.Below(place)
		if err != nil {
			continue
		}
		var listener *Listener
		listener, err = Listen(dir.Path()+name, user, handshake)
		if err == nil {
			return place + name, sync.OnceFunc(func() { _ = listener.Close(); dir.Close() }), nil
		}
		dir.Close()
	}
	return "", nil, fmt.Errorf("neither its /tmp nor its /dev/shm takes a socket (%w)", err)
}

// Addr returns the socket's path.
func (l *Listener) Addr() net.Addr { return l.socket.Addr() }

// Close removes the socket and drops the pending connections. Those that were accepted stay.
func (l *Listener) Close() error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, conn := range l.pending {
		_ = conn.Close()
	}
	l.closed, l.pending = true, nil
	return l.socket.Close()
}

func (l *Listener) serve(handle func(*Conn)) {
	for {
		socket, err := l.socket.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(acceptRetry)
			continue
		}
		peer, err := untrusted.PeerOf(socket)
		conn := &Conn{socket, peer}
		// A peer with no pid is outside our pid namespace, and so no target.
		if err != nil || peer.Pid == 0 || !l.addPending(conn) {
			_ = socket.Close()
			continue
		}
		go handle(conn)
	}
}

// addPending registers a new connection, unless the listener is closed.
func (l *Listener) addPending(conn *Conn) bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.closed {
		return false
	}
	l.pending = append(l.pending, conn)
	if len(l.pending) > maxPending {
		i := greediest(l.pending)
		_ = l.pending[i].Close()
		l.pending = slices.Delete(l.pending, i, i+1)
	}
	return true
}

// removePending ends a connection's handshake, and reports whether it had not been dropped.
func (l *Listener) removePending(conn *Conn) bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	i := slices.Index(l.pending, conn)
	if i >= 0 {
		l.pending = slices.Delete(l.pending, i, i+1)
	}
	return i >= 0
}

// greediest picks the user with the most connections, that user's process with the most,
// and that process's oldest. So a flood displaces only itself.
func greediest(conns []*Conn) (index int) {
	byUser, byProcess := map[uint32]int{}, map[int32]int{}
	for _, conn := range conns {
		byUser[conn.Peer.Uid]++
		byProcess[conn.Peer.Pid]++
	}
	counts := func(conn *Conn) []int { return []int{byUser[conn.Peer.Uid], byProcess[conn.Peer.Pid]} }
	for i, conn := range conns {
		if slices.Compare(counts(conn), counts(conns[index])) > 0 {
			index = i
		}
	}
	return index
}
