package malloc

import (
	"bytes"
	"crypto/sha256"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	agent "github.com/memcensus/memcensus/agents/malloc"
	"github.com/memcensus/memcensus/internal/source/malloc/wire"
)

const (
	preloadVariable = "LD_PRELOAD"
	shimPrefix      = "memcensus-malloc-"
	// maxDirectoryBytes leaves room for a socket's name within the kernel's 108.
	maxDirectoryBytes = 80
)

// installation is the shim's place on disk. It stays there, because a process
// that outlives the recording would complain at each exec if it were gone.
type installation struct{ directory, path string }

func isShimPath(path string) bool { return strings.HasPrefix(filepath.Base(path), shimPrefix) }

// installShim puts the shim where every user can read it and no other can replace it.
func installShim(custom string) (installation, error) {
	library, err := readShim(custom)
	if err != nil {
		return installation{}, err
	}
	name := fmt.Sprintf("%s%.8x.so", shimPrefix, sha256.Sum256(library))
	var failures []error
	for _, parent := range installParents() {
		directory := filepath.Join(parent, fmt.Sprintf("memcensus-heap-%d", os.Geteuid()))
		path := filepath.Join(directory, name)
		if err = prepareDirectory(directory); err == nil {
			err = writeOnce(path, library)
		}
		if err == nil {
			return installation{directory, path}, nil
		}
		failures = append(failures, err)
	}
	return installation{}, fmt.Errorf("no place for the heap shim; set TMPDIR to a writable folder that allows programs to run:\n%w", errors.Join(failures...))
}

func readShim(custom string) ([]byte, error) {
	if custom == "" {
		if library := agent.Library(runtime.GOARCH); library != nil {
			return library, nil
		}
		return nil, fmt.Errorf("native heap profiling has no shim for %s yet, only for amd64: run without --heap", runtime.GOARCH)
	}
	library, err := os.ReadFile(custom)
	if err != nil {
		return nil, fmt.Errorf("read the heap shim: %w", err)
	}
	if file, err := elf.NewFile(bytes.NewReader(library)); err != nil || file.Type != elf.ET_DYN || !bytes.Contains(library, []byte(wire.SettingsVariable)) {
		return nil, fmt.Errorf("%s is not a heap shim: build one with `make -C agents/malloc`", custom)
	}
	return library, nil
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
