package daemon

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/untrusted"
)

// stateDir returns the absolute path of the folder for the recordings and the token.
func stateDir(given string) (string, error) {
	if dir := cmp.Or(given, os.Getenv("STATE_DIRECTORY")); dir != "" { // systemd sets it
		return filepath.Abs(dir)
	}
	if os.Geteuid() == 0 {
		return "/var/lib/memcensus", nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", errors.New("this user has no home for the recordings; give --dir")
	}
	state := cmp.Or(os.Getenv("XDG_STATE_HOME"), filepath.Join(home, ".local", "state"))
	return filepath.Join(state, "memcensus"), nil
}

// lockDir keeps other daemons out of a folder until the result is closed.
func lockDir(dir string) (io.Closer, error) {
	lock, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if errors.Is(unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
		_ = lock.Close()
		return nil, fmt.Errorf("another `memcensus serve` uses %s; stop it, or give --dir another folder", dir)
	}
	return lock, nil
}

// storedToken returns the token in a file. It makes one the first time, so that a scraper's setting
// outlasts a restart.
func storedToken(path string) (string, error) {
	const maxTokenBytes = 4 << 10
	var stored []byte
	file, err := untrusted.OpenOutput(path, os.O_RDONLY, 0)
	if err == nil {
		stored, err = io.ReadAll(io.LimitReader(file, maxTokenBytes))
		_ = file.Close()
	}
	token := strings.TrimSpace(string(stored))
	if token == "" && (err == nil || errors.Is(err, fs.ErrNotExist)) {
		token = rand.Text()
		file, err = untrusted.OpenOutput(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if err == nil {
			_, err = file.WriteString(token + "\n")
			err = errors.Join(err, file.Close())
		}
	}
	return token, err
}
