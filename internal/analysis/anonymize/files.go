package anonymize

import (
	"regexp"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
)

// directory filters a path of which no part is worth keeping.
func (s *scrubber) directory(path string) string {
	if name, absolute := strings.CutPrefix(path, "/"); absolute {
		return "/" + s.hide(name)
	}
	return s.hide(path)
}

// codeFile filters the path of a program, library or source file. Its base name
// stays, since a stack means little without.
func (s *scrubber) codeFile(path string) string { return s.file(path, s.words) }

// dataFile filters the path of any other file.
func (s *scrubber) dataFile(path string) string { return s.file(path, s.hide) }

func (s *scrubber) file(path string, baseName func(string) string) string {
	slash := strings.LastIndexAny(path, `/\`)
	switch {
	case isRemote(path):
		return s.hide(path)
	case slash < 0 || s.stripPaths:
		return baseName(path[slash+1:])
	case s.anonymize:
		return s.directory(path[:slash]) + "/" + baseName(path[slash+1:])
	}
	return path
}

func stripDirectory(path string) string {
	if isRemote(path) {
		return path
	}
	return path[strings.LastIndexAny(path, `/\`)+1:]
}

func isRemote(path string) bool {
	return strings.Contains(path, ":") && !strings.HasPrefix(path, "file:") && startsAsURL.MatchString(path)
}

// notAFile matches what the kernel shows as a path, but nobody chose: devices,
// and its names for shared memory. The kind of a mapping is told from these.
var notAFile = regexp.MustCompile(`^/(?:SYSV[0-9a-f]{8}|anon_hugepage|dev/(?:dri/)?[\w-]+)$`)

// kernelPath filters a path in the form that /proc/PID/maps uses.
func (s *scrubber) kernelPath(path string, isCode bool) string {
	const deleted, memfd, namedShmem = " (deleted)", "/memfd:", "[anon_shmem:"
	name := strings.TrimSuffix(path, deleted)
	suffix := path[len(name):]
	switch {
	case name == "" || notAFile.MatchString(name):
		return path
	case strings.HasPrefix(name, memfd):
		return memfd + s.objectName(name[len(memfd):]) + suffix
	case strings.HasPrefix(name, namedShmem) && strings.HasSuffix(name, "]"):
		return namedShmem + s.objectName(name[len(namedShmem):len(name)-1]) + "]" + suffix
	case strings.HasPrefix(name, "[") && strings.HasSuffix(name, "]"):
		return "[" + s.text(name[1:len(name)-1]) + "]" + suffix
	case !isCode:
		return s.dataFile(name) + suffix
	}
	filtered := s.codeFile(name) + suffix
	if filtered != path && strings.HasPrefix(filtered, "[") {
		// A second filter would take this base name for one of the kernel's.
		return s.kernelPath(filtered, true)
	}
	return filtered
}

func (s *scrubber) mappings(maps []model.Mapping) []model.Mapping {
	code := map[string]bool{}
	for i := range maps {
		m := &maps[i]
		if m.Perms&model.PermExec != 0 && m.Perms&model.PermShared == 0 || m.Category == model.CategoryCode {
			code[m.Path] = true
		}
	}
	return each(maps, func(m model.Mapping) model.Mapping {
		m.Path, m.Category = s.kernelPath(m.Path, code[m.Path]), s.category(m.Category)
		return m
	})
}

func (s *scrubber) object(o model.Object) model.Object {
	o.Name, o.Path = s.objectName(o.Name), s.kernelPath(o.Path, false)
	return o
}

// owner filters its names as those of a frame are.
func (s *scrubber) owner(o model.Owner) model.Owner {
	o.Module, o.Function, o.Category = s.codeFile(o.Module), s.symbol(o.Function), s.category(o.Category)
	return o
}

// namelessObjects are what shared memory is called when it has no name.
var namelessObjects = setOf("anonymous", "hugetlb", "unnamed")

func (s *scrubber) objectName(name string) string {
	if namelessObjects[name] {
		return name
	}
	return s.hide(name)
}

var categories = setOf(model.CategoryMalloc, model.CategoryStacks, model.CategoryCode,
	model.CategoryFile, model.CategoryAnonymous,
	model.CategoryShared, model.CategoryPageTables)

// category keeps the category of an object's mappings equal to Object.Category.
func (s *scrubber) category(category string) string {
	const shared = model.CategoryShared + "/"
	if name, ok := strings.CutPrefix(category, shared); ok {
		return shared + s.objectName(name)
	}
	if s.isOwnWord(category) {
		return category
	}
	return s.label(category)
}
