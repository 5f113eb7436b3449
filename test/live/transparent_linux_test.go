package live

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

// eachWayToRun tests with and without tracing.
func eachWayToRun(t *testing.T, test func(t *testing.T, run []string)) {
	for name, flags := range map[string][]string{"plain": nil, "every-process": {"--every-process"}} {
		t.Run(name, func(t *testing.T) {
			test(t, append(append([]string{harness.Binary(t), "run", "-q", "--force", "-o", newFile(t)}, flags...), "--"))
		})
	}
}

func under(run []string, args ...string) *exec.Cmd {
	words := append(append([]string{}, run...), args...)
	return exec.Command(words[0], words[1:]...)
}

func TestStreamsAndStatusAreTheCommands(t *testing.T) {
	eachWayToRun(t, func(t *testing.T, run []string) {
		for _, script := range []string{
			"tr a-z A-Z; echo problem >&2; exit 42",
			"exit 125",
			"kill -TERM $$", "kill -KILL $$", "kill -INT $$", "ulimit -c 0; kill -SEGV $$", "kill -USR1 $$", "kill -PIPE $$",
			"grep -E '^Sig(Ign|Blk)' /proc/self/status; ulimit -n; umask; ls /proc/self/fd; cat <&3",
		} {
			var results [2]harness.Result
			for i, command := range []*exec.Cmd{exec.Command("sh", "-c", script), under(run, "sh", "-c", script)} {
				extra, err := os.Open("/etc/passwd")
				if err != nil {
					t.Fatal(err)
				}
				command.Stdin, command.ExtraFiles = strings.NewReader("input\n"), []*os.File{extra}
				results[i] = harness.Try(t, command)
				results[i].Status &^= 0x80 // whether a core was dumped
				_ = extra.Close()
			}
			if results[0] != results[1] {
				t.Errorf("%s:\nalone %+v\nunder %+v", script, results[0], results[1])
			}
		}
	})
}

func TestIgnoredSignalsStayIgnored(t *testing.T) {
	show := "grep SigIgn /proc/self/status"
	for _, wrap := range []string{"nohup %s", "%s & wait"} {
		alone := harness.Run(t, exec.Command("sh", "-c", fmt.Sprintf(wrap, show))).Stdout
		run := harness.Binary(t) + " run -q -o " + newFile(t) + " " + show
		if under := harness.Run(t, exec.Command("sh", "-c", fmt.Sprintf(wrap, run))).Stdout; under != alone {
			t.Errorf("%s: %q alone, %q under run", wrap, alone, under)
		}
	}
}

func TestAPipeClosesWhenTheCommandClosesIt(t *testing.T) {
	// cat must end, and so let the first command go on, while run is still there.
	script := `mkfifo f; "$0" run -q -o r sh -c 'exec >&-; cat f >/dev/null' | { cat; echo closed >f; }`
	command := exec.Command("sh", "-c", script, harness.Binary(t))
	command.Dir = t.TempDir()
	harness.Run(t, command)
}

// counter prints each signal that it gets, as its handler runs.
const counter = `
import os, signal, sys
for s in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2):
    signal.signal(s, lambda n, _: os.write(1, b"got %d\n" % n))
print("ready", flush=True)
sys.stdin.readline()
`

func TestEachSignalArrivesExactlyOnce(t *testing.T) {
	eachWayToRun(t, func(t *testing.T, run []string) {
		recorder := harness.Start(t, under(run, testenv.Program(t, "/usr/bin/python3"), "-c", counter))
		recorder.Line()
		pid := recorder.Process.Pid
		for _, c := range []struct {
			to     int
			signal syscall.Signal
		}{{pid, syscall.SIGTERM}, {-pid, syscall.SIGINT}, {pid, syscall.SIGHUP}, {-pid, syscall.SIGUSR1}} {
			// Signals are relayed in order, so a repeat would come before SIGUSR2.
			for _, send := range [][2]int{{c.to, int(c.signal)}, {pid, int(syscall.SIGUSR2)}} {
				if err := syscall.Kill(send[0], syscall.Signal(send[1])); err != nil {
					t.Fatal(err)
				}
				if got, want := recorder.Line(), fmt.Sprint("got ", send[1]); got != want {
					t.Fatalf("after %v to %d: %q, want %q", c.signal, c.to, got, want)
				}
			}
		}
		if result := recorder.Finish(); result.Code() != 0 {
			t.Errorf("run ended with %v", result)
		}
	})
}

// terminal is an interactive shell on a pseudo-terminal.
type terminal struct {
	t      *testing.T
	master *os.File
	mutex  sync.Mutex
	screen string
}

func openTerminal(t *testing.T) *terminal {
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	if err != nil {
		testenv.Unavailable(t, "needs a pseudo-terminal: %v", err)
	}
	index, _ := unix.IoctlGetUint32(int(master.Fd()), unix.TIOCGPTN)
	_ = unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0)
	_ = unix.IoctlSetWinsize(int(master.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: 31, Col: 333})
	slave, err := os.OpenFile(fmt.Sprint("/dev/pts/", index), os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer slave.Close()
	shell := exec.Command(testenv.Program(t, "bash"), "--norc", "--noediting", "-i")
	shell.Stdin, shell.Stdout, shell.Stderr = slave, slave, slave
	shell.Env = []string{"PS1=prompt> ", "TERM=xterm", "LC_ALL=C", "HISTFILE=", "PATH=" + os.Getenv("PATH")}
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	if err := shell.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _, _ = shell.Process.Signal(syscall.SIGHUP), shell.Wait(), master.Close() })

	term := &terminal{t: t, master: master}
	go func() {
		for buffer := make([]byte, 4096); ; {
			n, err := master.Read(buffer)
			if err != nil {
				return
			}
			term.mutex.Lock()
			term.screen += string(buffer[:n])
			term.mutex.Unlock()
		}
	}()
	term.expect("", "prompt> ")
	return term
}

// expect types keys, and waits for a pattern in what appears after the last match.
func (term *terminal) expect(keys, pattern string) {
	term.t.Helper()
	if _, err := term.master.WriteString(keys); err != nil {
		term.t.Fatal(err)
	}
	defer func() {
		if term.t.Failed() {
			term.t.Logf("the screen: %q", term.screen)
		}
	}()
	harness.Eventually(term.t, "the terminal shows "+pattern, func() bool {
		term.mutex.Lock()
		defer term.mutex.Unlock()
		match := regexp.MustCompile("(?s)" + pattern).FindStringIndex(term.screen)
		if match != nil {
			term.screen = term.screen[match[1]:]
		}
		return match != nil
	})
}

func TestATerminalProgramKeepsItsTerminal(t *testing.T) {
	eachWayToRun(t, func(t *testing.T, run []string) {
		script := filepath.Join(t.TempDir(), "ask")
		text := `stty size; while read -r word </dev/tty; do echo "<$word>"; done`
		if err := os.WriteFile(script, []byte(text), 0o700); err != nil { // no "#!" line either
			t.Fatal(err)
		}
		term := openTerminal(t)
		term.expect(strings.Join(run, " ")+" "+script+"\n", "31 333")
		term.expect("one\n", "<one>")
		term.expect("\x1a", "Stopped.*prompt> ")
		term.expect("echo status=$?\n", "status=148")
		term.expect("bg; wait %1; echo status=$?\n", "status=149") // it reads, and is stopped again
		term.expect("fg\n", "memcensus run")
		term.expect("two\n", "<two>")
		term.expect("\x03", "prompt> ")
		term.expect("echo status=$?\n", "status=130")
		term.expect(strings.Join(run, " ")+" sh -c 'kill -STOP $$; exit 3'\n", "Stopped.*prompt> ")
		term.expect("fg; echo status=$?\n", "status=3")
	})
}

func TestCtrlCStillGivesTheAnswer(t *testing.T) {
	term := openTerminal(t)
	file := newFile(t)
	term.expect(fmt.Sprintln(harness.Binary(t), "run --interval 50ms -o", file, harness.Workload(t, "hardcase.c"), "plain"), `\n\d+\r`)
	harness.WaitForDump(t, file)
	term.expect("\x03", "\x1b\\[1mPeak footprint 64.*killed by SIGINT.*prompt> ")

	pid := ready(t, hardcase(t, "plain"))
	term.expect(fmt.Sprintln("NO_COLOR=1", harness.Binary(t), "record --force -o", file, pid), "recording 1 process, now 64")
	term.expect("\x03", "\\[KPeak footprint 64[^\x1b]*prompt> ")
	term.expect("echo status=$?\n", "status=0")
}
