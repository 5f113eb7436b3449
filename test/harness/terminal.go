package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/testenv"
)

// Terminal is a tmux server of its own with one window.
type Terminal struct {
	t      testing.TB
	socket string
}

// OpenTerminal runs a shell script in 80 by 24 cells. At its end the screen says "it exited with N".
func OpenTerminal(t testing.TB, script string) Terminal {
	term := Terminal{t, filepath.Join(Dir(t), "tmux")}
	term.Tmux("-f", os.DevNull, "new-session", "-d", "-x", "80", "-y", "24", script+`; echo "it exited with $?"; sleep 600`)
	t.Cleanup(func() { term.Tmux("kill-server") })
	return term
}

// Tmux runs a command of tmux, and returns what it printed.
func (term Terminal) Tmux(args ...string) string {
	command := exec.Command(testenv.Program(term.t, "tmux"), append([]string{"-u", "-S", term.socket}, args...)...)
	command.Env = append(os.Environ(), "SHELL=/bin/sh", "LC_ALL=C.UTF-8")
	return Run(term.t, command).Stdout
}

// Press types keys, by tmux's names.
func (term Terminal) Press(keys ...string) Terminal {
	term.Tmux(append([]string{"send-keys"}, keys...)...)
	return term
}

// Shows waits for the screen to match, and returns it.
func (term Terminal) Shows(pattern string) (screen string) {
	term.t.Helper()
	for deadline := time.Now().Add(timeout); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		screen = term.Tmux("capture-pane", "-p")
		if regexp.MustCompile("(?m)" + pattern).MatchString(screen) {
			return screen
		}
	}
	term.t.Fatalf("the screen never matched %s:\n%s", pattern, screen)
	return ""
}
