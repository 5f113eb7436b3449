package agentdir

import (
	"bytes"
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

// maxDirectoryBytes leaves room for a socket's name within the kernel's 108.
const maxDirectoryBytes = 80

// Install puts content where every user can read it and no other can replace it,
// and returns its path. The file's name is a hash between prefix and extension. It
// stays there, because processes that outlive the recording still look for it.
func Install(prefix, extension string, content []byte) (string, error) {
	name := fmt.Sprintf("%s%.8x%s", prefix, sha256.Sum256(content), extension)
	var failures []error
	for _, parent := range installParents() {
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
	return "", fmt.Errorf("set TMPDIR to a writable folder that allows programs to run:\n%w", errors.Join(failures...))
}

func installParents() []string {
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

func prepareDirectory(directory string) error {
	if !filepath.IsAbs(directory) || strings.ContainsAny(directory, ": $") || len(directory) > maxDirectoryBytes {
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
	defer os.Remove(file.Name())
	_, err = file.Write(content)
	if err = errors.Join(err, file.Chmod(0o755), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
