package api

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"connectrpc.com/connect"
	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/api/controlpb"
	"github.com/memcensus/memcensus/internal/recorder"
	"github.com/memcensus/memcensus/internal/store/archive"
	"github.com/memcensus/memcensus/internal/untrusted"
)

const (
	// socketDirPrefix and a user's id name the directory of that user's recorders.
	// It ignores TMPDIR, so that a script finds it whatever its environment.
	socketDirPrefix = "/tmp/memcensus-"
	maxRequestBytes = 1 << 20
)

// Server serves the control calls on a Unix socket that only its user can reach.
type Server struct {
	http     *http.Server
	stop     context.CancelFunc
	watching sync.WaitGroup
}

// File is the file that a recorder writes. Its path can change.
type File interface {
	Path() string
	Open() (*os.File, error)
}

// Serve starts answering for a recorder that writes to file.
func Serve(recorder *recorder.Recorder, file File) (*Server, error) {
	return serve(&service{recorder: recorder, file: file})
}

// Host is a sink that keeps a recording for each program of a machine, as `serve` does.
type Host interface {
	Archive() *archive.Archive
	// ListPrograms returns those that are watched, the largest first, and then those of the past.
	ListPrograms() []*controlpb.Program
}

// ServeHost starts answering for a recorder that writes to a host.
func ServeHost(recorder *recorder.Recorder, host Host) (*Server, error) {
	return serve(&service{recorder: recorder, host: host})
}

// RemoteHandler answers a host's calls from the network, under the path that it returns. It does not
// check who is asking.
func RemoteHandler(recorder *recorder.Recorder, host Host) (string, http.Handler) {
	return (&service{recorder: recorder, host: host, remote: true}).handler()
}

func (s *service) handler() (string, http.Handler) {
	return controlpb.NewControlServiceHandler(s, connect.WithReadMaxBytes(maxRequestBytes))
}

func serve(s *service) (*Server, error) {
	listener, err := listen()
	if err != nil {
		return nil, fmt.Errorf("`memcensus ctl` cannot reach this recording: %w", err)
	}
	_, handler := s.handler()
	server := &http.Server{
		Handler:           handler,
		Protocols:         &http.Protocols{},
		ReadHeaderTimeout: 10 * time.Second,
		ErrorLog:          log.New(io.Discard, "", 0), // standard error is the command's
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true) // for gRPC clients
	ctx, stop := context.WithCancel(context.Background())
	running := &Server{http: server, stop: stop}
	running.accept(listener)
	running.watching.Go(func() { running.keepSocket(ctx, listener) })
	return running, nil
}

func (s *Server) accept(listener *net.UnixListener) {
	go func() { _ = s.http.Serve(ownUserListener{listener}) }()
}

// socketCheckInterval is how long `ctl` may fail to find a recorder whose socket was removed.
const socketCheckInterval = 2 * time.Second

// keepSocket listens again once the socket is gone, as after a clean-up of /tmp.
func (s *Server) keepSocket(ctx context.Context, listener *net.UnixListener) {
	for ticks := time.Tick(socketCheckInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		if _, err := os.Lstat(listener.Addr().String()); !errors.Is(err, os.ErrNotExist) {
			continue
		}
		if next, err := listen(); err == nil {
			listener.SetUnlinkOnClose(false) // the name is now that of the next
			_ = listener.Close()
			listener = next
			s.accept(listener)
		}
	}
}

// Close lets the calls under way finish, and removes the socket.
func (s *Server) Close() {
	s.stop()
	s.watching.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = s.http.Shutdown(ctx)
}

func listen() (*net.UnixListener, error) {
	dir := socketDirPrefix + strconv.Itoa(os.Geteuid())
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, os.ErrExist) {
		return nil, err
	}
	if owner, private := privateDirOwner(dir); !private || owner != os.Geteuid() {
		return nil, fmt.Errorf("%s is not a private directory of this user; remove it", dir)
	}
	// A recorder in another pid namespace may have the same pid.
	name := strconv.Itoa(os.Getpid())
	for ; ; name += "+" {
		path := filepath.Join(dir, name+".sock")
		removeIfStale(path)
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
		if !errors.Is(err, unix.EADDRINUSE) {
			return listener, err
		}
	}
}

func privateDirOwner(dir string) (uid int, private bool) {
	var stat unix.Stat_t
	err := unix.Lstat(dir, &stat)
	return int(stat.Uid), err == nil && stat.Mode&unix.S_IFMT == unix.S_IFDIR && stat.Mode&0o077 == 0
}

// removeIfStale removes the socket of a recorder that was killed.
func removeIfStale(path string) {
	connection, err := net.Dial("unix", path)
	if err == nil {
		_ = connection.Close()
	} else if errors.Is(err, unix.ECONNREFUSED) {
		_ = os.Remove(path)
	}
}

// ownUserListener is a listener that turns away everyone but our user and root, should the
// directory's mode ever be loosened.
type ownUserListener struct{ *net.UnixListener }

func (l ownUserListener) Accept() (net.Conn, error) {
	for {
		connection, err := l.AcceptUnix()
		if err != nil {
			return nil, err
		}
		caller, err := untrusted.PeerOf(connection)
		if err == nil && (caller.Uid == 0 || int(caller.Uid) == os.Geteuid()) {
			return connection, nil
		}
		_ = connection.Close()
	}
}
