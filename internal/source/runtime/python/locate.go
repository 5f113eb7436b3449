package python

import (
	"errors"
	"path"
	"regexp"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/target"
)

// leastVariables is less than the initialized variables of any interpreter take up.
const leastVariables = 128 << 10

// freeThreaded matches the file of a build without the GIL, whose collector has no generations.
var freeThreaded = regexp.MustCompile(`python3\.\d+t`)

// runtime says where a process has CPython, and how that is laid out.
type runtime struct {
	address uint64 // of _PyRuntime
	// layout is nil if the collector is not known.
	layout *layout
	// objects is nil if those are not known, and uncountable then says why.
	objects     *objectLayout
	uncountable error
}

// finder looks for CPython in the modules of one process, and opens none of them twice.
type finder struct{ opened map[model.FileID]bool }

// find returns nil for a process that has no CPython, or one older than 3.7. The interpreter may be linked into
// a program or a library of any name.
func (f *finder) find(process target.Process, maps []model.Mapping) *runtime {
	hasVariables := map[model.FileID]bool{}
	for i := range maps {
		if m := &maps[i]; m.File.Inode != 0 && m.Perms == model.PermRead|model.PermWrite && m.Size >= leastVariables {
			hasVariables[m.File] = true
		}
	}
	for file, first := range target.Modules(maps) {
		if !hasVariables[first.File] || f.opened[first.File] {
			continue
		}
		if f.opened == nil {
			f.opened = map[model.FileID]bool{}
		}
		f.opened[first.File] = true
		module, err := target.OpenModule(process, first)
		if err != nil {
			continue
		}
		found := runtimeIn(module, path.Base(file))
		module.Close()
		if found != nil {
			return found
		}
	}
	return nil
}

func runtimeIn(module *target.Module, name string) *runtime {
	address, isFound := module.Lookup("_PyRuntime")
	if !isFound {
		return nil
	}
	found, release := &runtime{address: address}, releaseOf(module)
	found.objects, found.uncountable = objectLayoutOf(module, address, release)
	switch {
	case freeThreaded.MatchString(name) || errors.Is(found.uncountable, errFreeThreaded):
	case release == release314:
		found.layout = &layoutOf314
	case release >= release38 && release < release314:
		found.layout = &classicLayout
	}
	return found
}

// releaseOf returns 0 for one that is older than 3.8. It does not tell that from 3.9.
func releaseOf(module *target.Module) uint64 {
	const patchBits = 16 // the micro version, the level and the serial
	if address, hasVersion := module.Lookup("Py_Version"); hasVersion {
		var version [wordSize]byte
		_, _ = module.ReadAt(version[:], int64(address))
		return wordAt(version[:], 0) >> patchBits
	}
	if _, isFrom310 := module.Lookup("PyIter_Send"); isFrom310 {
		return release310
	}
	if _, isFrom38 := module.Lookup("PyPickleBuffer_Type"); isFrom38 {
		return release38
	}
	return 0
}

// isPyPy reports whether a process runs that other interpreter.
func isPyPy(maps []model.Mapping) bool {
	for file := range target.Modules(maps) {
		if strings.HasPrefix(path.Base(file), "libpypy") {
			return true
		}
	}
	return false
}
