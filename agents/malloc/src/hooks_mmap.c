/* The program's own anonymous mappings. Each one is recorded, whatever the interval. */
#include "arch.h"
#include "lifecycle.h"
#include "linked.h"
#include "real.h"
#include "record.h"

#include <linux/mman.h>

/* What an allocator maps is already counted as its blocks. libc's own calls never come here. */
static bool is_programs_call(void *caller)
{
	session_start();
	return !is_checked() && !span_holds(real_allocator.span, (uintptr_t)caller) &&
	       !linked_is_calling((uintptr_t)caller);
}

EXPORT void *mmap(void *hint, size_t size, int protection, int flags, int file, long offset)
{
	if (!is_programs_call(__builtin_return_address(0)))
		return real.mmap(hint, size, protection, flags, file, offset);

	void *start = real.mmap(hint, size, protection, flags, file, offset);
	if (start == MAPPING_FAILED)
		return start;
	if (flags & MAP_FIXED)
		record_unmapping(EVENT_UNMAP, start, size);
	/* Without access it only reserves addresses, often terabytes of them. */
	if (flags & MAP_ANONYMOUS && protection != PROT_NONE)
		record_mapping(EVENT_MAP, start, size);
	return start;
}

EXPORT void *mmap64(void *hint, size_t size, int protection, int flags, int file, long offset)
	__attribute__((alias("mmap")));

EXPORT int munmap(void *start, size_t size)
{
	if (is_programs_call(__builtin_return_address(0)) && (uintptr_t)start % PAGE_BYTES == 0)
		record_unmapping(EVENT_UNMAP, start, size);
	return real.munmap(start, size);
}

/* libc declares the last argument as variadic, which passes it in the same register. */
EXPORT void *mremap(void *old, size_t old_size, size_t size, int flags, void *destination)
{
	if (!is_programs_call(__builtin_return_address(0)) || (uintptr_t)old % PAGE_BYTES)
		return real.mremap(old, old_size, size, flags, destination);

	record_unmapping(EVENT_REMAPPING, old, old_size);
	void *start = real.mremap(old, old_size, size, flags, destination);
	if (start == MAPPING_FAILED) {
		record_unmapping(EVENT_REMAP_FAILED, old, old_size);
		return start;
	}
	if (flags & MREMAP_FIXED)
		record_unmapping(EVENT_UNMAP, start, size);
	record_mapping(EVENT_REMAPPED, start, size);
	return start;
}
