package malloc

import "github.com/memcensus/memcensus/internal/source/malloc/wire"

// pythonReasons says what the profile of an interpreter lacks, and what to do about it.
var pythonReasons = map[wire.Python]string{
	wire.PythonOtherAllocator: "its Python objects have no stacks, because another allocator has taken the place of " +
		"pymalloc; leave PYTHONMALLOC unset, and start no other memory profiler before this one",
	wire.PythonUnknown: "its stacks have no Python frames, because its interpreter is not one whose layout is known; " +
		"use a final release of CPython 3.10 to 3.14",
	wire.PythonDebugBuild: "its stacks have no Python frames, because its interpreter is a debug build; " +
		"use a release build of CPython",
}
