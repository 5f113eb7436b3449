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

	"github.com/memcensus/memcensus/internal/source/agent/install"
	"github.com/memcensus/memcensus/internal/source/malloc/wire"
	"github.com/memcensus/memcensus/internal/untrusted"
)

// maxCallers bounds the connections that have not yet said hello.
const maxCallers = 256

// door is the socket at which programs hand in their arenas. Anyone may connect,
// since a target may change its user; only the token, which is in the target's
// environment, gets a hello accepted. Nothing is ever sent back.
//
// One epoll set holds the socket, its callers and a pidfd for each process.
type door struct {
	path, token string
	arenaBytes  int // the most; a process with tight limits makes a smaller one
	listener    int
	callers     []int // oldest first
	knocked     bool  // a connection or a hello may be waiting
	epoll       int
	// waiter is the epoll set as the runtime's poller sees it.
	waiter  *os.File
	message []byte
}

// arrival is a program that has said hello.
type arrival struct {
	wire.Hello
	pid  int // in our pid namespace
	user untrusted.User
	// memory is nil if the arena could not be used; refusal then says why.
	memory  []byte
	refusal string
}

func randomHex(length int) string {
	bytes := make([]byte, length/2)
	_, _ = rand.Read(bytes) // never fails
	return hex.EncodeToString(bytes)
}

func openDoor(directory string, arenaBytes int) (*door, error) {
	d := &door{
		path: install.SocketPath(directory), token: randomHex(wire.TokenBytes),
		arenaBytes: arenaBytes, listener: -1, message: make([]byte, wire.MaxHelloBytes),
	}
	if err := d.listen(); err != nil {
		_ = d.close()
		return nil, fmt.Errorf("listen for profiled processes at %s: %w", d.path, err)
	}
	return d, nil
}

func newSocket() (int, error) {
	return unix.Socket(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
}

func (d *door) listen() (err error) {
	d.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return err
	}
	err = unix.SetNonblock(d.epoll, true)
	d.waiter = os.NewFile(uintptr(d.epoll), "epoll")
	if err != nil {
		return err
	}
	d.listener, err = newSocket()
	if err != nil {
		return err
	}
	if err = unix.Bind(d.listener, &unix.SockaddrUnix{Name: d.path}); err != nil {
		return err
	}
	// While we are suspended, each waiting program pins its arena, and that descriptor counts against
	// those that its user may have in transit. The usual limit of 1,024 must leave the program some.
	const backlog = 512
	return errors.Join(unix.Listen(d.listener, backlog), os.Chmod(d.path, 0o666), d.watch(d.listener, 0))
}

// watch adds a descriptor to the set. pid is 0 for a socket.
func (d *door) watch(fd, pid int) error {
	return unix.EpollCtl(d.epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLET, Fd: int32(pid)})
}

// setAlarm makes wait return after a time, in place of any earlier alarm.
func (d *door) setAlarm(after time.Duration) {
	_ = d.waiter.SetReadDeadline(time.Now().Add(after)) // fails only once the door is closed
}

// wait returns when there may be news, at the alarm, or with false once the door is closed.
func (d *door) wait() bool {
	raw, err := d.waiter.SyscallConn()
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
func (d *door) news() (exited []int, arrivals []arrival) {
	var events [64]unix.EpollEvent
	for {
		n, _ := unix.EpollWait(d.epoll, events[:], 0)
		for _, event := range events[:max(n, 0)] {
			if event.Fd != 0 {
				exited = append(exited, int(event.Fd))
			} else {
				d.knocked = true
			}
		}
		if n < len(events) {
			break
		}
	}
	if d.knocked {
		arrivals = d.admit()
	}
	return exited, arrivals
}

func (d *door) admit() (arrivals []arrival) {
	hear := func(caller int) (silent bool) {
		a, err := d.receive(caller)
		if errors.Is(err, unix.EAGAIN) {
			return true
		}
		unix.Close(caller)
		if err == nil {
			arrivals = append(arrivals, a)
		}
		return false
	}
	d.callers = slices.DeleteFunc(d.callers, func(caller int) bool { return !hear(caller) })
	// The bound keeps a flood of connections from holding the collector here.
	for range 1 << 16 {
		caller, _, err := unix.Accept4(d.listener, unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK)
		if err != nil {
			d.knocked = !errors.Is(err, unix.EAGAIN)
			break
		}
		if !hear(caller) {
			continue
		}
		if len(d.callers) == maxCallers {
			unix.Close(d.callers[0])
			d.callers = d.callers[1:]
		}
		d.callers = append(d.callers, caller)
		_ = d.watch(caller, 0) // without it the caller is heard at the next knock
	}
	return arrivals
}

func (d *door) receive(caller int) (arrival, error) {
	control := make([]byte, unix.CmsgSpace(4))
	n, controlBytes, _, _, err := unix.Recvmsg(caller, d.message, control, unix.MSG_CMSG_CLOEXEC)
	if err != nil {
		return arrival{}, err
	}
	var files []int
	if messages, _ := unix.ParseSocketControlMessage(control[:controlBytes]); len(messages) > 0 {
		files, _ = unix.ParseUnixRights(&messages[0])
	}
	for _, file := range files {
		defer unix.Close(file)
	}
	hello, err := wire.ParseHello(d.message[:n])
	if err != nil {
		return arrival{}, err
	}
	peer, err := unix.GetsockoptUcred(caller, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil || peer.Pid == 0 || subtle.ConstantTimeCompare([]byte(hello.Token), []byte(d.token)) != 1 {
		return arrival{}, errors.New("not part of this recording")
	}
	a := arrival{Hello: hello, pid: int(peer.Pid), user: untrusted.UserOfPeer(peer)}
	if hello.Version != wire.Version {
		a.refusal = "its shim is of another version of memcensus; rebuild the one given to --heap-shim"
	} else if hello.Aside != 0 {
		a.refusal = explainAside(hello.Aside)
	} else if a.memory, err = d.mapArena(files); err != nil {
		a.refusal = fmt.Sprintf("the recorder could not map its buffer (%v); raise the recorder's limits, or lower --heap-buffer", err)
	}
	return a, nil
}

// mapArena accepts only memory that cannot shrink, since reading past its end would fault.
func (d *door) mapArena(files []int) ([]byte, error) {
	if len(files) != 1 {
		return nil, unix.EMFILE
	}
	var stat unix.Stat_t
	seals, err := unix.FcntlInt(uintptr(files[0]), unix.F_GET_SEALS, 0)
	if err != nil || seals&unix.F_SEAL_SHRINK == 0 || unix.Fstat(files[0], &stat) != nil ||
		stat.Size > int64(d.arenaBytes) || !wire.IsArenaSize(stat.Size) {
		return nil, errors.New("it is not a sealed buffer of the agreed size")
	}
	return unix.Mmap(files[0], 0, int(stat.Size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
}

func (d *door) close() error {
	for _, caller := range d.callers {
		unix.Close(caller)
	}
	if d.listener >= 0 {
		unix.Close(d.listener)
		os.Remove(d.path)
	}
	return d.waiter.Close()
}
