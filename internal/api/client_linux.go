package api

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/api/controlpb"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/untrusted"
)

// statusTimeout is how long a search waits for a recorder that may be stopped.
const statusTimeout = 2 * time.Second

// Client calls one recorder.
type Client struct {
	controlpb.ControlServiceClient
	Socket string
	// PID is the recorder's, or 0 if it runs in another pid namespace.
	PID int
}

func dial(socket string) (*Client, error) {
	connection, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: socket, Net: "unix"})
	if err != nil {
		return nil, err
	}
	recorder, err := untrusted.PeerOf(connection)
	if err := errors.Join(err, connection.Close()); err != nil {
		return nil, err
	}
	transport := &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return (&net.Dialer{}).DialContext(ctx, "unix", socket)
	}}
	calls := controlpb.NewControlServiceClient(&http.Client{Transport: transport}, "http://memcensus")
	return &Client{calls, socket, int(recorder.Pid)}, nil
}

// running returns the recorders that this user may call.
func running() []*Client {
	pattern := socketDirPrefix + strconv.Itoa(os.Geteuid())
	if os.Geteuid() == 0 {
		pattern = socketDirPrefix + "[0-9]*"
	}
	sockets, _ := filepath.Glob(pattern + "/*.sock")
	var clients []*Client
	for _, socket := range sockets {
		dir := filepath.Dir(socket)
		owner, private := privateDirOwner(dir)
		info, err := os.Lstat(socket)
		if err != nil || info.Mode().Type() != os.ModeSocket || !private || dir != socketDirPrefix+strconv.Itoa(owner) {
			continue
		}
		if client, err := dial(socket); err == nil {
			clients = append(clients, client)
		} else if errors.Is(err, unix.ECONNREFUSED) && owner == os.Geteuid() {
			_ = os.Remove(socket)
		}
	}
	return clients
}

// Find returns the recorder that choice names, by its pid or its socket. With no
// choice it is the one that watches this process, or else the only one.
func Find(ctx context.Context, choice string) (*Client, error) {
	pid, err := strconv.Atoi(choice)
	if choice != "" && err != nil {
		client, err := dial(choice)
		if err != nil {
			return nil, fmt.Errorf("no recorder listens at %s; give a recorder's pid or its socket", choice)
		}
		return client, nil
	}
	clients := running()
	if len(clients) == 0 {
		return nil, errors.New("no recorder of this user is running; start one with `memcensus run` or `memcensus record`")
	}
	pids := []int{pid}
	if choice == "" {
		if len(clients) == 1 {
			return clients[0], nil
		}
		pids = ancestors()
	}
	// The recorder of `run` is itself an ancestor; that of `record` must be asked.
	for _, pid := range pids {
		if i := slices.IndexFunc(clients, func(c *Client) bool { return c.PID == pid }); i >= 0 {
			return clients[i], nil
		}
	}
	return findWatcher(ctx, clients, pids)
}

func findWatcher(ctx context.Context, clients []*Client, pids []int) (*Client, error) {
	var descriptions []string
	for _, client := range clients {
		ctx, cancel := context.WithTimeout(ctx, statusTimeout)
		status, _ := client.GetStatus(ctx, &controlpb.GetStatusRequest{})
		cancel()
		// An Android app's pids are the device's.
		isLocal := client.PID != 0 && !strings.HasPrefix(status.GetTarget(), "--adb ")
		isWanted := func(pid int32) bool { return slices.Contains(pids, int(pid)) }
		if isLocal && slices.ContainsFunc(status.GetPids(), isWanted) {
			return client, nil
		}
		descriptions = append(descriptions, fmt.Sprintf("%d (%.40s)", client.PID, status.GetTarget()))
	}
	return nil, fmt.Errorf("cannot tell which recorder is meant; add --recorder with one of %s",
		strings.Join(descriptions, ", "))
}

// CheckAwake reports a recorder that would keep a call waiting for ever.
func (c *Client) CheckAwake() error {
	if procfs.StatOf(c.PID).State == 'T' {
		return fmt.Errorf("the recorder (pid %d) is stopped; continue it with fg or kill -CONT", c.PID)
	}
	return nil
}

// ancestors returns this process's parent, its parent, and so on.
func ancestors() []int {
	var pids []int
	for pid := os.Getppid(); pid > 0 && !slices.Contains(pids, pid); pid = procfs.StatOf(pid).PPID {
		pids = append(pids, pid)
	}
	return pids
}
