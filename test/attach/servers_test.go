//go:build linux && (amd64 || arm64)

package attach

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func ask(socket, request, reply string) error {
	link, err := net.Dial("unix", socket)
	if err != nil {
		return err
	}
	defer link.Close()
	_ = link.SetDeadline(time.Now().Add(time.Minute))
	if _, err = io.WriteString(link, request); err != nil {
		return err
	}
	line, err := bufio.NewReader(link).ReadString('\n')
	if err == nil && !strings.HasPrefix(line, reply) {
		return fmt.Errorf("the answer is %q", line)
	}
	return err
}

// checkKeepsAnswering attaches twice while a client asks without pause. Each
// profile must have stacks through function.
func checkKeepsAnswering(t *testing.T, server *harness.Program, request func() error, function string, processes int) {
	t.Helper()
	harness.Eventually(t, "the server answers", func() bool { return request() == nil })
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	failure := make(chan error, 1)
	go func() {
		var err error
		for err == nil && ctx.Err() == nil {
			err = request()
		}
		failure <- err
	}()
	for range 2 {
		r := attach(t, server)
		must(t, request())
		answer, rows := r.leave()
		if through(rows, function).Sum("total_count") == 0 || strings.Contains(answer, "not profiled") {
			t.Errorf("no allocation through %s, or not every process:\n%s", function, answer)
		}
		if seen := harness.Summary(t, r.file).Int("processes"); seen != int64(processes) {
			t.Errorf("%d processes were recorded, want %d", seen, processes)
		}
	}
	stop()
	must(t, <-failure)
	must(t, request())
	if log := server.Errors(); log != "" {
		t.Errorf("the server complains: %s", log)
	}
}

func TestNginxKeepsAnswering(t *testing.T) {
	t.Parallel()
	dir := harness.Dir(t)
	socket, config := filepath.Join(dir, "socket"), filepath.Join(dir, "nginx.conf")
	must(t, os.WriteFile(config, fmt.Appendf(nil, `daemon off; worker_processes 2; pid nginx.pid; error_log stderr; events {}
http {
	access_log off; client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
	server { listen unix:%s; location / { return 200 hello; } }
}`, socket), 0o644))
	server := harness.Start(t, exec.Command(testenv.Program(t, "/usr/sbin/nginx"), "-p", dir, "-c", config, "-e", "stderr"))
	request := func() error { return ask(socket, "GET / HTTP/1.0\r\n\r\n", "HTTP/1.1 200") }
	checkKeepsAnswering(t, server, request, "ngx_create_pool", 3)
}

func TestRedisKeepsAnswering(t *testing.T) {
	t.Parallel()
	dir := harness.Dir(t)
	socket := filepath.Join(dir, "socket")
	server := harness.Start(t, exec.Command(testenv.Program(t, "redis-server"), "--port", "0", "--unixsocket", socket, "--dir", dir, "--save", ""))
	checkKeepsAnswering(t, server, func() error { return ask(socket, "RPUSH list item\r\n", ":") }, "createClient", 1)
}
