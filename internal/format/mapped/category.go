package mapped

import (
	"path"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
)

// categoriesByName maps the start of a mapping's name to its category. All but the first few
// exist only on kernels that let programs name their mappings.
var categoriesByName = []struct{ prefix, category string }{
	{"[heap]", model.CategoryMalloc},
	{"[stack", model.CategoryStacks},
	{"[vdso]", model.CategoryCode},
	{"[vvar", model.CategoryCode},
	{"[vsyscall]", model.CategoryCode},
	{"[anon:libc_malloc", model.CategoryMalloc},
	{"[anon:scudo:", model.CategoryMalloc},
	{"[anon: glibc: malloc", model.CategoryMalloc},
	{"[anon: glibc: pthread stack", model.CategoryStacks},
	{"[anon:stack_and_tls:", model.CategoryStacks},
	{"[anon:dalvik-", wellknown.Java},
	{"[anon: Go:", wellknown.Go},
	{"[anon:v8", wellknown.V8},
}

const (
	arenaSize    = 64 << 20 // glibc aligns each further malloc arena to this
	maxGuardSize = 1 << 20
	// mmapAreaSpan bounds how far from libc the kernel places mappings. Runtimes
	// that choose their own addresses lie further off.
	mmapAreaSpan = 1 << 40
)

// Assign sets the category of each mapping that has none yet, from its name, its shape and its
// neighbours. What it cannot tell stays "anonymous". stackPointers holds those
// of the process's threads, as far as they are known.
func Assign(maps []model.Mapping, stackPointers []uint64) {
	executables := map[model.FileID]bool{}
	var glibc uint64
	for i := range maps {
		m := &maps[i]
		if m.Perms&model.PermExec == 0 || !isFile(m) {
			continue
		}
		executables[m.File] = true
		name := path.Base(m.Path)
		if strings.HasPrefix(name, "libc.so.6") || strings.HasPrefix(name, "libc-2.") {
			glibc = m.Start
		}
	}
	hasOpenArena := false
	for i := 0; i < len(maps) && glibc != 0 && !hasOpenArena; i++ {
		hasOpenArena = !maps[i].NoReserve && isArena(maps, i, glibc, false)
	}
	for i := range maps {
		switch m := &maps[i]; {
		case m.Category != "":
		case isFile(m) && executables[m.File]:
			m.Category = model.CategoryCode
		case isFile(m):
			m.Category = model.CategoryFile
		case m.Path != "":
			m.Category = categoryOfName(m.Path)
		case glibc != 0 && isArena(maps, i, glibc, hasOpenArena):
			m.Category = model.CategoryMalloc
		case isThreadStack(maps, i, stackPointers):
			m.Category = model.CategoryStacks
		default:
			m.Category = model.CategoryAnonymous
		}
	}
}

// isFile reports whether a mapping is of a file. A private one of /dev/zero has a path and an
// inode but is plain anonymous memory.
func isFile(m *model.Mapping) bool {
	return m.Path != "" && m.Path[0] != '[' && m.Path != "/dev/zero"
}

func categoryOfName(name string) string {
	for _, entry := range categoriesByName {
		if strings.HasPrefix(name, entry.prefix) {
			return entry.category
		}
	}
	return model.CategoryAnonymous
}

// isArena recognises glibc's arenas: an aligned reservation, writable up to the part in use and
// inaccessible beyond. Up to glibc 2.36 they are marked by MAP_NORESERVE. Since then one that is full
// looks like any aligned mapping, and is believed only if hasOpenArena says that there are arenas.
func isArena(maps []model.Mapping, i int, glibc uint64, hasOpenArena bool) bool {
	m := &maps[i]
	if m.Path != "" || m.DontFork || m.Perms != model.PermRead|model.PermWrite || m.Start%arenaSize != 0 ||
		max(m.Start, glibc)-min(m.Start, glibc) > mmapAreaSpan {
		return false
	}
	unused := -m.End() % arenaSize
	if unused == 0 {
		return m.NoReserve || hasOpenArena
	}
	if i+1 == len(maps) || maps[i+1].Perms != 0 || maps[i+1].Start != m.End() || maps[i+1].Size < unused {
		return false
	}
	// The rest of the reservation may have merged with the guard of a stack.
	return m.NoReserve || maps[i+1].Size <= unused+maxGuardSize
}

// isThreadStack reports whether a mapping is a thread's stack. It needs a guard below as well as a
// thread inside, because some runtimes keep stacks in their heap.
func isThreadStack(maps []model.Mapping, i int, stackPointers []uint64) bool {
	m := &maps[i]
	if i == 0 || maps[i-1].Perms != 0 || maps[i-1].End() != m.Start || maps[i-1].Size > maxGuardSize {
		return false
	}
	return slices.ContainsFunc(stackPointers, func(sp uint64) bool { return m.Start <= sp && sp < m.End() })
}
