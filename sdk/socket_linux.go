package memcensus

import (
	"errors"
	"os"
	"syscall"
	"time"
)

// socket is a Unix socket in the runtime's poller. Package net would do the same,
// but it links the C library into programs that have no other use for it.
type socket struct {
	*os.File
	raw syscall.RawConn
}

func newSocket() (int, error) {
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_NONBLOCK|syscall.SOCK_CLOEXEC, 0)
	return fd, os.NewSyscallError("socket", err)
}

func wrap(fd int) socket {
	file := os.NewFile(uintptr(fd), "memcensus")
	raw, _ := file.SyscallConn() // fails only for a nil file
	return socket{file, raw}
}

// accept waits for a connection, or for the socket to be closed.
func (s socket) accept() (accepted int, open bool) {
	for {
		var err error
		closed := s.raw.Read(func(fd uintptr) bool {
			accepted, _, err = syscall.Accept4(int(fd), syscall.SOCK_NONBLOCK|syscall.SOCK_CLOEXEC)
			return !errors.Is(err, syscall.EAGAIN)
		})
		if closed != nil || err == nil {
			return accepted, closed == nil
		}
		time.Sleep(time.Second) // most likely the process is out of descriptors
	}
}

func (s socket) send(data []byte, wait bool) (sent int, err error) {
	closed := s.raw.Write(func(fd uintptr) bool {
		for sent < len(data) {
			// A recorder that dies must not raise SIGPIPE in the program.
			n, sendErr := syscall.SendmsgN(int(fd), data[sent:], nil, nil, syscall.MSG_NOSIGNAL)
			switch {
			case sendErr == nil:
				sent += n
			case errors.Is(sendErr, syscall.EAGAIN):
				return !wait
			default:
				// Half a line may have gone out, so nothing may follow it.
				err = errors.Join(sendErr, syscall.Shutdown(int(fd), syscall.SHUT_RDWR))
				return true
			}
		}
		return true
	})
	return sent, errors.Join(closed, err)
}
