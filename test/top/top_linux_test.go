package top

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// terminal is a tmux server of its own with one window.
type terminal struct {
	t      *testing.T
	socket string
}

func open(t *testing.T, script string) terminal {
	term := terminal{t, filepath.Join(harness.Dir(t), "tmux")}
	term.tmux("-f", os.DevNull, "new-session", "-d", "-x", "80", "-y", "24", script+`; echo "top exited with $?"; sleep 600`)
	t.Cleanup(func() { term.tmux("kill-server") })
	return term
}

func (term terminal) tmux(args ...string) string {
	command := exec.Command(testenv.Program(term.t, "tmux"), append([]string{"-u", "-S", term.socket}, args...)...)
	command.Env = append(os.Environ(), "SHELL=/bin/sh", "LC_ALL=C.UTF-8")
	return harness.Run(term.t, command).Stdout
}

func (term terminal) press(keys ...string) terminal {
	term.tmux(append([]string{"send-keys"}, keys...)...)
	return term
}

// shows waits for the screen to match, and returns it.
func (term terminal) shows(pattern string) (screen string) {
	term.t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if screen = term.tmux("capture-pane", "-p"); regexp.MustCompile("(?m)" + pattern).MatchString(screen) {
			return screen
		}
	}
	term.t.Fatalf("the screen never matched %s:\n%s", pattern, screen)
	return ""
}

func TestEveryKey(t *testing.T) {
	large, small := harness.StartStepper(t, "zebra", "60"), harness.StartStepper(t, "ant\x1b[2J\xff", "20")
	term := open(t, fmt.Sprintf("%s top --interval 100ms %s %s", harness.Binary(t), large.PID(), small.PID()))
	term.shows(`Footprint 8[01]\.\d MiB, peak .*, 2 processes`)
	term.shows(`^ +6[01]\.\d MiB .* zebra\n +2[01]\.\d MiB .* ant\\x1b\[2J\\xff$`)

	term.press("b").shows(`change`)
	small.Say("orders 10")
	term.shows(`\+10\.\d MiB .* ant`)
	term.press("s", "s").shows(`▾change.*\n.* ant.*\n.* zebra`)
	if screen := term.press("/", "z", "e", "Enter").shows(`1 row for "ze"`); strings.Contains(screen, "ant") {
		t.Errorf("the filter kept too much:\n%s", screen)
	}

	term.press("Enter").shows(`› zebra *\n(?s:.*) ` + large.PID() + ` .* zebra`)
	term.press("Enter").shows(`^ +60\.\d MiB .* malloc/live`)
	term.press("Space").shows(`paused$`)
	large.Say("cache 30")
	large.Line()
	time.Sleep(500 * time.Millisecond)
	term.shows(`Footprint 6[01]\.\d MiB`)
	term.press("Space").shows(`^ +90\.\d MiB .* malloc/live`)

	term.tmux("resize-window", "-x", "44", "-y", "9")
	for line := range strings.Lines(term.shows(`\A.*\nFootprint.*\n.*footprint.*ledger\n(.*\n){5}.*q quit\n\z`)) {
		if utf8.RuneCountInString(line) > 45 {
			t.Errorf("too wide: %s", line)
		}
	}
	term.tmux("resize-window", "-x", "120", "-y", "40")
	term.press("Left", "Left").shows(`\A(.*\n){39}Enter open.*q quit\n\z`)

	large.Finish()
	small.Finish()
	term.shows(`The target has ended`)
	term.press("q").shows(`top exited with 0`)
}

func TestTheWholeMachineIsDividedIntoPrograms(t *testing.T) {
	testenv.Root(t)
	server := fmt.Sprintf(`%s -c "import os, time; held = b'x' * (100 << 20); os.fork(); os.fork(); time.sleep(600)"`, testenv.Program(t, "/usr/bin/python3"))
	script := filepath.Join(t.TempDir(), "machine.sh")
	if err := os.WriteFile(script, fmt.Appendf(nil, "%s &\nsleep 600 &\n%s top --interval 100ms\n", server, harness.Binary(t)), 0o600); err != nil {
		t.Fatal(err)
	}
	term := open(t, "unshare --pid --fork --kill-child --mount-proc sh "+script)
	// Four processes share the 100 MiB, so their RSS adds up to four times that.
	term.shows(`^ +10\d MiB .* 4 +4\d\d MiB  python3\n(?s:.*) sleep$`)
	term.press("Enter").shows(`  python3\n.*├─ python3\n(?s:.*)└─ python3`)
	term.press("C-c").shows(`top exited with 0`)
}

func TestWithoutATerminalItNamesAnotherCommand(t *testing.T) {
	result := harness.Try(t, harness.Command(t, "top", "1"))
	if harness.Says(t, result.Stderr, "use `memcensus snap 1 --table processes`"); result.Code() != 2 {
		t.Errorf("it exited with %d", result.Code())
	}
}
