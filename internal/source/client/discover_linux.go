package client

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/untrusted"
)

// slots are the descriptors at which a client may keep its unlinked socket
// file. A fixed few cost the same to check however many the process has open.
var slots = [...]string{"57", "1017", "16377", "65529"}

var (
	errNoClient = errors.New("the process is not a client")
	errBacklog  = errors.New("the process is not accepting connections; look for a deadlock in its client")
	errNoPeer   = errors.New("its own reports are not taken, since gVisor does not say who is behind a socket")
)

// discover returns a socket on which the kernel says that pid listens.
func discover(pid int) (int, error) {
	number := strconv.Itoa(pid)
	// The slot comes first, since it works across namespaces of every kind.
	directory := "/proc/" + number + "/fd/"
	if slot := findSlot(directory); slot != "" {
		if socket, err := connectTo(directory+slot, pid); !errors.Is(err, errNoClient) {
			return socket, err
		}
	}
	return connectTo("@memcensus/"+number, pid)
}

// findSlot goes by the name of the file, so that nothing connects to a socket
// that a process holds for another purpose.
func findSlot(directory string) string {
	descriptors, err := unix.Open(directory, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(descriptors)
	var link [256]byte
	for _, slot := range slots {
		n, err := unix.Readlinkat(descriptors, slot, link[:])
		if err == nil && bytes.HasSuffix(link[:n], []byte(".memcensus (deleted)")) {
			return slot
		}
	}
	return ""
}

func connectTo(address string, pid int) (int, error) {
	socket, err := newSocket()
	if err != nil {
		return -1, fmt.Errorf("cannot look for a client: %w; raise the limit on open files", err)
	}
	err = unix.Connect(socket, &unix.SockaddrUnix{Name: address})
	if err == nil {
		// Anyone can take a name, and a forked child inherits a slot.
		if peer, err := untrusted.PeerOfDescriptor(socket); err == nil && int(peer.Pid) == pid {
			return socket, nil
		}
	}
	unix.Close(socket)
	if err == nil && procfs.IsGVisor() {
		return -1, errNoPeer
	}
	if errors.Is(err, unix.EAGAIN) {
		return -1, errBacklog
	}
	return -1, errNoClient
}

func newSocket() (int, error) {
	return unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
}
