package chromium

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/memcensus/memcensus/internal/devtools"
	"github.com/memcensus/memcensus/internal/source"
)

var browserName = regexp.MustCompile(`^((ungoogled-)?chromium|(google-)?chrome|microsoft-edge|msedge|brave|vivaldi)` +
	`(-(browser|shell|headless-shell|stable|beta|dev|unstable))?$`)

// wrappers run the command in their arguments, and leave it their descriptors.
var wrappers = []string{"env", "timeout", "nice", "nohup", "setsid", "setpriv", "stdbuf", "taskset", "unshare"}

// oneShotSwitches make Chromium refuse to start with a debugging channel.
var oneShotSwitches = []string{"--dump-dom", "--screenshot", "--print-to-pdf"}

// isBrowser reports whether a program is Chromium, known by its name, or one of Electron, known by a
// file beside it.
func isBrowser(program string) bool {
	path, err := exec.LookPath(program)
	if err != nil {
		return false
	}
	resolved, _ := filepath.EvalSymlinks(path)
	_, err = os.Stat(filepath.Join(filepath.Dir(resolved), "chrome_100_percent.pak"))
	return err == nil || browserName.MatchString(filepath.Base(path))
}

func hasSwitch(args []string, names ...string) bool {
	return slices.ContainsFunc(args, func(arg string) bool {
		name, _, _ := strings.Cut(arg, "=")
		return slices.Contains(names, name)
	})
}

// withPipe returns a command line that starts a browser with --remote-debugging-pipe.
// It reports false for any other command, and for one with a channel of its own.
func withPipe(args []string) ([]string, bool) {
	at := slices.IndexFunc(args, isBrowser)
	if at < 0 || at > 0 && !slices.Contains(wrappers, filepath.Base(args[0])) ||
		hasSwitch(args, "--remote-debugging-port", "--remote-debugging-pipe") || hasSwitch(args, oneShotSwitches...) {
		return args, false
	}
	// Last, because an Electron application counts its arguments from the front.
	end := len(args)
	if dashes := slices.Index(args[at:], "--"); dashes >= 0 {
		end = at + dashes
	}
	return slices.Insert(slices.Clone(args), end, "--remote-debugging-pipe"), true
}

// Prepare implements source.Launcher. A browser gets a pipe to us, which unlike a port no other
// user can reach.
func (s *Source) Prepare(command *source.Command) error {
	newArgs, ok := withPipe(command.Args)
	if !ok {
		return nil
	}
	theirInput, toBrowser, inputErr := os.Pipe()
	fromBrowser, theirOutput, outputErr := os.Pipe()
	if err := errors.Join(inputErr, outputErr); err != nil {
		return err
	}
	// A browser quits when its input ends. With a writing end of its own, it outlives us.
	keepOpen, err := os.OpenFile("/proc/self/fd/"+strconv.Itoa(int(theirInput.Fd())), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	s.pipeFile, err = theirInput.Stat()
	if err != nil {
		return err
	}
	s.pipe = devtools.Pipe(fromBrowser, toBrowser)
	command.Args, command.Files = newArgs, []*os.File{theirInput, theirOutput, keepOpen}
	return nil
}
