package hotspot

import (
	"errors"
	"fmt"
	"os"
	"path"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/untrusted"
)

// ErrNotJVM reports a process that has not loaded a JVM.
var ErrNotJVM = errors.New("it is not a JVM")

const deleted = " (deleted)"

// IsJVM reports whether these are the mappings of a process that has loaded a JVM.
func IsJVM(maps []model.Mapping) bool { return findLibrary(maps) != nil }

// findLibrary returns the first mapping of libjvm.so, provided that it is loaded
// as code. A program that only reads the file is no JVM.
func findLibrary(maps []model.Mapping) (first *model.Mapping) {
	for i := range maps {
		switch m := &maps[i]; {
		case !strings.HasSuffix(strings.TrimSuffix(m.Path, deleted), "/libjvm.so"):
			continue
		case m.Offset == 0:
			first = m
		}
		if first != nil && maps[i].Perms&model.PermExec != 0 {
			return first
		}
	}
	return nil
}

// findCountersFile goes by what the JVM maps, so a file that a dead JVM of the same
// pid left behind is never taken.
func findCountersFile(maps []model.Mapping) *model.Mapping {
	const own = model.PermRead | model.PermWrite | model.PermShared // tools map other JVMs' files to read
	for i := range maps {
		if m := &maps[i]; m.Perms == own && strings.Contains(m.Path, "/hsperfdata_") && strings.HasPrefix(path.Base(path.Dir(m.Path)), "hsperfdata_") {
			return m
		}
	}
	return nil
}

// openMapped opens the file that a process maps. Its path may by now lead anywhere,
// so nothing is opened before it is known to be that file.
func openMapped(pid int, m *model.Mapping) (*os.File, error) {
	cause := errors.New("it has been deleted or replaced")
	// A path is printed from our root if the process shares our mounts, as after chroot.
	for _, root := range []string{procfs.Path(pid, "root"), ""} {
		file, err := untrusted.OpenInode(root, m.Path, m.File.Inode)
		if err == nil {
			return file, nil
		} else if errors.Is(err, os.ErrPermission) {
			cause = err
		}
	}
	return nil, fmt.Errorf("open %s: %w", strings.TrimSuffix(m.Path, deleted), cause)
}
