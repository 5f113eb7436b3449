// Package supervise starts a command and waits for it, so that its streams,
// terminal, signals and exit status are what they would be without us.
package supervise

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// The exit codes of env(1) for a command that did not start.
const (
	CodeCannotExecute = 126
	CodeNotFound      = 127
)

// StartError says why a command did not start.
type StartError struct {
	Code    int
	Message string
}

func (e *StartError) Error() string { return e.Message }

// Resolve finds the program that a shell would run for name.
func Resolve(name string) (string, error) {
	path, err := exec.LookPath(name)
	if _, hasPath := os.LookupEnv("PATH"); !hasPath && !strings.Contains(name, "/") {
		for _, dir := range []string{"/bin/", "/usr/bin/"} { // execvp's default
			if path, _ := exec.LookPath(dir + name); path != "" {
				return path, nil
			}
		}
	}
	if err == nil || errors.Is(err, exec.ErrDot) {
		return path, nil
	}
	if strings.Contains(name, "/") {
		return "", startError(name, errors.Unwrap(err))
	}
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil && info.Mode().IsRegular() {
			return "", startError(filepath.Join(dir, name), fs.ErrPermission)
		}
	}
	hint := "check its spelling and PATH"
	if strings.Contains(name, " ") {
		hint = "give its words as separate arguments, or run it with sh -c"
	}
	return "", &StartError{CodeNotFound, fmt.Sprintf("command %q not found; %s", name, hint)}
}

func startError(path string, cause error) error {
	fail := func(code int, why string) error {
		return &StartError{code, fmt.Sprintf("cannot run %q: %s", path, why)}
	}
	_, statErr := os.Stat(path)
	switch {
	case errors.Is(cause, fs.ErrNotExist) && statErr == nil:
		return fail(CodeNotFound,
			"its interpreter or loader is missing; check its first line, and that lines do not end in CRLF")
	case errors.Is(cause, fs.ErrNotExist):
		return fail(CodeNotFound, "no such file; check the path")
	case errors.Is(cause, syscall.EISDIR):
		return fail(CodeCannotExecute, "it is a directory; give a program")
	case errors.Is(cause, fs.ErrPermission):
		return fail(CodeCannotExecute, "permission denied; make it executable with chmod +x")
	}
	return fail(CodeCannotExecute, cause.Error())
}
