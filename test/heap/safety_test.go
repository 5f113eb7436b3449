//go:build linux && amd64

package heap

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
)

func TestHooksTakeNoLoaderLock(t *testing.T) {
	heaps, _ := profile(t, exact, compile(t, "g++", "loader_locks.cc"), compilePlugin(t, "in_plugin"))
	expect(t, profilesOf(heaps), "while_loader_is_locked", leaked(2, 999))
}

func TestLateLibrariesWithThreadLocalsDoNotRecurse(t *testing.T) {
	plugin := compilePlugin(t, "in_plugin")
	command := []string{compile(t, "g++", "loader_locks.cc")}
	for i := range 50 {
		command = append(command, fmt.Sprint(plugin, i))
		tool(t, "cp", plugin, command[i+1])
	}
	heaps, _ := profile(t, exact, command...)
	var count int64
	for _, sample := range under(profilesOf(heaps), "malloc", "in_plugin") {
		if names := sample.Stack.Names(); names[len(names)-1] == "in_plugin" {
			count += sample.AllocatedCount
		}
	}
	if want := int64(2 * 5 * 50 * 100); count != want {
		t.Errorf("the libraries made %d blocks, want %d", count, want)
	}
}

func TestTheEarliestConstructorIsRecorded(t *testing.T) {
	program := compile(t, "gcc", "endings.c")
	t.Setenv("LD_PRELOAD", compilePlugin(t, "in_plugin"))
	heaps, _ := profile(t, exact, program)
	expect(t, profilesOf(heaps), "earliest", leaked(1, 77))
}

func TestForkingAmongBusyThreadsNeverHangs(t *testing.T) {
	heaps, _ := profile(t, exact, compile(t, "gcc", "threads.c"), "fork")
	expect(t, profilesOf(heaps), "in_child", leaked(1000, 4242))
	if len(heaps) != 1001 {
		t.Errorf("%d processes, want 1001", len(heaps))
	}
}

func TestSignalHandlerMayInterruptTheShim(t *testing.T) {
	heaps, output := profile(t, exact, compile(t, "gcc", "signals.c"), "timer")
	ticks, err := strconv.ParseInt(strings.TrimSpace(output), 10, 64)
	must(t, err)
	expect(t, profilesOf(heaps), "in_handler", leaked(ticks, 300))
}

func TestRecordingNeedsNoSystemCall(t *testing.T) {
	heaps, _ := profile(t, exact, compile(t, "gcc", "signals.c"), "sandbox")
	expect(t, profilesOf(heaps), "in_sandbox", leaked(10000, 100))
}

func TestScribbledBufferHarmsNeitherSide(t *testing.T) {
	program := compile(t, "gcc", "scribble.c")
	for seed := range 6 {
		mode := []string{"all", "slots"}[seed%2]
		x := launch(t, newSource(t, source.HeapOptions{Interval: model.Known(0), BufferSize: 1 << 20}), program, mode, strconv.Itoa(seed))
		x.line()
		x.collect(x.pid())
		x.resume()
		x.finish()
		heaps := x.Ended()
		if got := sum(under(profilesOf(heaps), "malloc", "before")); got.count != 100 {
			t.Errorf("%s: what came before is lost: %+v", mode, got)
		}
		if mode == "all" {
			expectProblem(t, heaps[0].Problems, "wrote over")
		}
	}
}

func TestTargetOutlivesTheRecorder(t *testing.T) {
	x := launch(t, newSource(t, source.HeapOptions{Interval: model.Known(0), BufferSize: 64 << 10}), "/bin/sh", "-c", `echo; read _; "$0" 1 100000`, compileChurn(t))
	x.line()
	must(t, x.Close())
	_, err := x.stdin.Write([]byte("\n"))
	must(t, err)
	if output := x.finish(); !strings.HasPrefix(output, "calls=100000 ") || x.stderr.Len() > 0 {
		t.Errorf("it printed %q and %q", output, &x.stderr)
	}
}
