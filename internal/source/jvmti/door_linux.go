package jvmti

import (
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/memcensus/memcensus/internal/format/procfs"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source/jvmti/books"
	"github.com/memcensus/memcensus/internal/untrusted"
)

// listen makes a socket that a JVM of any user can reach. The token says who may stay.
func listen(path string, owner untrusted.User) (*net.UnixListener, error) {
	listener, err := owner.Listen(path)
	if err != nil {
		return nil, fmt.Errorf("make a socket for the Java agent: %w", err)
	}
	return listener, nil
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
	peer, err := untrusted.PeerOf(connection)
	var proc model.Proc
	if err == nil {
		// The agent waits for the first command, so the process is still there.
		proc, err = procfs.Identify(int(peer.Pid))
	}
	if tokenErr != nil || err != nil || subtle.ConstantTimeCompare([]byte(token), []byte(s.token)) != 1 {
		_ = connection.Close()
		return
	}
	proc.Start = time.Since(s.host.Start())
	n := s.newSession(proc, untrusted.UserOfPeer(peer), connection, attached)
	if !s.add(n) {
		_ = connection.Close()
		return
	}
	n.read(records)
}
