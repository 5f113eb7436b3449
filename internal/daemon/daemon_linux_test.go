package daemon

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/daemon/serveconfig"
	"github.com/memcensus/memcensus/internal/source"
)

func write(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestTheTokenIsMadeOnceAndIsPrivate(t *testing.T) {
	path := filepath.Join(t.TempDir(), "token")
	first, err := storedToken(path)
	if err != nil || len(first) < 20 {
		t.Fatalf("got %q, %v", first, err)
	}
	if info, _ := os.Stat(path); info.Mode().Perm() != 0o600 {
		t.Errorf("its mode is %v", info.Mode())
	}
	if second, err := storedToken(path); second != first {
		t.Errorf("the second start has %q (%v), the first had %q", second, err, first)
	}
	if chosen, err := storedToken(write(t, path, " chosen\r\n")); chosen != "chosen" {
		t.Errorf("a token of the user's is read as %q (%v)", chosen, err)
	}
	if fresh, err := storedToken(write(t, path, "\n")); len(fresh) < 20 || fresh == first {
		t.Errorf("an empty file gives %q (%v)", fresh, err)
	}
	if _, err := storedToken(t.TempDir()); err == nil {
		t.Error("a file that cannot be read gives no error")
	}
}

func TestOneDaemonHasAFolderAtATime(t *testing.T) {
	dir := t.TempDir()
	lock, err := lockDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := lockDir(dir); err == nil || !strings.Contains(err.Error(), "another `memcensus serve` uses") {
		t.Errorf("a second lock gives %v", err)
	}
	_ = lock.Close()
	lock, err = lockDir(dir)
	if err != nil {
		t.Fatalf("the folder was not given back: %v", err)
	}
	_ = lock.Close()
}

func TestAReloadRefusesWhatNeedsARestart(t *testing.T) {
	t.Setenv("STATE_DIRECTORY", t.TempDir())
	config := Config{File: write(t, filepath.Join(t.TempDir(), "serve.toml"), "")}
	running, err := config.load()
	if err != nil {
		t.Fatal(err)
	}
	for text, refusal := range map[string]string{
		`interval = "5s"`:                   "",
		"[[target]]\nname = \"shop\"":       "",
		`listen = "127.0.0.1:1"`:            "only with a restart",
		`dir = "elsewhere"`:                 "only with a restart",
		`host = "other"`:                    "only with a restart",
		`clickhouse = "http://127.0.0.1:1"`: "only with a restart",
		`with-arguments = true`:             "only with a restart",
		"\ninterval = \"soon\"":             "serve.toml:2:",
	} {
		write(t, config.File, text)
		_, err := config.reload(running)
		if (err == nil) != (refusal == "") || err != nil && !strings.Contains(err.Error(), refusal) {
			t.Errorf("%q gives %v, want %q", text, err, refusal)
		}
	}
}

func TestFlagsOverrideTheFileAtEachReload(t *testing.T) {
	config := Config{
		File:     write(t, filepath.Join(t.TempDir(), "serve.toml"), `host = "first"`),
		Override: func(c *serveconfig.Config) { c.Host, c.Dir = "flag", "/state" },
	}
	running, err := config.load()
	if err != nil {
		t.Fatal(err)
	}
	write(t, config.File, "host = \"second\"\ninterval = \"5s\"")
	if next, err := config.reload(running); err != nil || next.Host != "flag" ||
		next.Interval.Duration != 5*time.Second {
		t.Errorf("got %+v, %v", next, err)
	}
}

func TestAReloadCannotTurnProfilersOnTheWholeHost(t *testing.T) {
	t.Setenv("STATE_DIRECTORY", t.TempDir())
	file := write(t, filepath.Join(t.TempDir(), "serve.toml"), "[[target]]\nname = \"shop\"")
	config := Config{File: file, Heap: &source.HeapOptions{}}
	running, err := config.load()
	if err != nil {
		t.Fatal(err)
	}
	write(t, file, "")
	if _, err := config.reload(running); err == nil || !strings.Contains(err.Error(), "every process of the host") {
		t.Errorf("got %v", err)
	}
}

func TestTheLogHasOneLineAndNoSecret(t *testing.T) {
	var out strings.Builder
	newLog(&out).Error("failed", "error", errors.New("cannot read \"db --password=hunter2\"\n\x1b[2J"))
	line := out.String()
	if strings.Contains(line, "hunter2") || strings.Contains(line, "\x1b") || strings.Count(line, "\n") != 1 ||
		!strings.Contains(line, `level=ERROR msg=failed error="cannot read`) {
		t.Errorf("the log has %q", line)
	}
}
