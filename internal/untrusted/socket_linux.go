package untrusted

import (
	"errors"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// Listen makes a socket of the user's that anyone may connect to, since a target may
// change its user. Whoever listens must check who calls.
func (u User) Listen(path string) (listener *net.UnixListener, err error) {
	err = u.Do(func() (err error) {
		listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
		if err != nil {
			return err
		}
		if err := openToAll(path); err != nil {
			return errors.Join(err, listener.Close())
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return listener, nil
}

func openToAll(path string) error {
	pin, err := Name(path)
	if err != nil {
		return err
	}
	defer pin.Close()
	if !pin.Is(unix.S_IFSOCK) || pin.Status.Nlink != 1 {
		return errors.New("another file took the socket's place")
	}
	return os.Chmod(pin.Path(), 0o666)
}

// PeerOf asks the kernel who is at the other end of a socket. The pid is that of our
// namespace, and 0 if there is none.
func PeerOf(connection *net.UnixConn) (peer *unix.Ucred, err error) {
	raw, err := connection.SyscallConn()
	if err != nil {
		return nil, err
	}
	controlErr := raw.Control(func(fd uintptr) { peer, err = PeerOfDescriptor(int(fd)) })
	return peer, errors.Join(controlErr, err)
}

// PeerOfDescriptor is PeerOf for a socket that the net package does not manage.
func PeerOfDescriptor(fd int) (*unix.Ucred, error) {
	return unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
}

// ClaimedPeer stands in for PeerOf under gVisor, which names the caller as every peer. It is for one that has
// shown a secret, and said its pid. If that has ended, the peer is a user with no rights.
func ClaimedPeer(pid int) *unix.Ucred {
	const nobody = 65534
	user, err := UserOf(pid)
	if err != nil {
		user = User{UID: nobody, GID: nobody}
	}
	return &unix.Ucred{Pid: int32(pid), Uid: uint32(user.UID), Gid: uint32(user.GID)}
}
