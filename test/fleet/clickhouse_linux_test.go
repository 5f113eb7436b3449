package fleet

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const mib = 1 << 20

type server struct {
	harness.Shard
	*harness.Program
	t *testing.T
}

func startServers(t *testing.T, count int) (servers []*server) {
	testenv.Program(t, harness.ClickHouseServer)
	shards, err := harness.ConfigureShards(t.TempDir(), count)
	if err != nil {
		t.Fatal(err)
	}
	for _, shard := range shards {
		servers = append(servers, (&server{Shard: shard, t: t}).start())
	}
	return servers
}

func (s *server) start() *server {
	s.Program = harness.Start(s.t, s.Command())
	harness.Eventually(s.t, "ClickHouse answers", func() bool { return s.try("SELECT 1").Code() == 0 })
	return s
}

// try asks with curl, so that none of our code stands between ClickHouse and the test.
func (s *server) try(query string) harness.Result {
	return harness.Try(s.t, exec.Command(testenv.Program(s.t, "curl"), "-sS", "--noproxy", "*", "--fail-with-body", "-u", "writer:"+harness.ClickHousePassword,
		"--data-binary", query, s.URL))
}

func (s *server) ask(query string) string {
	s.t.Helper()
	result := s.try(query)
	if result.Code() != 0 {
		s.t.Fatalf("%s\ngave %s%s", query, result.Stdout, result.Stderr)
	}
	return strings.TrimSpace(result.Stdout)
}

func withCredentials(command *exec.Cmd) *exec.Cmd {
	command.Env = append(append(os.Environ(), command.Env...), harness.ClickHouseEnv...)
	return command
}

func (s *server) fleet(args ...string) (rows harness.Rows) {
	s.t.Helper()
	command := harness.Command(s.t, append(append([]string{"fleet"}, args...), "--clickhouse", s.URL, "--format", "json")...)
	harness.Decode(s.t, harness.Run(s.t, withCredentials(command)).Stdout, &rows)
	return rows
}
