package awkward

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

var showInherited = compiled("inherited.c", nil)

func inState(state string) func(*testing.T, string) []string { return compiled("parent.c", nil, state) }

// inheritingPrograms are started in an unusual state, which must reach them as it is.
var inheritingPrograms = []program{
	{name: "ordinary start", command: showInherited, prints: "SigIgn", traced: true},
	// Under make, signal 32 is ignored too.
	{name: "nohup", parent: words("nohup"), command: showInherited, prints: "0000001\n"},
	{name: "few descriptors", parent: shell(`ulimit -Sn 200; exec "$@"`), command: showInherited, prints: "limit 7 200"},
	{
		name: "ignored SIGPIPE", parent: shell(`trap '' PIPE; exec "$@"`),
		command: shell(`{ yes; echo "status $?" >&2; } | true`), prints: "status 1\n",
	},
	{
		name: "odd signals ignored and even ones blocked", parent: inState("odd"), command: showInherited, traced: true,
		prints: "SigBlk:\taaaaaaaaaaaaaaaa\nSigIgn:\t5555555555515455",
	},
	{
		name: "even signals ignored and odd ones blocked", parent: inState("even"), command: showInherited, traced: true,
		prints: "SigBlk:\t5555555555515455\nSigIgn:\taaaaaaaaaaaaaaaa",
	},
	{
		name: "killed by a signal that was blocked", parent: inState("even"), code: -1,
		command: words("perl", "-MPOSIX", "-e", `sigprocmask(SIG_SETMASK, POSIX::SigSet->new); kill 63, $$`),
	},
	{name: "pending alarm", parent: inState("alarm"), command: showInherited, prints: "alarm set"},
	{
		name: "signal to the parent", parent: inState("listening"), traced: true,
		command: shell(`kill -USR1 $PPID; sleep 1`), prints: "the parent got 10",
	},
	{name: "setuid", command: setuidID, unprivileged: true, traced: true, prints: "0\n65534\n0\n"},
	{
		name: "tracer", traced: true, prints: "exit_group(0)",
		command: func(t *testing.T, _ string) []string {
			return []string{"sh", "-c", testenv.Program(t, "strace") + " -e exit_group true; true"}
		},
	},
	{name: "LeakSanitizer", command: compiled("leakless.c", []string{"-fsanitize=address"}), traced: true, prints: "done"},
}

// setuidID prints the effective and the real user of a setuid copy of id, as a child and after exec.
func setuidID(t *testing.T, dir string) []string {
	testenv.Root(t)
	path := filepath.Join(dir, "id")
	harness.Run(t, exec.Command("cp", testenv.Program(t, "id"), path))
	if err := os.Chmod(path, 0o755|os.ModeSetuid); err != nil {
		t.Fatal(err)
	}
	return []string{"sh", "-c", `./id -u; ./id -ru; exec "$0" -u`, path}
}
