package malloc

import (
	"crypto/rand"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source/malloc/wire"
	"github.com/memcensus/memcensus/internal/untrusted"
)

const (
	// maxPending bounds the connections that have not yet said hello.
	maxPending = 256
	// maxAcceptsAtOnce keeps a flood of connections from holding up a drain.
	maxAcceptsAtOnce = 1 << 16
)

// listener is the socket at which programs hand in their arenas. Anyone may connect, since a
// target may change its user; only the token, which is in the target's environment, gets a hello
// accepted. Nothing is ever sent back.
//
// Unlike agent.Listener it has no goroutines. One epoll set holds the socket, its connections and a
// pidfd for each process, so that a drain sees starts, exits and events in their true order.
type listener struct {
	path, token string
	arenaBytes  int // the most; a process with tight limits makes a smaller one
	socket      int
	pending     []int // connections that have not yet said hello, oldest first
	mayBeReady  bool  // a connection or a hello may be waiting
	epoll       int
	// waiter is the epoll set as the runtime's poller sees it.
	waiter  *os.File
	message []byte
}

// handshake is what a program has handed in as it starts.
type handshake struct {
	wire.Hello
	pid  int // in our pid namespace
	user untrusted.User
	// memory is nil if the arena could not be used; refusal then says why.
	memory  []byte
	refusal error
}

func listen(path string, arenaBytes int) (*listener, error) {
	token := make([]byte, wire.TokenBytes/2)
	_, _ = rand.Read(token) // never fails
	l := &listener{
		path: path, token: hex.EncodeToString(token),
		arenaBytes: arenaBytes, socket: -1, message: make([]byte, wire.MaxHelloBytes),
	}
	if err := l.open(); err != nil {
		_ = l.close()
		return nil, fmt.Errorf("listen for profiled processes at %s: %w", l.path, err)
	}
	return l, nil
}

func (l *listener) open() (err error) {
	l.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return err
	}
	err = unix.SetNonblock(l.epoll, true)
	l.waiter = os.NewFile(uintptr(l.epoll), "epoll")
	if err != nil {
		return err
	}
	l.socket, err = unix.Socket(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return err
	}
	if err := unix.Bind(l.socket, &unix.SockaddrUnix{Name: l.path}); err != nil {
		return err
	}
	// While we are suspended, each waiting program pins its arena, and that descriptor counts against
	// those that its user may have in transit. The usual limit of 1,024 must leave the program some.
	const backlog = 512
	return errors.Join(unix.Listen(l.socket, backlog), os.Chmod(l.path, 0o666), l.watch(l.socket, 0))
}

// watch adds a descriptor to the set. pid is 0 for a socket.
func (l *listener) watch(fd, pid int) error {
	event := unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLET, Fd: int32(pid)}
	return unix.EpollCtl(l.epoll, unix.EPOLL_CTL_ADD, fd, &event)
}

// setAlarm makes wait return after a time, in place of any earlier alarm.
func (l *listener) setAlarm(after time.Duration) {
	_ = l.waiter.SetReadDeadline(time.Now().Add(after)) // fails only once the listener is closed
}

// wait returns when there may be news, at the alarm, or with false once the listener is closed.
func (l *listener) wait() bool {
	raw, err := l.waiter.SyscallConn()
	if err != nil {
		return false
	}
	err = raw.Read(func(epoll uintptr) bool {
		ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(epoll), Events: unix.POLLIN}}, 0)
		return ready > 0
	})
	return err == nil || errors.Is(err, os.ErrDeadlineExceeded)
}

// news returns the pids of the processes that have exited, and the programs
// that have started, since the last call.
func (l *listener) news() (exited []int, handshakes []handshake) {
	var events [64]unix.EpollEvent
	for {
		n, _ := unix.EpollWait(l.epoll, events[:], 0)
		for _, event := range events[:max(n, 0)] {
			if event.Fd != 0 {
				exited = append(exited, int(event.Fd))
			} else {
				l.mayBeReady = true
			}
		}
		if n < len(events) {
			break
		}
	}
	if l.mayBeReady {
		handshakes = l.accept()
	}
	return exited, handshakes
}

// accept takes the new connections, and returns the handshakes that are complete.
func (l *listener) accept() (handshakes []handshake) {
	// finish reads a connection's hello and closes it, unless that has not come yet.
	finish := func(conn int) (isClosed bool) {
		h, err := l.receive(conn)
		if errors.Is(err, unix.EAGAIN) {
			return false
		}
		unix.Close(conn)
		if err == nil {
			handshakes = append(handshakes, h)
		}
		return true
	}
	l.pending = slices.DeleteFunc(l.pending, finish)
	for range maxAcceptsAtOnce {
		conn, _, err := unix.Accept4(l.socket, unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK)
		if err != nil {
			l.mayBeReady = !errors.Is(err, unix.EAGAIN)
			break
		}
		if finish(conn) {
			continue
		}
		if len(l.pending) == maxPending {
			unix.Close(l.pending[0])
			l.pending = l.pending[1:]
		}
		l.pending = append(l.pending, conn)
		_ = l.watch(conn, 0) // failing that, it is read when another connection comes
	}
	return handshakes
}

// receive reads a connection's hello. It fails with EAGAIN if that has not come yet.
func (l *listener) receive(conn int) (handshake, error) {
	control := make([]byte, unix.CmsgSpace(4))
	n, controlBytes, _, _, err := unix.Recvmsg(conn, l.message, control, unix.MSG_CMSG_CLOEXEC)
	if err != nil {
		return handshake{}, err
	}
	var files []int
	if messages, _ := unix.ParseSocketControlMessage(control[:controlBytes]); len(messages) > 0 {
		files, _ = unix.ParseUnixRights(&messages[0])
	}
	for _, file := range files {
		defer unix.Close(file)
	}
	hello, err := wire.ParseHello(l.message[:n])
	if err != nil {
		return handshake{}, err
	}
	peer, err := untrusted.PeerOfDescriptor(conn)
	if err != nil || peer.Pid == 0 || subtle.ConstantTimeCompare([]byte(hello.Token), []byte(l.token)) != 1 {
		return handshake{}, errors.New("not part of this recording")
	}
	h := handshake{Hello: hello, pid: int(peer.Pid), user: untrusted.UserOfPeer(peer)}
	if procfs.IsGVisor() {
		h.identifyByHello()
	}
	switch {
	case hello.Version != wire.Version:
		h.refusal = errors.New("its shim is of another version of memcensus; rebuild the one given to --heap-shim")
	case hello.Aside != 0:
		h.refusal = errors.New(explainAside(hello.Aside))
	default:
		h.memory, h.refusal = l.mapArena(files)
	}
	return h, nil
}

// identifyByHello is for gVisor, which names ourselves as every peer. The StartStack that it is given
// there lies a little above the true one, past the pointers to the arguments.
func (h *handshake) identifyByHello() {
	const mostPointerBytes = 8 << 20
	h.pid, h.user = h.PID, untrusted.UserOfPeer(untrusted.ClaimedPeer(h.PID))
	if stack := procfs.StatOf(h.pid).StartStack; stack == 0 || stack-h.StartStack < mostPointerBytes {
		h.StartStack = stack
	}
}

// mapArena maps the one descriptor of a handshake. It accepts only memory that cannot shrink,
// since reading past its end would fault.
func (l *listener) mapArena(files []int) (memory []byte, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("the recorder could not map its buffer (%w); "+
				"raise the recorder's limits, or lower --heap-buffer", err)
		}
	}()
	if len(files) != 1 {
		return nil, unix.EMFILE
	}
	var stat unix.Stat_t
	seals, err := unix.FcntlInt(uintptr(files[0]), unix.F_GET_SEALS, 0)
	if err != nil || seals&unix.F_SEAL_SHRINK == 0 || unix.Fstat(files[0], &stat) != nil ||
		stat.Size > int64(l.arenaBytes) || !wire.IsArenaSize(stat.Size) {
		return nil, errors.New("it is not a sealed buffer of the agreed size")
	}
	return unix.Mmap(files[0], 0, int(stat.Size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
}

func (l *listener) close() error {
	for _, conn := range l.pending {
		unix.Close(conn)
	}
	if l.socket >= 0 {
		unix.Close(l.socket)
		os.Remove(l.path)
	}
	return l.waiter.Close()
}
