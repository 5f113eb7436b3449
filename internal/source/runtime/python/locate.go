package python

import (
	"encoding/binary"
	"path"
	"regexp"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/target"
)

// The versions whose collector is known, as Py_Version has them. Those before 3.11 lack that variable.
const oldestRelease, newestRelease = 0x030b, 0x030d

// freeThreaded matches the file of a build without the GIL, whose collector has no generations.
var freeThreaded = regexp.MustCompile(`python3\.\d+t`)

// runtime says where a process has CPython, and whether we know that version's collector.
type runtime struct {
	address uint64 // of _PyRuntime
	isKnown bool
}

// findRuntime returns nil for a process that has no CPython, or one older than 3.7.
func findRuntime(process target.Process, maps []model.Mapping) *runtime {
	for file, first := range target.Modules(maps) {
		name := path.Base(file)
		if !strings.HasPrefix(name, "python") && !strings.HasPrefix(name, "libpython") {
			continue
		}
		module, err := target.OpenModule(process, first)
		if err != nil {
			continue
		}
		address, isFound := module.Lookup("_PyRuntime")
		isKnown := isFound && isKnownRelease(module) && !freeThreaded.MatchString(name)
		module.Close()
		if isFound {
			return &runtime{address, isKnown}
		}
	}
	return nil
}

func isKnownRelease(module *target.Module) bool {
	const patchBits = 16 // the micro version, the level and the serial
	address, hasVersion := module.Lookup("Py_Version")
	if !hasVersion {
		_, isFrom38 := module.Lookup("PyPickleBuffer_Type")
		return isFrom38
	}
	var version [wordSize]byte
	_, err := module.ReadAt(version[:], int64(address))
	release := binary.LittleEndian.Uint64(version[:]) >> patchBits
	return err == nil && oldestRelease <= release && release <= newestRelease
}
