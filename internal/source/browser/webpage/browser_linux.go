package webpage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/memcensus/memcensus/internal/devtools"
)

// programs are the names under which Chromium is looked for.
var programs = []string{"chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome"}

var switches = []string{
	"--headless", "--remote-debugging-pipe", "--disable-gpu", "--no-first-run",
	"--disable-background-networking", "--disable-component-update", "--disable-sync", "--password-store=basic",
	// Without this, a headless browser runs a renderer for its address bar.
	"--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup",
}

// Launch says how to start a browser.
type Launch struct {
	Program  string // empty to look for one
	Switches []string
}

// Browser is a headless Chromium of our own, with a new profile.
type Browser struct {
	*devtools.Conn
	PID      int
	Warnings []string
	dir      string
	exited   chan struct{}
}

func (l Launch) find() (string, error) {
	if l.Program != "" {
		path, err := exec.LookPath(l.Program)
		if err != nil {
			return "", fmt.Errorf("cannot run the browser %s: %w", l.Program, errors.Unwrap(err))
		}
		return path, nil
	}
	for _, name := range programs {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("found no Chromium or Chrome on the PATH; " +
		"install one (apt install chromium), or name it with --chromium")
}

// Start starts the browser and waits until it answers.
func (l Launch) Start(ctx context.Context, options Options) (*Browser, error) {
	program, err := l.find()
	if err != nil {
		return nil, err
	}
	b := &Browser{exited: make(chan struct{})}
	b.dir, err = os.MkdirTemp("", "memcensus-page-")
	if err != nil {
		return nil, err
	}
	args := append(slices.Clone(switches), "--user-data-dir="+filepath.Join(b.dir, "profile"))
	if options.Eager {
		args = append(args, "--enable-blink-features=ForceEagerMeasureMemory")
	}
	if os.Geteuid() == 0 && !slices.Contains(l.Switches, "--no-sandbox") {
		args = append(args, "--no-sandbox")
		b.Warnings = append(b.Warnings, "Chromium has no sandbox when run by root; "+
			"measure pages that you do not trust as another user")
	}
	if err := b.spawn(exec.Command(program, slices.Concat(args, l.Switches, []string{"about:blank"})...)); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot run the browser: %w", err), os.RemoveAll(b.dir))
	}

	ctx, cancel := within(ctx, max(options.Timeout, time.Minute))
	defer cancel()
	if err := b.Call(ctx, "Browser.getVersion", nil, nil); err != nil {
		defer b.Stop()
		if errors.Is(err, devtools.ErrClosed) {
			return nil, fmt.Errorf("%s ended without answering as a Chromium does%s", program, b.exitReason())
		}
		return nil, fmt.Errorf("%s did not start: %w", program, errors.Unwrap(err))
	}
	return b, nil
}

func (b *Browser) spawn(command *exec.Cmd) error {
	theirInput, toBrowser, inputErr := os.Pipe()
	fromBrowser, theirOutput, outputErr := os.Pipe()
	log, logErr := os.Create(filepath.Join(b.dir, "log"))
	if err := errors.Join(inputErr, outputErr, logErr); err != nil {
		return err
	}
	b.Conn = devtools.Pipe(fromBrowser, toBrowser)
	command.Stderr, command.ExtraFiles = log, []*os.File{theirInput, theirOutput}
	// Its sockets and crash reports go where Stop removes them.
	command.Env = append(os.Environ(), "TMPDIR="+b.dir, "BREAKPAD_DUMP_LOCATION="+b.dir)
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := errors.Join(command.Start(), theirInput.Close(), theirOutput.Close(), log.Close()); err != nil {
		b.Close()
		return err
	}
	b.PID = command.Process.Pid
	go func() {
		_ = command.Wait()
		close(b.exited)
	}()
	return nil
}

var logPrefix = regexp.MustCompile(`^\[[^]]*\] *`)

// exitReason returns the line of the browser's log that best says why it ended.
func (b *Browser) exitReason() string {
	log, _ := os.ReadFile(filepath.Join(b.dir, "log"))
	var fatal, last string
	for line := range strings.Lines(string(log)) {
		line = strings.TrimSpace(line)
		if strings.Contains(line, "No usable sandbox") {
			return ": this machine does not let it make its sandbox; for a page that you trust, add `-- --no-sandbox`"
		}
		if fatal == "" && strings.Contains(line, ":FATAL:") {
			fatal = line
		}
		last = cmp.Or(line, last)
	}
	if last == "" {
		return ""
	}
	return fmt.Sprintf("; it said: %.200s", logPrefix.ReplaceAllString(cmp.Or(fatal, last), ""))
}

// Stop ends the browser and removes its profile.
func (b *Browser) Stop() {
	// It has nothing to save. The group is still its own while any of it is left.
	select {
	case <-b.exited:
	default:
		_ = syscall.Kill(-b.PID, syscall.SIGKILL)
		<-b.exited
	}
	b.Close()
	// A child that is dying may still add a file.
	const mostTries, pause = 20, 50 * time.Millisecond
	for tries := 0; os.RemoveAll(b.dir) != nil && tries < mostTries; tries++ {
		time.Sleep(pause)
	}
}
