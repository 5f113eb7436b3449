package node

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func TestTheProgramBehavesAsWithoutUs(t *testing.T) {
	node, dir := testenv.Program(t, "node"), t.TempDir()
	preload := filepath.Join(dir, "pre load.cjs")
	if err := os.WriteFile(preload, []byte(`console.log("preloaded")`), 0o644); err != nil {
		t.Fatal(err)
	}
	for name, args := range map[string][]string{
		"it ends by itself": {"-e", `process.on("beforeExit", () => console.log("idle")); console.log(Object.keys(globalThis), process.execArgv)`},
		"it throws":         {"-e", `setTimeout(() => { throw "broken" })`},
		"it is a module":    {"--input-type=module", "-e", `await 0; console.log(typeof require)`},
		"it has a worker":   {"-e", `console.log(new (require("worker_threads").Worker)("process.exitCode = 3", {eval: true}).on("exit", console.error).threadId)`},
		"it samples itself": {"--heap-prof", "--heap-prof-name=own", "-e", `console.log(1)`},
	} {
		var results [2]harness.Result
		for i, prefix := range [][]string{nil, {harness.Binary(t), "run", "-q", "--heap", "--force", "-o", "x.census", "--"}} {
			words := slices.Concat(prefix, []string{node}, args)
			command := harness.Command(t)
			command.Path, command.Args, command.Dir, command.Env = words[0], words, dir, []string{`NODE_OPTIONS=--require "` + preload + `"`}
			results[i] = harness.Try(t, command)
		}
		harness.Says(t, results[1].Stdout, "preloaded")
		if results[0] != results[1] {
			t.Errorf("%s: alone %+v, recorded %+v", name, results[0], results[1])
		}
	}
}

func TestThePermissionModelStillStarts(t *testing.T) {
	node, flag := testenv.Program(t, "node"), "--permission"
	if harness.Try(t, exec.Command(node, flag, "-e", "0")).Code() != 0 {
		flag = "--experimental-permission"
	}
	harness.Says(t, harness.Memcensus(t, "run", "--heap", "-o", os.DevNull, "--", node, flag, "-p", "6 * 7").Stdout, "42")
}

func TestWorkersMayEndAtAnyMoment(t *testing.T) {
	node, _ := runNode(t, "--heap", "--interval", "5ms", "--max-cost", "100%")
	node.do("churn 12", "stuck 1", "worker 1")
	if result := node.Finish(); result.Code() != 0 || result.Stderr != "" {
		t.Errorf("it ended with %+v", result)
	}
}

func TestTheProgramOutlivesItsRecorder(t *testing.T) {
	node, _ := runNode(t, "--heap")
	if !node.status().HasAgent {
		t.Fatal("it has no agent")
	}
	if err := node.Process.Signal(syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	node.expectLeftAlone()
	node.do("worker 1", "child 1")
	if node.Errors() != "" {
		t.Error(node.Errors())
	}
}

func TestNodeEndsWithoutWaitingForASuspendedRecorder(t *testing.T) {
	// Its last profile is more than the socket holds. The agent's listener runs between these two, and naps while it waits.
	const script = `globalThis.kept = Array.from({length: 4e5}, (_, i) => ({i}));
		let before, sleeps = () => +/^voluntary_ctxt_switches:(.*)/m.exec(fs.readFileSync("/proc/thread-self/status"))[1];
		process.prependListener("exit", () => { before = sleeps() }).on("exit", () => console.log(sleeps() - before));
		console.log("ready"); fs.readSync(0, Buffer.alloc(1))`
	file := filepath.Join(harness.Dir(t), "node.census")
	node := harness.Start(t, harness.Command(t, "run", "--heap-interval", "1K", "-o", file, "--", testenv.Program(t, "node"), "-e", script))
	node.Line()
	if err := node.Process.Signal(syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	harness.Eventually(t, "the recorder is suspended", func() bool {
		stat, err := procfs.ReadStat(node.Process.Pid)
		return err == nil && stat.State == 'T'
	})
	node.Say("")
	if sleeps, err := strconv.Atoi(node.Line()); err != nil || sleeps > 500 {
		t.Errorf("it slept %d times as it ended: %v", sleeps, err)
	}
}

func TestABusyNodeIsNamedAndKeepsItsPages(t *testing.T) {
	node, file := runNode(t, "--heap", "--provider-timeout", "200ms")
	node.do("leak 20")
	release := node.occupy("spin")
	result := node.tryCtl("dump")
	release()
	harness.Says(t, result.Stderr, "its event loop is busy")
	at := harness.Table(t, file, "dumps").Where("trigger", "explicit").One(t)["dump"]
	if ledger := harness.Table(t, file, "ledger", "--at", fmt.Sprint(at)); ledger.Under("v8/heap").Sum("bytes") < 20*mib {
		t.Errorf("got %v", ledger)
	}
}
