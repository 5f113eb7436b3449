package node

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"sync"
	"time"

	"github.com/memcensus/memcensus/internal/procfs"
	agents "github.com/memcensus/memcensus/internal/source/agent"
	"github.com/memcensus/memcensus/internal/untrusted"
)

const maxHelloBytes = 1 << 10

// hello is the first message from a process, and the reader of what follows it.
type hello struct {
	message
	rest io.Reader
}

type handshake = agents.Handshake[hello]

func readHello(conn io.Reader) (hello, string, error) {
	input := bufio.NewReaderSize(conn, maxHelloBytes)
	line, _ := input.ReadSlice('\n')
	first := hello{rest: input}
	if json.Unmarshal(line, &first.message) != nil || first.Kind != kindHello {
		return first, "", errors.New("it did not say hello")
	}
	return first, first.Token, nil
}

// listen admits the agents that were loaded at launch.
func (p *Profiler) listen(path string) (*agents.Listener, error) {
	return agents.Listen(path, untrusted.User{}, handshake{Token: p.token, Read: readHello, Accept: p.admit})
}

// admit follows an agent from its hello on.
func (p *Profiler) admit(conn *agents.Conn, first hello) {
	wanted := p.defaults()
	proc, _ := procfs.Identify(int(conn.Peer.Pid)) // it may have ended already
	proc.Name, proc.Start = cmp.Or(proc.Name, sourceName), time.Since(p.host.Start())
	if first.Obstacle != "" {
		p.noteObstacle(proc, first.Obstacle)
		_ = conn.Close()
		return
	}
	a := newAgent(p.host, proc, conn)
	a.samplerTaken, a.tracking = first.SamplerTaken, wanted
	if !p.add(a) {
		_ = conn.Close()
		return
	}
	go a.read(newLineScanner(first.rest), func() { p.noteExit(a) })
	// The environment has the settings with which the recording began.
	if first.Interval != wanted.forV8() {
		_ = a.retrack(wanted)
	}
}

func newLineScanner(input io.Reader) *bufio.Scanner {
	lines := bufio.NewScanner(input)
	lines.Buffer(nil, maxLineBytes)
	// A process that is killed may leave half a line, which is no damage.
	lines.Split(func(data []byte, _ bool) (int, []byte, error) { return bufio.ScanLines(data, false) })
	return lines
}

// listenBeside opens a socket in a process's own view of the files, which may be
// a container's. socket is its name there.
func listenBeside(pid int, h handshake) (socket string, stop func(), err error) {
	user, userErr := untrusted.UserOf(pid)
	root, err := untrusted.Find("", procfs.Path(pid, "root"))
	if err == nil {
		defer root.Close()
	}
	if err = cmp.Or(userErr, err); err != nil {
		return "", nil, fmt.Errorf("its files cannot be reached (%w); run as its user, or with sudo", err)
	}
	name := "memcensus-" + rand.Text()[:16] + ".socket"
	for _, place := range []string{"/tmp", "/dev/shm"} {
		var dir *untrusted.Pin
		dir, err = root.Below(place)
		if err != nil {
			continue
		}
		var listener *agents.Listener
		listener, err = agents.Listen(dir.Path()+"/"+name, user, h)
		if err == nil {
			return path.Join(place, name), sync.OnceFunc(func() { _ = listener.Close(); dir.Close() }), nil
		}
		dir.Close()
	}
	return "", nil, fmt.Errorf("neither its /tmp nor its /dev/shm takes a socket (%w)", err)
}
