package harness

import (
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
)

// Postgres is a server of Debian's PostgreSQL, run by an ordinary user and
// reachable only through a Unix socket in Dir.
type Postgres struct {
	*Program
	Dir string
}

func postgresProgram(t testing.TB, name string) string {
	t.Helper()
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + name)
	return testenv.Program(t, append(found, name)[0])
}

// StartPostgres starts a new server with settings such as "shared_buffers=128MB".
func StartPostgres(t testing.TB, settings ...string) *Postgres {
	t.Helper()
	dir := Dir(t)
	data := filepath.Join(dir, "data")
	Run(t, Unprivileged(exec.Command(postgresProgram(t, "initdb"), "--no-sync", "--no-locale", "-A", "trust", "-U", "postgres", data)))
	args := []string{"-D", data, "-k", dir, "-h", "", "-F", "-c", "autovacuum=off"}
	for _, setting := range settings {
		args = append(args, "-c", setting)
	}
	server := &Postgres{Start(t, Unprivileged(exec.Command(postgresProgram(t, "postgres"), args...))), dir}
	t.Cleanup(server.Stop)
	Eventually(t, "PostgreSQL answers", func() bool { return server.Client("-c", "select 1").Run() == nil })
	return server
}

// Client returns a psql command that prints bare values.
func (p *Postgres) Client(args ...string) *exec.Cmd {
	return exec.Command(postgresProgram(p.t, "psql"), append([]string{"-XqtA", "-v", "ON_ERROR_STOP=1", "-h", p.Dir, "-U", "postgres"}, args...)...)
}

// Stop shuts the server down at once, leaving no shared memory behind.
func (p *Postgres) Stop() {
	_ = p.Process.Signal(syscall.SIGQUIT)
	p.Wait()
}
