//go:build linux && amd64

package heap

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

// expectSensible checks that function allocated, that nearly all bytes have a
// whole stack, and that nothing went wrong.
func expectSensible(t *testing.T, file, function string) harness.Rows {
	t.Helper()
	rows := stacksAtLast(t, file)
	if len(through(rows, function)) == 0 {
		t.Errorf("none of %d stacks goes through %s", len(rows), function)
	}
	if cut, all := through(rows, "(cut)").Sum("total_bytes"), rows.Sum("total_bytes"); cut > all/10 {
		t.Errorf("%d of %d bytes have a cut stack", cut, all)
	}
	if report := harness.Memcensus(t, "report", file); strings.Contains(report.Stdout+report.Stderr, "not profiled") {
		t.Errorf("a process was missed:\n%s%s", report.Stdout, report.Stderr)
	}
	return through(rows, function)
}

func TestRealProgramsGiveTheirUsualResults(t *testing.T) {
	t.Setenv("PYTHONMALLOC", "malloc")
	workload := func(name string) string { return harness.Workload(t, name) }
	buffers := `const kept = []; for (let i = 0; i < 20000; i++) kept.push(Buffer.alloc(1000)); console.log(kept.length)`
	for _, program := range []struct {
		command          []string
		prints, function string
	}{
		{[]string{"/usr/bin/python3", workload("records.py")}, "checksum=9e5b8a19", "PyEval_EvalCode"},
		{[]string{"sqlite3", "-lookaside", "0", "0", ":memory:", ".read '" + workload("orders.sql") + "'"}, "20011|2744663", "sqlite3_step"},
		{[]string{"perl", workload("words.pl")}, "checksum=164332221", "Perl_runops_standard"},
		{[]string{"node", "-e", buffers}, "20000", "ArrayBufferAllocator::Allocate"},
		{[]string{"g++", "-S", "-o", "-", "testdata/loader_locks.cc"}, "while_loader_is_locked:", "toplev::main"},
	} {
		t.Run(filepath.Base(program.command[0]), func(t *testing.T) {
			program.command[0] = testenv.Program(t, program.command[0])
			command, file := recorder(t, nil, program.command...)
			harness.Says(t, harness.Run(t, command).Stdout, program.prints)
			expectSensible(t, file, program.function)
		})
	}
}

func TestRustProgramHasRustNames(t *testing.T) {
	program := filepath.Join(t.TempDir(), "ledger")
	tool(t, "rustc", "-O", "-g", "-o", program, "testdata/ledger.rs")
	command, file := recorder(t, everyAllocation, program)
	harness.Says(t, harness.Run(t, command).Stdout, "1000")
	if rows := through(stacksAtLast(t, file), "::add_page").Where("thread", "clerk"); rows.Sum("live_bytes") != 1000*4096 {
		t.Errorf("add_page has %v", rows)
	}
}

func TestRedisIsSeenThroughItsSharedAllocator(t *testing.T) {
	dir := harness.Dir(t)
	socket := filepath.Join(dir, "redis")
	command, file := recorder(t, nil, testenv.Program(t, "redis-server"), "--port", "0", "--unixsocket", socket, "--dir", dir, "--logfile", "log")
	server := harness.Start(t, command)
	client := func(args ...string) *exec.Cmd {
		return exec.Command(testenv.Program(t, "redis-cli"), append([]string{"-s", socket}, args...)...)
	}
	harness.Eventually(t, "Redis answers", func() bool { return client("ping").Run() == nil })
	harness.Run(t, client("eval", `for i = 1, 20000 do redis.call("set", i, string.rep("x", 1000)) end`, "0"))
	harness.Run(t, client("bgsave"))
	harness.Says(t, harness.Run(t, client("dbsize")).Stdout, "20000")
	harness.Run(t, client("shutdown", "nosave"))
	server.Wait()
	harness.Near(t, "what the script stored", expectSensible(t, file, "evalGenericCommand").Sum("live_bytes"), 21*harness.MiB, 35)
}

func TestPostgresBackendsAreProfiled(t *testing.T) {
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/postgres")
	bin := filepath.Dir(testenv.Program(t, append(found, "postgres")[0]))
	dir := harness.Dir(t)
	data := filepath.Join(dir, "data")
	harness.Run(t, harness.Unprivileged(exec.Command(bin+"/initdb", "--no-sync", "--no-locale", "-A", "trust", "-U", "postgres", data)))
	command, file := recorder(t, nil, bin+"/postgres", "-D", data, "-k", dir, "-h", "", "-F", "-c", "work_mem=64MB")
	server := harness.Start(t, harness.Unprivileged(command))
	query := func(sql string) *exec.Cmd {
		return exec.Command(bin+"/psql", "-XqtA", "-h", dir, "-U", "postgres", "-c", sql)
	}
	harness.Eventually(t, "PostgreSQL answers", func() bool { return query("select 1").Run() == nil })
	harness.Says(t, harness.Run(t, query("select count(*) from (select md5(i::text) from generate_series(1, 100000) i order by 1) s")).Stdout, "100000")
	harness.Run(t, harness.Unprivileged(exec.Command(bin+"/pg_ctl", "-D", data, "stop")))
	server.Wait()
	expectSensible(t, file, "ExecutorRun")
	// The children have rows for their shares of the resident pages, and none of the mapped bytes.
	shared := through(harness.Table(t, file, "stacks").Where("heap", "mmap"), "CreateSharedMemoryAndSemaphores")
	if len(shared)-len(shared.Where("live_bytes", 0)) != 1 {
		t.Errorf("the shared buffers are not counted once: %v", shared)
	}
}

func TestNginxWorkersAreProfiledAfterDroppingRoot(t *testing.T) {
	dir := harness.Dir(t)
	socket, config := filepath.Join(dir, "http"), filepath.Join(dir, "nginx.conf")
	must(t, os.WriteFile(config, fmt.Appendf(nil, `
		daemon off; worker_processes 2; pid %[1]s/pid; error_log stderr; events {}
		http {
			access_log off; client_body_temp_path %[1]s/a; proxy_temp_path %[1]s/b; fastcgi_temp_path %[1]s/c;
			uwsgi_temp_path %[1]s/d; scgi_temp_path %[1]s/e;
			server { listen unix:%[2]s; return 200 hello; }
		}`, dir, socket), 0o644))
	command, file := recorder(t, everyAllocation, testenv.Program(t, "nginx"), "-e", "stderr", "-c", config)
	server := harness.Start(t, command)
	client := http.Client{Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext:       func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", socket) },
	}}
	answers := func() bool {
		response, err := client.Get("http://localhost/")
		if err != nil {
			return false
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return string(body) == "hello"
	}
	harness.Eventually(t, "nginx answers", answers)
	for range 50 {
		if !answers() {
			t.Fatal("a request failed")
		}
	}
	must(t, server.Process.Signal(syscall.SIGTERM))
	server.Wait()
	if count := expectSensible(t, file, "ngx_http_create_request").Sum("total_count"); count < 50 {
		t.Errorf("50 requests made %d allocations", count)
	}
}
