package perfmap

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/internal/untrusted"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newMap returns a map and its path, for a pid that no process has.
func newMap(t *testing.T, parent *Map) (*Map, string) {
	m := New(1<<30+rand.IntN(1<<29), parent)
	path := fmt.Sprintf("/tmp/perf-%d.map", m.pid)
	t.Cleanup(func() { _ = os.Remove(path) })
	return m, path
}

func stackAt(addresses ...uint64) *model.Stack {
	stack := &model.Stack{Frames: []*model.Frame{mainFrame}}
	for _, address := range addresses {
		stack.Frames = append(stack.Frames, Pending(address))
	}
	return stack
}

var mainFrame = &model.Frame{Lines: []model.Line{{Function: "main"}}}

// named returns each resulting stack, with the number of stacks that it stands for.
func named(m *Map, stacks ...*model.Stack) (text string) {
	m.Exists(Process{PID: os.Getpid(), IsLocal: true, User: untrusted.User{UID: os.Getuid()}, Earliest: time.Now()})
	profiles := make([]model.Profile, 1)
	for _, stack := range stacks {
		profiles[0].Samples = append(profiles[0].Samples, model.Sample{Stack: stack, AllocatedCount: 1})
	}
	m.Name(profiles)
	for _, sample := range profiles[0].Samples {
		text += fmt.Sprintf("%s %d. ", strings.Join(sample.Stack.Names()[1:], ";"), sample.AllocatedCount)
	}
	return text
}

func TestNamesComeLateAndThenStay(t *testing.T) {
	m, path := newMap(t, nil)
	slow, quick := stackAt(0x10, 0x90, 0x91), stackAt(0x20, 0x92)
	expect := func(want string, stacks ...*model.Stack) {
		t.Helper()
		if got := named(m, stacks...); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	expect("[generated code] 2. ", slow, quick)
	text := "10 8 JS:~load /a.js:1:1\n20 8 JS:*load /a.js:1:1\n"
	must(t, os.WriteFile(path, []byte(text), 0o600))
	expect("load;[generated code] 2. ", slow, quick)
	must(t, os.WriteFile(path, []byte(text+"10 8 JS:*save /a.js:2:1\n"), 0o600))
	expect("load;[generated code] 2. save 1. ", slow, quick, stackAt(0x10))
}

func TestAForkedChildHasItsParentsNamesBeneathItsOwn(t *testing.T) {
	parent, parentPath := newMap(t, nil)
	child, childPath := newMap(t, parent)
	must(t, os.WriteFile(parentPath, []byte("10 8 serve\n20 8 older\n"), 0o600))
	must(t, os.WriteFile(childPath, []byte("20 8 handle\n"), 0o600))
	if got := named(child, stackAt(0x10, 0x20)); got != "serve;handle 1. " {
		t.Errorf("got %q", got)
	}
}

func TestOnlyTheProcessesOwnPlainFileIsRead(t *testing.T) {
	write := func(path string) { must(t, os.WriteFile(path, []byte("10 8 wrong\n"), 0o644)) }
	for name, plant := range map[string]func(*testing.T, *Map, string){
		"stale": func(t *testing.T, _ *Map, path string) {
			write(path)
			must(t, os.Chtimes(path, time.Time{}, time.Now().Add(-24*time.Hour)))
		},
		"a later process's": func(t *testing.T, m *Map, path string) {
			m.End()
			write(path)
			must(t, os.Chtimes(path, time.Time{}, time.Now().Add(time.Minute)))
		},
		"link": func(t *testing.T, _ *Map, path string) {
			target := t.TempDir() + "/secret"
			write(target)
			must(t, os.Symlink(target, path))
		},
		"pipe": func(t *testing.T, _ *Map, path string) { must(t, syscall.Mkfifo(path, 0o600)) },
		"another user's": func(t *testing.T, _ *Map, path string) {
			testenv.Root(t)
			write(path)
			must(t, os.Chown(path, 65534, 65534))
		},
		"a terabyte of holes": func(t *testing.T, _ *Map, path string) {
			testenv.Long(t, "it reads 256 MiB")
			write(path)
			must(t, os.Truncate(path, 1<<40))
		},
	} {
		t.Run(name, func(t *testing.T) {
			m, path := newMap(t, nil)
			plant(t, m, path)
			if got := named(m, stackAt(0x10)); got != "[generated code] 1. " {
				t.Errorf("got %q", got)
			}
		})
	}
}
