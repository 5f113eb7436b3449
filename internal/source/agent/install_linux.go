package agent

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// maxDirectoryBytes leaves room for a socket's name within the kernel's 108.
	maxDirectoryBytes = 80
	socketSuffix      = ".socket"
	// staleAfter is the age from which a socket that refuses is not just about to listen.
	staleAfter = time.Minute
)

// Install puts content where every user can read it and no other can replace it, and
// returns its path. Its hash goes between prefix and suffix. The file stays, because
// a process that outlives the recording may look for it at each exec.
func Install(prefix, suffix string, content []byte) (string, error) {
	name := fmt.Sprintf("%s%.8x%s", prefix, sha256.Sum256(content), suffix)
	var failures []error
	for _, parent := range installPlaces() {
		directory := filepath.Join(parent, fmt.Sprintf("memcensus-heap-%d", os.Geteuid()))
		path := filepath.Join(directory, name)
		err := prepareDirectory(directory)
		if err == nil {
			err = writeOnce(path, content)
		}
		if err == nil {
			return path, nil
		}
		failures = append(failures, err)
	}
	return "", fmt.Errorf("no place for the heap profiler; "+
		"set TMPDIR to a writable folder that allows programs to run (%w)", errors.Join(failures...))
}

// SocketPath returns a new name for a socket beside an installed file.
func SocketPath(installed string) string {
	directory := filepath.Dir(installed)
	removeStaleSockets(directory)
	return filepath.Join(directory, RandomName()+socketSuffix)
}

// RandomName returns 16 characters that nobody can guess, for a token or the name of a file.
func RandomName() string { return rand.Text()[:16] }

// removeStaleSockets clears up after recorders that were killed.
func removeStaleSockets(directory string) {
	paths, _ := filepath.Glob(filepath.Join(directory, "*"+socketSuffix))
	for _, path := range paths {
		if info, err := os.Lstat(path); err != nil || time.Since(info.ModTime()) < staleAfter {
			continue
		}
		probe, err := unix.Socket(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
		if err == nil {
			if errors.Is(unix.Connect(probe, &unix.SockaddrUnix{Name: path}), unix.ECONNREFUSED) {
				removeWithCompanions(path)
			}
			_ = unix.Close(probe)
		}
	}
}

// removeWithCompanions removes a socket and the files that are named after it.
func removeWithCompanions(socket string) {
	companions, _ := filepath.Glob(socket + ".*")
	for _, path := range append(companions, socket) {
		_ = os.Remove(path)
	}
}

// installPlaces returns the directories in which ours may be made, the best first.
func installPlaces() []string {
	parents := []string{"/tmp", "/dev/shm", os.TempDir()}
	if os.Geteuid() == 0 {
		// If /tmp were cleaned, anyone could put a library where root's daemons look for this one.
		parents = append([]string{"/var/cache"}, parents...)
	}
	if cache, err := os.UserCacheDir(); err == nil {
		parents = append(parents, cache)
	}
	return parents
}

// prepareDirectory makes a directory, and fails unless targets can safely load code from it.
func prepareDirectory(directory string) error {
	if !filepath.IsAbs(directory) || strings.ContainsAny(directory, ": $\"\\") || len(directory) > maxDirectoryBytes {
		return fmt.Errorf("%s: the loader cannot be given this path", directory)
	}
	if err := os.Mkdir(directory, 0o755); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	info, err := os.Lstat(directory)
	if err != nil {
		return err
	}
	if !info.IsDir() || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() || info.Mode()&0o022 != 0 {
		return fmt.Errorf("%s: another user could change it", directory)
	}
	var fs unix.Statfs_t
	if unix.Statfs(directory, &fs) == nil && fs.Flags&unix.ST_NOEXEC != 0 {
		return fmt.Errorf("%s: mounted noexec", directory)
	}
	return os.Chmod(directory, 0o755) // whatever the umask
}

func writeOnce(path string, content []byte) error {
	if present, err := os.ReadFile(path); err == nil && bytes.Equal(present, content) {
		// Cleaners of temporary files go by age.
		return os.Chtimes(path, time.Now(), time.Now())
	}
	file, err := os.CreateTemp(filepath.Dir(path), "new-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	_, err = file.Write(content)
	if err = errors.Join(err, file.Chmod(0o755), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
