package jemalloc

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

// server is a Redis or a Valkey that listens on a socket file.
type server struct {
	*harness.Program
	t      *testing.T
	socket string
}

func startServer(t *testing.T, v testenv.Version) server {
	t.Helper()
	dir := harness.Dir(t)
	s := server{t: t, socket: filepath.Join(dir, "socket")}
	s.Program = harness.Start(t, exec.Command(find(t, v.Dir, "bin/redis-server"),
		"--port", "0", "--unixsocket", s.socket, "--dir", dir,
		"--logfile", "log", "--save", "", "--enable-debug-command", "yes"))
	harness.Eventually(t, "the server answers", func() bool {
		return harness.Try(t, exec.Command(testenv.Program(t, "redis-cli"), "-s", s.socket, "ping")).Stdout == "PONG\n"
	})
	return s
}

func (s server) do(words ...string) string {
	s.t.Helper()
	return harness.Run(s.t, exec.Command("redis-cli", append([]string{"-s", s.socket}, words...)...)).Stdout
}

func (s server) info(name string) int64 {
	s.t.Helper()
	match := regexp.MustCompile(`(?m)^` + name + `:(\d+)`).FindStringSubmatch(s.do("info", "everything"))
	if match == nil {
		s.t.Fatalf("INFO has no %s", name)
	}
	value, _ := strconv.ParseInt(match[1], 10, 64)
	return value
}

func (s server) agrees(when string) snapshot {
	s.t.Helper()
	used, got := s.info("used_memory"), snap(s.t, s.PID())
	s.t.Logf("%s: live %d, used_memory %d", when, got.size("malloc/live"), used)
	harness.Near(s.t, "live "+when, got.size("malloc/live"), used, 2)
	harness.CheckSums(s.t, got.file)
	return got
}

func TestRedisAgreesWithInfoMemory(t *testing.T) {
	for _, name := range []string{"Redis", "Valkey"} {
		t.Run(name, func(t *testing.T) { testenv.EachVersion(t, name, deleteHalf) })
	}
}

func deleteHalf(t *testing.T, v testenv.Version) {
	t.Parallel()
	s := startServer(t, v)
	s.do("debug", "populate", "400000", "key", "1000")
	if text := s.agrees("when full").finding(); text != "" {
		t.Errorf("with no key deleted: %s", text)
	}
	s.do("eval", "for i = 0, 399999, 2 do redis.call('del', 'key:' .. i) end", "0")
	got := s.agrees("after half are deleted")
	harness.Near(t, "stranded", got.entry("malloc/free", "stranded_size").Int("value"), 200000*1070, 5)

	// The server itself tells whether it can defragment. Its threshold keeps it from doing so.
	s.do("config", "set", "active-defrag-ignore-bytes", "10gb")
	if strings.HasPrefix(s.do("config", "set", "activedefrag", "yes"), "OK") {
		harness.Says(t, got.finding(), "CONFIG SET activedefrag yes")
		harness.Says(t, snap(t, s.PID()).finding(), "activedefrag is on")
	} else {
		harness.Says(t, got.finding(), "built without activedefrag")
	}
	harness.Says(t, got.entry("malloc/free", "trim_with").Text("value"), "MEMORY PURGE")

	s.do("config", "set", "rdb-key-save-delay", "100000")
	s.do("bgsave")
	if saving := s.agrees("during BGSAVE"); len(saving.nodes.Where("path", "malloc/live")) != 2 {
		t.Errorf("the fork was not walked:\n%s", saving.answer)
	}
}
