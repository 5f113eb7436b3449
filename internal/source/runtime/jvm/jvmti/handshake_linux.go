package jvmti

import (
	"fmt"
	"io"
	"time"

	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source/agent"
	"github.com/memcensus/memcensus/internal/source/runtime/jvm/jvmti/tracker"
	"github.com/memcensus/memcensus/internal/untrusted"
)

// listen admits agents at path. attached says that their JVMs were already running.
func (s *Source) listen(path string, owner untrusted.User, attached bool) (*agent.Listener, error) {
	listener, err := agent.Listen(path, owner, agent.Handshake[tracker.Reader]{
		Token:  s.token,
		Read:   readHello,
		Accept: func(conn *agent.Conn, records tracker.Reader) { s.follow(conn, records, attached) },
	})
	if err != nil {
		return nil, fmt.Errorf("make a socket for the Java agent: %w", err)
	}
	return listener, nil
}

func readHello(input io.Reader) (tracker.Reader, string, error) {
	records := tracker.NewReader(input)
	token, err := records.Token()
	return records, token, err
}

// follow reads an agent's records until it is gone.
func (s *Source) follow(conn *agent.Conn, records tracker.Reader, attached bool) {
	// The agent waits for the first command, so the process is still there.
	proc, err := procfs.Identify(int(conn.Peer.Pid))
	if err != nil {
		_ = conn.Close()
		return
	}
	proc.Start = time.Since(s.host.Start())
	n := s.newSession(proc, untrusted.UserOfPeer(conn.Peer), conn.UnixConn, attached)
	if !s.add(n) {
		_ = conn.Close()
		return
	}
	n.read(records)
}
