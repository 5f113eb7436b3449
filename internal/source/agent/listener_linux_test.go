package agent

import (
	"bufio"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/untrusted"
)

// start returns a listener that answers the token "secret" with "welcome".
func start(t *testing.T) *Listener {
	t.Helper()
	l, err := Listen(filepath.Join(t.TempDir(), "s"), untrusted.User{}, Handshake[struct{}]{
		Token: "secret\n",
		Read: func(input io.Reader) (struct{}, string, error) {
			line, err := bufio.NewReader(input).ReadSlice('\n')
			return struct{}{}, string(line), err
		},
		Accept: func(conn *Conn, _ struct{}) {
			if int(conn.Peer.Pid) == os.Getpid() {
				_, _ = io.WriteString(conn, "welcome")
			}
			_ = conn.Close()
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func call(t *testing.T, l *Listener) net.Conn {
	t.Helper()
	conn, err := net.Dial("unix", l.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(handshakeTimeout / 2))
	return conn
}

func expectAnswer(t *testing.T, conn net.Conn, hello, want string) {
	t.Helper()
	if hello != "" {
		_, _ = io.WriteString(conn, hello)
	}
	if got, err := io.ReadAll(conn); err != nil || string(got) != want {
		t.Fatalf("%q got %q, %v; want %q", hello, got, err, want)
	}
}

func TestOnlyTheTokenIsAccepted(t *testing.T) {
	l := start(t)
	expectAnswer(t, call(t, l), "secret\n", "welcome")
	expectAnswer(t, call(t, l), "guess\n", "")
}

func TestSilentCallersAreBoundedAndKeepNobodyOut(t *testing.T) {
	const surplus = 100
	l := start(t)
	var silent []net.Conn
	for range maxPending + surplus {
		silent = append(silent, call(t, l))
	}
	expectAnswer(t, call(t, l), "secret\n", "welcome")
	for _, dropped := range silent[:surplus+1] {
		expectAnswer(t, dropped, "", "")
	}
	expectAnswer(t, silent[surplus+1], "secret\n", "welcome")
	_ = l.Close()
	expectAnswer(t, silent[len(silent)-1], "", "")
}

func TestAFloodDisplacesOnlyItself(t *testing.T) {
	from := func(uid uint32, pid int32) *Conn { return &Conn{Peer: &unix.Ucred{Uid: uid, Pid: pid}} }
	for name, conns := range map[string][]*Conn{
		"another user's processes": {from(1, 10), from(2, 20), from(2, 21), from(2, 22)},
		"a process of the same":    {from(1, 10), from(1, 20), from(1, 20), from(1, 11)},
	} {
		if got := greediest(conns); got != 1 {
			t.Errorf("%s: caller %d is dropped, want 1", name, got)
		}
	}
}
