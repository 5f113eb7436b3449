// Package android measures an app on a device or an emulator, through the program
// adb and the tools that Android itself has. Nothing is installed on the device.
package android

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	commandTimeout = time.Minute
	pullTimeout    = 10 * time.Minute
	maxOutputBytes = 256 << 20
)

// App is a package on a device.
type App struct {
	adb, serial, name string
}

// packageName also keeps what the device's shell would interpret out of our commands.
var packageName = regexp.MustCompile(`^[A-Za-z][\w.]*(:[\w.:]+)?$`)

// CheckPackage returns name if it can be that of a package, or of one of its processes.
func CheckPackage(name string) (string, error) {
	if !packageName.MatchString(name) {
		return "", fmt.Errorf("%q is not the name of a package, such as com.example.app; `adb shell pm list packages` lists them", name)
	}
	return name, nil
}

// Open returns the app of a name. Without a serial, adb chooses the device.
func Open(name, serial string) (*App, error) {
	if _, err := CheckPackage(name); err != nil {
		return nil, err
	}
	adb, err := exec.LookPath("adb")
	if err != nil {
		return nil, errors.New("--adb needs the program adb; install Android's platform tools (on Debian, the package adb) and put it on the PATH")
	}
	return &App{adb: adb, serial: serial, name: name}, nil
}

// errDevice marks a failure of adb itself, as against one of a command on the device.
var errDevice = errors.New("adb cannot reach the device")

// adbFixes has the advice for what adb says of a device.
var adbFixes = []struct {
	complaint *regexp.Regexp
	fix       string
}{
	{regexp.MustCompile(`more than one device`), "choose one with --adb-serial"},
	{regexp.MustCompile(`device (still )?(unauthorized|authorizing)`), "allow USB debugging in the dialog on its screen"},
	{regexp.MustCompile(`insufficient permissions for device`), "give your user access to the USB device"},
	{
		regexp.MustCompile(`no devices|device ('.*' )?not found|device (offline|still connecting)|error: closed|cannot connect to daemon`),
		"connect it with USB debugging on, and check `adb devices`",
	},
}

// limitedBuffer fails the command that overfills it.
type limitedBuffer struct{ content bytes.Buffer }

func (b *limitedBuffer) Write(p []byte) (int, error) {
	if b.content.Len()+len(p) > maxOutputBytes {
		return 0, fmt.Errorf("its output is over the limit of %d MiB", maxOutputBytes>>20)
	}
	return b.content.Write(p)
}

// run returns what a call of adb printed. Before Android 7 a command's failure shows
// only in that text, so callers check it too.
func (a *App) run(ctx context.Context, timeout time.Duration, args ...string) ([]byte, error) {
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if a.serial != "" {
		args = append([]string{"-s", a.serial}, args...)
	}
	var output, complaints limitedBuffer
	command := exec.CommandContext(limited, a.adb, args...)
	// The server that adb may start can keep the pipes open.
	command.Stdout, command.Stderr, command.WaitDelay = &output, &complaints, time.Second
	ignoreTerminal(command)
	err := command.Run()
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case limited.Err() != nil:
		return nil, fmt.Errorf("%w: it did not answer within %s; check `adb devices`", errDevice, timeout)
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return output.content.Bytes(), nil
	}
	for _, known := range adbFixes {
		if complaint := known.complaint.Find(complaints.content.Bytes()); complaint != nil {
			return nil, fmt.Errorf("%w (%s); %s", errDevice, complaint, known.fix)
		}
	}
	return nil, errors.New(gist(slices.Concat(complaints.content.Bytes(), output.content.Bytes(), []byte(err.Error()))))
}

func (a *App) shell(ctx context.Context, words ...string) ([]byte, error) {
	return a.run(ctx, commandTimeout, append([]string{"shell"}, words...)...)
}

// remove deletes a file of ours on the device, also after an interruption.
func (a *App) remove(ctx context.Context, path string) {
	_, _ = a.shell(context.WithoutCancel(ctx), "rm", "-f", path)
}

var exception = regexp.MustCompile(`\w+Exception: .*`)

// gist returns the line of a command's output that says what went wrong.
func gist(output []byte) string {
	if line := exception.Find(output); line != nil {
		output = line
	}
	line, _, _ := strings.Cut(strings.TrimSpace(string(output)), "\n")
	return fmt.Sprintf("%.200s", strings.TrimSpace(line))
}

// Process is one of an app's processes.
type Process struct {
	PID  int
	Name string
}

const maxProcesses = 256

// Processes returns the app's main process, and then those named PACKAGE:ROLE.
func (a *App) Processes(ctx context.Context) (_ []Process, err error) {
	// Before Android 8, ps lists all processes without -A, and none with it.
	var listing []byte
	for _, ps := range [][]string{{"ps", "-A"}, {"ps"}} {
		listing, err = a.shell(ctx, ps...)
		if errors.Is(err, errDevice) || bytes.Count(listing, []byte("\n")) > 1 {
			break
		}
	}
	if err != nil {
		return nil, err
	}
	return processesOf(a.name, string(listing)), nil
}

// processesOf picks an app's processes from the output of ps.
func processesOf(app, listing string) (processes []Process) {
	for line := range strings.Lines(listing) {
		words := strings.Fields(line)
		if len(words) < 3 || len(processes) == maxProcesses {
			continue
		}
		name := words[len(words)-1]
		isOfApp := packageName.MatchString(name) && (name == app || strings.HasPrefix(name, app+":"))
		if pid, err := strconv.Atoi(words[1]); err == nil && pid > 0 && isOfApp {
			processes = append(processes, Process{pid, name})
		}
	}
	slices.SortStableFunc(processes, func(a, b Process) int { return strings.Compare(a.Name, b.Name) })
	return processes
}

// Running is Processes for an app that must be running.
func (a *App) Running(ctx context.Context) ([]Process, error) {
	processes, err := a.Processes(ctx)
	if err == nil && len(processes) == 0 {
		err = fmt.Errorf("%s is not running on the device; start it, or check the name with `adb shell pm list packages`", a.name)
	}
	return processes, err
}

// pause waits, and reports whether ctx is still live.
func pause(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
	return ctx.Err() == nil
}
