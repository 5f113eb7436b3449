package memcensus

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// slots are the descriptors at which a recorder looks for the hidden socket.
var slots = [...]int{57, 1017, 16377, 65529}

// open calls the recorders that launched the process, and then listens for any
// others. A recorder relies on that order to avoid connecting twice.
func (c *client) open() error {
	for name := range strings.SplitSeq(os.Getenv("MEMCENSUS_DIAL"), ":") {
		if name != "" {
			c.dial(name)
		}
	}
	// Either is enough for a recorder in the same namespaces.
	if named, hidden := c.listenByName(), c.listenHidden(); named != nil && hidden != nil {
		return fmt.Errorf("memcensus: recorders will not find this process: %w; %w", named, hidden)
	}
	return nil
}

// dial connects to a recorder that launched the process. Failure is silent, since the recorder may have gone long ago.
func (c *client) dial(name string) {
	fd, err := newSocket()
	if err != nil {
		return
	}
	if syscall.Connect(fd, &syscall.SockaddrUnix{Name: "@" + name}) != nil || !isTrusted(fd, false) {
		syscall.Close(fd)
		return
	}
	c.attach(wrap(fd), true)
}

func (c *client) listenByName() error {
	fd, err := newSocket()
	if err != nil {
		return err
	}
	name := "@memcensus/" + strconv.Itoa(os.Getpid())
	if err := syscall.Bind(fd, &syscall.SockaddrUnix{Name: name}); err != nil {
		syscall.Close(fd)
		return fmt.Errorf("bind %s: %w", name, err)
	}
	return c.listen(fd, false)
}

// listenHidden serves recorders in other network and pid namespaces, which reach
// the socket through /proc/PID/fd. It has no name on disk, so a crash leaves
// nothing behind.
func (c *client) listenHidden() (err error) {
	for _, directory := range []string{"/dev/shm", os.TempDir(), "/run"} {
		var fd int
		fd, err = newSocket()
		if err != nil {
			return err
		}
		var slot *os.File
		slot, err = bindHidden(fd, directory)
		if err == nil {
			c.listeners = append(c.listeners, slot)
			return c.listen(fd, true)
		}
		syscall.Close(fd)
	}
	return err
}

func bindHidden(fd int, directory string) (*os.File, error) {
	const oPath = 0x200000 // package syscall lacks O_PATH on some architectures
	path := fmt.Sprintf("%s/%d-%d.memcensus", directory, os.Getpid(), time.Now().UnixNano())
	// The file takes its mode from the socket.
	if err := errors.Join(syscall.Fchmod(fd, 0o600), syscall.Bind(fd, &syscall.SockaddrUnix{Name: path})); err != nil {
		return nil, fmt.Errorf("bind %s: %w", path, err)
	}
	file, err := syscall.Open(path, oPath|syscall.O_NOFOLLOW|syscall.O_CLOEXEC, 0)
	os.Remove(path)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	defer syscall.Close(file)
	for _, slot := range slots {
		// Unlike dup2, this cannot close a descriptor that the program is using.
		copied, _, errno := syscall.Syscall(syscall.SYS_FCNTL, uintptr(file), syscall.F_DUPFD_CLOEXEC, uintptr(slot))
		if errno != 0 {
			break
		}
		if int(copied) == slot {
			return os.NewFile(copied, path), nil
		}
		syscall.Close(int(copied))
	}
	return nil, errors.New("the descriptors that recorders look at are taken; call Start earlier")
}

func (c *client) listen(fd int, hidden bool) error {
	if err := syscall.Listen(fd, maxSessions); err != nil {
		syscall.Close(fd)
		return fmt.Errorf("listen: %w", err)
	}
	listener := wrap(fd)
	c.listeners = append(c.listeners, listener)
	go func() {
		for {
			fd, open := listener.accept()
			switch {
			case !open:
				return
			case isTrusted(fd, hidden):
				c.attach(wrap(fd), false)
			default:
				refuse(wrap(fd), "it belongs to user "+strconv.Itoa(os.Geteuid())+"; run memcensus as that user or as root")
			}
		}
	}()
	return nil
}

// isTrusted reports whether the kernel says that the peer is our user or root.
func isTrusted(fd int, hidden bool) bool {
	const nobody = 65534
	peer, err := syscall.GetsockoptUcred(fd, syscall.SOL_SOCKET, syscall.SO_PEERCRED)
	switch {
	case err != nil:
		return false
	case peer.Uid == nobody && inUserNamespace():
		// All outsiders look like this, the host's root too. The kernel has let
		// them through to the hidden socket only if they may inspect this process.
		return hidden
	default:
		return peer.Uid == 0 || int(peer.Uid) == os.Geteuid()
	}
}

func inUserNamespace() bool {
	users, _ := os.ReadFile("/proc/self/uid_map")
	return !strings.HasSuffix(string(users), " 4294967295\n")
}
