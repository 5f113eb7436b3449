package python

import (
	"encoding/binary"
	"io"
	"path"
	"regexp"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/symbol/elffile"
	"github.com/memcensus/memcensus/internal/untrusted"
)

// The versions whose collector is known, as Py_Version has them. Those before 3.11 lack that variable.
const oldestRelease, newestRelease = 0x030b, 0x030d

// freeThreaded matches the file of a build without the GIL, whose collector has no generations.
var freeThreaded = regexp.MustCompile(`python3\.\d+t`)

// runtime is where a process has CPython.
type runtime struct {
	address uint64 // of _PyRuntime
	isKnown bool
}

// findRuntime returns nil for a process that has no CPython, or one older than 3.7.
func findRuntime(pid int, maps []model.Mapping) *runtime {
	for i := range maps {
		m := &maps[i]
		if name := path.Base(m.Path); m.Offset == 0 && (strings.HasPrefix(name, "python") || strings.HasPrefix(name, "libpython")) {
			if found := readRuntime(pid, m); found != nil {
				return found
			}
		}
	}
	return nil
}

func readRuntime(pid int, first *model.Mapping) *runtime {
	file, err := untrusted.Open(procfs.Path(pid, "root"), first.Path)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	library, err := elffile.New(file, elffile.NewBudget(1<<20))
	if err != nil {
		return nil
	}
	private := library.Variables("_Py")
	base, isLoaded := library.AddressOf(0)
	if private["Runtime"] == 0 || !isLoaded {
		return nil
	}
	return &runtime{first.Start - base + private["Runtime"], isKnownRelease(file, library) && !freeThreaded.MatchString(path.Base(first.Path))}
}

// isKnownRelease reads the version from the file, where constants lie as they do in memory.
func isKnownRelease(file io.ReaderAt, library *elffile.File) bool {
	variables := library.Variables("Py")
	address, hasVersion := variables["_Version"]
	if !hasVersion {
		_, isFrom38 := variables["PickleBuffer_Type"]
		return isFrom38
	}
	base, _ := library.AddressOf(0)
	var version [wordSize]byte
	_, _ = file.ReadAt(version[:], int64(address-base))
	release := binary.LittleEndian.Uint64(version[:]) >> 16
	return oldestRelease <= release && release <= newestRelease
}
