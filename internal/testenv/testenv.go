// Package testenv finds what tests need from outside the repository. A missing program
// skips the test and says why; with CI=true it fails the test. Under -short it always skips.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// No test, and no program that one starts, may ask a developer's debuginfod servers or read their cache.
func init() {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "DEBUGINFOD_") {
			_ = os.Unsetenv(name)
		}
	}
	_ = os.Setenv("DEBUGINFOD_CACHE_PATH", os.DevNull)
}

// Unavailable ends a test that cannot run here: it skips, or with CI=true fails.
func Unavailable(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

// root is the main module's folder, found from where the test or benchmark started.
var root = func() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "cmd", "memcensus")); err == nil {
			break
		}
	}
	return dir
}()

// Repo returns the path of a file in the repository.
func Repo(elements ...string) string {
	return filepath.Join(append([]string{root}, elements...)...)
}

// Shared returns the path of a file in the folder of third-party samples, which lies beside the
// repository. A clone has no such folder, and then the test skips, in CI too.
func Shared(t testing.TB, name string) string {
	t.Helper()
	folder := Repo("..", "shared")
	if _, err := os.Stat(folder); err != nil {
		t.Skipf("needs the sample %s in a folder named shared beside the repository", name)
	}
	path := filepath.Join(folder, name)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("a sample is missing: %v", err)
	}
	return path
}

// Long skips the test under -short, which `make quick` sets, and gives the reason.
func Long(t testing.TB, reason string) {
	t.Helper()
	if testing.Short() {
		t.Skip("left out by -short: " + reason)
	}
}

// Program returns the path of a program, given its name or its full path.
func Program(t testing.TB, name string) string {
	t.Helper()
	Long(t, "it needs "+name)
	path, err := exec.LookPath(name)
	if err != nil {
		Unavailable(t, "needs %s; `make test` installs it when run as root", name)
	}
	return path
}

// Root ends the test unless it runs as root.
func Root(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		Unavailable(t, "needs root")
	}
}

// CompileC builds a C program or library with warnings as errors, and returns
// its path in dir.
func CompileC(t testing.TB, dir, source string, flags ...string) string {
	t.Helper()
	name := filepath.Base(source)
	output := filepath.Join(dir, name[:len(name)-len(filepath.Ext(name))])
	args := append([]string{"-O2", "-Wall", "-Wextra", "-Werror", "-pthread", "-o", output, source}, flags...)
	if text, err := exec.Command(Program(t, "gcc"), args...).CombinedOutput(); err != nil {
		t.Fatalf("compile %s: %v\n%s", name, err, text)
	}
	return output
}
