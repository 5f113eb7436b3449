package node

import (
	"bufio"
	"cmp"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"io"
	"net"
	"time"

	"github.com/memcensus/memcensus/internal/format/procfs"
	"github.com/memcensus/memcensus/internal/untrusted"
)

const (
	helloPatience = 30 * time.Second
	maxHelloBytes = 1 << 10
	// maxStrangers bounds the connections that have not yet said hello.
	maxStrangers = 256
)

// listen opens a socket in a folder of ours. Only the token gets a hello accepted.
func listen(path string) (*net.UnixListener, error) { return untrusted.User{}.Listen(path) }

func (p *Profiler) accept(listener *net.UnixListener) {
	strangers := make(chan struct{}, maxStrangers)
	for {
		conn, err := listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(retryPause) // out of descriptors
			continue
		}
		strangers <- struct{}{}
		go func() {
			defer func() { <-strangers }()
			_ = p.admit(conn, p.defaults())
		}()
	}
}

// admit reads an agent's hello, and follows it from then on.
func (p *Profiler) admit(conn *net.UnixConn, wanted tracking) error {
	_ = conn.SetReadDeadline(time.Now().Add(helloPatience))
	input := bufio.NewReaderSize(conn, maxHelloBytes)
	line, _ := input.ReadSlice('\n')
	var hello message
	peer, err := untrusted.PeerOf(conn)
	if json.Unmarshal(line, &hello) != nil || hello.Kind != kindHello || subtle.ConstantTimeCompare([]byte(hello.Token), []byte(p.token)) != 1 || err != nil || peer.Pid == 0 {
		return errors.Join(errors.New("its agent did not say hello"), conn.Close())
	}
	_ = conn.SetReadDeadline(time.Time{})
	proc, _ := procfs.Identify(int(peer.Pid)) // it may have ended already
	proc.Name, proc.Start = cmp.Or(proc.Name, sourceName), time.Since(p.host.Start())
	a := newAgent(p.host, proc, conn)
	a.samplerTaken, a.tracking = hello.SamplerTaken, wanted
	if !p.add(a) {
		return conn.Close()
	}
	go a.read(newLineScanner(input), func() { p.noteExit(a) })
	// The environment has the settings with which the recording began.
	if hello.Interval != wanted.forV8() {
		_ = a.retrack(wanted)
	}
	return nil
}

func newLineScanner(input io.Reader) *bufio.Scanner {
	lines := bufio.NewScanner(input)
	lines.Buffer(nil, maxLineBytes)
	return lines
}
