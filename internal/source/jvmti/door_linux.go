package jvmti

import (
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source/jvm/hotspot"
	"github.com/memcensus/memcensus/internal/source/jvmti/books"
)

// listen makes a socket that a JVM of any user can reach. The token says who may stay.
func listen(path string) (*net.UnixListener, error) {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
	if err != nil {
		return nil, fmt.Errorf("make a socket for the Java agent: %w", err)
	}
	if err := openToAll(path); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// openToAll follows no link, since the folder may be a target's.
func openToAll(path string) error {
	pin, err := os.OpenFile(path, unix.O_PATH|unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	defer pin.Close()
	if info, err := pin.Stat(); err != nil || info.Mode().Type() != os.ModeSocket {
		return errors.New("the socket for the Java agent was replaced")
	}
	return os.Chmod(fmt.Sprint("/proc/self/fd/", pin.Fd()), 0o666)
}

// admit lets agents in until the listener is closed.
func (s *Source) admit(listener *net.UnixListener, attached bool) {
	for {
		connection, err := listener.AcceptUnix()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(100 * time.Millisecond) // out of descriptors
		default:
			go s.greet(connection, attached)
		}
	}
}

func (s *Source) greet(connection *net.UnixConn, attached bool) {
	records := books.NewReader(connection)
	_ = connection.SetReadDeadline(time.Now().Add(answerPatience))
	token, tokenErr := records.Token()
	_ = connection.SetReadDeadline(time.Time{})
	// The agent waits for the first command, so the process is still there.
	proc, err := identify(hotspot.PeerPID(connection))
	if tokenErr != nil || err != nil || subtle.ConstantTimeCompare([]byte(token), []byte(s.token)) != 1 {
		_ = connection.Close()
		return
	}
	proc.Start = time.Since(s.host.Start())
	n := s.newSession(proc, connection, attached)
	if !s.add(n) {
		_ = connection.Close()
		return
	}
	n.read(records)
}

// identify describes a process that the recorder may not have seen yet.
func identify(pid int) (model.Proc, error) {
	stat, err := hotspot.ReadStat(pid)
	command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return model.Proc{
		Image: model.Image{PID: pid, StartStack: stat.StartStack, Forked: stat.Forked()},
		PPID:  stat.PPID, StartTicks: stat.StartTicks, Name: stat.Name,
		Args: strings.Split(strings.TrimSuffix(string(command), "\x00"), "\x00"),
	}, err
}
