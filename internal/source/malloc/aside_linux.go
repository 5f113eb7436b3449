package malloc

import (
	"cmp"

	"github.com/memcensus/memcensus/internal/source/malloc/wire"
)

const (
	fixFilter = "profile it without the filter, or with memcensus itself under the same one, " +
		"which must allow Unix sockets and memfd_create"
	reasonFilter = "not profiled: it started under a seccomp filter that could kill it " +
		"for the profiler's system calls; " + fixFilter
	reasonUncountedFilter = "not profiled: it started under a seccomp filter, which this kernel cannot tell from " +
		"the recorder's own; use Linux 5.9 or later, or profile it without the filter"
	filtersChildren = "programs that it starts under its seccomp filter are not profiled, " +
		"because the filter could kill them for the profiler's system calls; " + fixFilter
)

// asideReasons says why a shim stood aside, and what to do about it.
var asideReasons = map[wire.Aside]string{
	wire.AsideSanitizer: "it runs under a sanitizer, whose reports the profiler would change; " +
		"profile a build without -fsanitize",
	wire.AsideValgrind: "it runs under Valgrind, whose reports the profiler would change; profile it without Valgrind",
	wire.AsideMemoryLimit: "its limit on address space or data leaves no room for the profiler; " +
		"raise `ulimit -v` or `ulimit -d`",
	wire.AsideLockLimit: "it locks its memory with mlockall, and its limit leaves no room for the profiler; " +
		"raise `ulimit -l`",
	wire.AsideFileSizeLimit:   "its limit on file size is too low for the profiler's buffer; raise `ulimit -f`",
	wire.AsideDescriptorLimit: "it has no descriptor to spare for the profiler's buffer; raise `ulimit -n`",
	wire.AsideStackLimit:      "its limit on the stack leaves no room for the profiler; raise `ulimit -s`",
	wire.AsideHidden: "a chroot or mount namespace hides the profiler's library; " +
		"its sandbox must let it use /proc and the folder that memcensus puts in LD_PRELOAD",
	wire.Aside32Bit: "it is a 32-bit program, and the shim is 64-bit; build it for 64 bits",
	wire.AsideProcessor: "it runs code for another processor, whose loader cannot take the shim; " +
		"profile it on that processor",
}

func notProfiled(reason wire.Aside) string { return "not profiled: " + explainAside(reason) }

// explainAside words a reason to stand aside. The target supplied that, so it may be none of the known ones.
func explainAside(reason wire.Aside) string {
	return cmp.Or(asideReasons[reason],
		"the kernel refused it the memory for the profiler's buffer; lower --heap-buffer")
}
