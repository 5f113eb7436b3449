package malloc

import (
	"path/filepath"
	"regexp"

	"github.com/memcensus/memcensus/internal/source/malloc/wire"
	"github.com/memcensus/memcensus/internal/symbol"
)

// interpreterFile matches the names of a release build's executable and library.
var interpreterFile = regexp.MustCompile(`^(lib)?python3\.\d+t?(\.so[.\d]*)?$`)

// open returns the binary of a module. The lines of CPython's own source would cost several percent
// of a short program's CPU time, and the line that matters is in the Python frame above them.
func (s *Source) open(location symbol.Location) *symbol.Binary {
	binary := s.resolver.Open(location)
	if interpreterFile.MatchString(filepath.Base(location.Path)) {
		binary.OmitLines()
	}
	return binary
}

// pythonReasons says what the profile of an interpreter lacks, and what to do about it.
var pythonReasons = map[wire.Python]string{
	wire.PythonOtherAllocator: "its Python objects have no stacks, because another allocator has taken the place of " +
		"pymalloc; leave PYTHONMALLOC unset, and start no other memory profiler before this one",
	wire.PythonUnknown: "its stacks have no Python frames, because its interpreter is not one whose layout is known; " +
		"use a final release of CPython 3.10 to 3.14",
	wire.PythonDebugBuild: "its stacks have no Python frames, because its interpreter is a debug build; " +
		"use a release build of CPython",
}
