package node

import (
	"bufio"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/format/procfs"
	"github.com/memcensus/memcensus/internal/model"
)

const (
	helloPatience = 30 * time.Second
	maxHelloBytes = 1 << 10
	// maxStrangers bounds the connections that have not yet said hello.
	maxStrangers = 256
)

// listen opens a socket that anyone may connect to, since a target may change its
// user. Only the token gets a hello accepted.
func listen(path string) (*net.UnixListener, error) {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
	if err != nil {
		return nil, err
	}
	if err := openToAll(path); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// openToAll changes nothing but a socket: the directory may be one that the target can write to.
func openToAll(path string) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil || stat.Mode&unix.S_IFMT != unix.S_IFSOCK || stat.Nlink != 1 {
		return errors.New("another file took the socket's place")
	}
	return os.Chmod("/proc/self/fd/"+strconv.Itoa(fd), 0o666)
}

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
	pid := peerPID(conn)
	if json.Unmarshal(line, &hello) != nil || hello.Kind != kindHello || subtle.ConstantTimeCompare([]byte(hello.Token), []byte(p.token)) != 1 || pid == 0 {
		return errors.Join(errors.New("its agent did not say hello"), conn.Close())
	}
	_ = conn.SetReadDeadline(time.Time{})
	a := newAgent(p.host, identify(pid, time.Since(p.host.Start())), conn)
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

// peerPID asks the kernel, which answers in our pid namespace. It returns 0 if it cannot.
func peerPID(conn *net.UnixConn) (pid int) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			if peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
				pid = int(peer.Pid)
			}
		})
	}
	return pid
}

// identify describes a process that may end before the recorder's polls have seen it.
func identify(pid int, now time.Duration) model.Proc {
	proc := model.Proc{Image: model.Image{PID: pid}, Name: sourceName, Start: now}
	if stat, err := procfs.ParseStat(readProc(pid, "stat")); err == nil {
		proc.StartStack, proc.PPID, proc.Name = stat.StartStack, stat.PPID, stat.Name
		proc.Args = strings.FieldsFunc(string(readProc(pid, "cmdline")), func(r rune) bool { return r == 0 })
	}
	return proc
}
