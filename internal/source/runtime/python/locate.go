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
const oldestRelease, newestRelease = 0x030b, 0x030e

// freeThreaded matches the file of a build without the GIL, whose collector has no generations.
var freeThreaded = regexp.MustCompile(`python3\.\d+t`)

// runtime says where a process has CPython, and how its collector is laid out.
type runtime struct {
	address uint64 // of _PyRuntime
	// layout is nil if the collector is not known.
	layout *layout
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
		found := &runtime{address: address}
		if isFound && !freeThreaded.MatchString(name) {
			found.layout = layoutOf(module)
		}
		module.Close()
		if isFound {
			return found
		}
	}
	return nil
}

func layoutOf(module *target.Module) *layout {
	const patchBits = 16 // the micro version, the level and the serial
	address, hasVersion := module.Lookup("Py_Version")
	if !hasVersion {
		if _, isFrom38 := module.Lookup("PyPickleBuffer_Type"); isFrom38 {
			return &classicLayout
		}
		return nil
	}
	var version [wordSize]byte
	_, err := module.ReadAt(version[:], int64(address))
	switch release := binary.LittleEndian.Uint64(version[:]) >> patchBits; {
	case err != nil || release < oldestRelease || release > newestRelease:
		return nil
	case release == newestRelease:
		return &layoutOf314
	}
	return &classicLayout
}
