package top

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestEveryKey(t *testing.T) {
	large, small := harness.StartStepper(t, "zebra", "60"), harness.StartStepper(t, "ant\x1b[2J\xff", "20")
	term := harness.OpenTerminal(t, fmt.Sprintf("%s top --interval 100ms %s %s", harness.Binary(t), large.PID(), small.PID()))
	term.Shows(`Footprint 8[01]\.\d MiB, peak .*, 2 processes`)
	term.Shows(`^ +6[01]\.\d MiB .* zebra\n +2[01]\.\d MiB .* ant\\x1b\[2J\\xff$`)

	term.Press("b").Shows(`change`)
	small.Say("orders 10")
	term.Shows(`\+10\.\d MiB .* ant`)
	term.Press("s", "s").Shows(`▾change.*\n.* ant.*\n.* zebra`)
	if screen := term.Press("/", "z", "e", "Enter").Shows(`1 row for "ze"`); strings.Contains(screen, "ant") {
		t.Errorf("the filter kept too much:\n%s", screen)
	}

	term.Press("Enter").Shows(`› zebra *\n(?s:.*) ` + large.PID() + ` .* zebra`)
	term.Press("Enter").Shows(`^ +60\.\d MiB .* malloc/live`)
	term.Press("Space").Shows(`paused$`)
	large.Say("cache 30")
	large.Line()
	time.Sleep(500 * time.Millisecond)
	term.Shows(`Footprint 6[01]\.\d MiB`)
	term.Press("Space").Shows(`^ +90\.\d MiB .* malloc/live`)

	term.Tmux("resize-window", "-x", "44", "-y", "9")
	for line := range strings.Lines(term.Shows(`\A.*\nFootprint.*\n.*footprint.*ledger\n(.*\n){5}.*q quit\n\z`)) {
		if utf8.RuneCountInString(line) > 45 {
			t.Errorf("too wide: %s", line)
		}
	}
	term.Tmux("resize-window", "-x", "120", "-y", "40")
	term.Press("Left", "Left").Shows(`\A(.*\n){39}Enter open.*q quit\n\z`)

	large.Finish()
	small.Finish()
	term.Shows(`The target has ended`)
	term.Press("q").Shows(`it exited with 0`)
}

func TestTheWholeMachineIsDividedIntoPrograms(t *testing.T) {
	testenv.Root(t)
	server := fmt.Sprintf(`%s -c "import os, time; held = b'x' * (100 << 20); os.fork(); os.fork(); time.sleep(600)"`, testenv.Program(t, "/usr/bin/python3"))
	script := filepath.Join(t.TempDir(), "machine.sh")
	if err := os.WriteFile(script, fmt.Appendf(nil, "%s &\nsleep 600 &\n%s top --interval 100ms\n", server, harness.Binary(t)), 0o600); err != nil {
		t.Fatal(err)
	}
	term := harness.OpenTerminal(t, "unshare --pid --fork --kill-child --mount-proc sh "+script)
	// Four processes share the 100 MiB, so their RSS adds up to four times that.
	term.Shows(`^ +10\d MiB .* 4 +4\d\d MiB  python3\n(?s:.*) sleep$`)
	term.Press("Enter").Shows(`  python3\n.*├─ python3\n(?s:.*)└─ python3`)
	term.Press("C-c").Shows(`it exited with 0`)
}

func TestWithoutATerminalItNamesAnotherCommand(t *testing.T) {
	result := harness.Try(t, harness.Command(t, "top", "1"))
	harness.Says(t, result.Stderr, "use `memcensus snap 1 --table processes`")
	if result.Code() != 2 {
		t.Errorf("it exited with %d", result.Code())
	}
}
