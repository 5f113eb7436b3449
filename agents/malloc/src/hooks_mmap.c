/* The calls that change the address space. Each is recorded, whatever the interval. libc's own never come here. */
#include "hooks_mmap.h"

#include "arrow.h"
#include "lifecycle.h"
#include "linked.h"
#include "python_allocator.h"
#include "real.h"
#include "record.h"
#include "session.h"

#include <linux/mman.h>

enum { OPEN_RANGES = 512, USUAL_HUGE_PAGE_SHIFT = 21, SMALLEST_ARENA_BYTES = 1 << 20 };

/*
 * A JIT turns the same pages from writable to executable and back, which changes nothing here. So the ranges
 * that are known to be open are kept as a lossy set of hashes, which each new closed range makes stale.
 */
static uint64_t open_ranges[OPEN_RANGES], closings;

INLINE bool is_unwatched(void)
{
	session_start();
	return is_checked();
}

/* What an allocator maps is already counted as its blocks, and needs no stack. */
INLINE enum trait traits_of(void *caller)
{
	bool is_allocator = span_holds(real_allocator.span, (uintptr_t)caller) || linked_is_calling((uintptr_t)caller);

	return is_allocator ? TRAIT_ALLOCATOR | TRAIT_STACKLESS : 0;
}

#define CALLER traits_of(__builtin_return_address(0))

static size_t mapped_bytes(size_t size, int flags)
{
	unsigned shift = flags >> MAP_HUGE_SHIFT & MAP_HUGE_MASK;
	size_t huge_page = (size_t)1 << (shift ? shift : USUAL_HUGE_PAGE_SHIFT);

	return flags & MAP_HUGETLB ? (size + huge_page - 1) & -huge_page : size;
}

static void *after_mmap(enum trait traits, void *start, size_t size, int protection, int flags)
{
	bool is_file = !(flags & MAP_ANONYMOUS);

	if (start == MAPPING_FAILED)
		return start;
	size = mapped_bytes(size, flags);
	if (is_file && flags & MAP_SHARED) {
		if (flags & MAP_FIXED)
			record_mapping(EVENT_UNMAP, start, size, TRAIT_STACKLESS);
		return start;
	}
	/* A private mapping of a file gets anonymous pages only by being written to. */
	if (is_file)
		traits |= protection & PROT_WRITE ? TRAIT_FILE : TRAIT_FILE | TRAIT_CLOSED | TRAIT_STACKLESS;
	else if (protection == PROT_NONE)
		traits |= TRAIT_CLOSED;
	if (flags & MAP_GROWSDOWN)
		traits |= TRAIT_GROWS_DOWN;
	if (traits & TRAIT_CLOSED)
		add(&closings, 1);
	record_mapping(EVENT_MAP, start, size, traits);
	return start;
}

/* The arenas of Python and of Arrow are counted as their blocks too. The first may come before any sample. */
static enum trait traits_of_arena(void *caller, size_t size, int flags)
{
	if (!(flags & MAP_ANONYMOUS))
		return 0;
	if (size >= SMALLEST_ARENA_BYTES)
		record_library(caller);
	const enum trait of_python = python_arena_traits((uintptr_t)caller, size, flags);
	if (of_python)
		return of_python;
	return arrow_is_calling((uintptr_t)caller) ? TRAIT_ALLOCATOR | TRAIT_STACKLESS : 0;
}

EXPORT void *mmap(void *hint, size_t size, int protection, int flags, int file, long offset)
{
	if (is_unwatched())
		return real.mmap(hint, size, protection, flags, file, offset);
	const enum trait traits = CALLER ?: traits_of_arena(__builtin_return_address(0), size, flags);
	return after_mmap(traits, real.mmap(hint, size, protection, flags, file, offset), size, protection, flags);
}

EXPORT void *mmap64(void *hint, size_t size, int protection, int flags, int file, long offset)
	__attribute__((alias("mmap")));

/* Evaluates a call that unmaps a range. */
#define UNMAP(start, size, call)                                                          \
	({                                                                                \
		record_mapping(EVENT_UNMAP, start, size, TRAIT_STACKLESS);                \
		long result_ = (call);                                                    \
		if (result_)                                                              \
			record_mapping(EVENT_UNMAP_FAILED, start, size, TRAIT_STACKLESS); \
		result_;                                                                  \
	})

EXPORT int munmap(void *start, size_t size)
{
	if (is_unwatched())
		return real.munmap(start, size);
	python_before_unmap((uintptr_t)__builtin_return_address(0));
	return UNMAP(start, size, real.munmap(start, size));
}

/* With an old size of 0, mremap maps shared pages once more. */
static void before_mremap(void *old, size_t size, int flags)
{
	enum trait stays = !size || flags & MREMAP_DONTUNMAP ? TRAIT_STAYS : 0;

	record_mapping(EVENT_REMAPPING, old, size ? size : 1, TRAIT_STACKLESS | stays);
}

static void *after_mremap(enum trait traits, void *old, void *start, size_t size)
{
	add(&closings, 1); /* a closed range may have moved */
	if (start == MAPPING_FAILED)
		record_mapping(EVENT_REMAP_FAILED, old, 1, TRAIT_STACKLESS);
	else
		record_mapping(EVENT_REMAPPED, start, size, traits);
	return start;
}

/* libc declares the last argument as variadic, which passes it in the same register. */
EXPORT void *mremap(void *old, size_t old_size, size_t size, int flags, void *destination)
{
	if (is_unwatched())
		return real.mremap(old, old_size, size, flags, destination);
	before_mremap(old, old_size, flags);
	return after_mremap(CALLER, old, real.mremap(old, old_size, size, flags, destination), size);
}

INLINE bool opens(int protection)
{
	return protection & (PROT_READ | PROT_WRITE | PROT_EXEC);
}

/* Each session has its own seed. No key is 0, as an unused entry is. */
INLINE uint64_t open_key(void *start, size_t size)
{
	return hash_word(hash_word(session.seed + load(&closings), (uintptr_t)start), size) | 1ul << 63;
}

INLINE bool stays_open(void *start, size_t size, int protection)
{
	uint64_t key = open_key(start, size);

	return opens(protection) && load(&open_ranges[key % OPEN_RANGES]) == key;
}

static long after_mprotect(enum trait traits, long result, void *start, size_t size, int protection)
{
	if (result || traits & TRAIT_ALLOCATOR || stays_open(start, size, protection))
		return result;
	if (opens(protection)) {
		uint64_t key = open_key(start, size);

		record_mapping(EVENT_OPEN, start, size, traits);
		store(&open_ranges[key % OPEN_RANGES], key);
	} else {
		record_mapping(EVENT_CLOSE, start, size, TRAIT_STACKLESS);
		add(&closings, 1);
	}
	return result;
}

EXPORT int mprotect(void *start, size_t size, int protection)
{
	if (stays_open(start, size, protection) || is_unwatched())
		return real.mprotect(start, size, protection);
	return after_mprotect(CALLER, real.mprotect(start, size, protection), start, size, protection);
}

/* For a libc that lacks the function. */
static int plain_pkey_mprotect(void *start, size_t size, int protection, int key)
{
	return key == -1 ? real.mprotect(start, size, protection)
			 : real.syscall(SYS_pkey_mprotect, start, size, (long)protection, (long)key);
}

EXPORT int pkey_mprotect(void *start, size_t size, int protection, int key)
{
	bool is_plain = is_unwatched();
	int (*function)(void *, size_t, int, int) = real.pkey_mprotect ? real.pkey_mprotect : plain_pkey_mprotect;

	if (is_plain)
		return function(start, size, protection, key);
	return after_mprotect(CALLER, function(start, size, protection, key), start, size, protection);
}

/* All other advice changes only what is resident, and the recorder measures that. */
INLINE enum trait traits_of_advice(int advice)
{
	return advice == MADV_FREE     ? TRAIT_LAZY :
	       advice == MADV_DONTFORK ? TRAIT_DONT_FORK :
	       advice == MADV_DOFORK   ? TRAIT_DO_FORK :
					 0;
}

static long after_madvise(long result, void *start, size_t size, int advice)
{
	if (!result && traits_of_advice(advice))
		record_mapping(EVENT_ADVISE, start, size, traits_of_advice(advice) | TRAIT_STACKLESS);
	return result;
}

EXPORT int madvise(void *start, size_t size, int advice)
{
	if (is_unwatched() || !traits_of_advice(advice))
		return real.madvise(start, size, advice);
	return after_madvise(real.madvise(start, size, advice), start, size, advice);
}

/* A page belongs to the call that first moved the break into it. */
static void after_break(enum trait traits, uintptr_t old, uintptr_t new)
{
	old = page_ceiling(old);
	new = page_ceiling(new);
	if (new > old)
		record_mapping(EVENT_MAP, (void *)old, new - old, traits);
	else if (new < old)
		record_mapping(EVENT_UNMAP, (void *)new, old - new, TRAIT_STACKLESS);
}

EXPORT void *sbrk(intptr_t change)
{
	if (is_unwatched())
		return real.sbrk(change);
	void *old = real.sbrk(change);
	if (old != MAPPING_FAILED)
		after_break(CALLER, (uintptr_t)old, (uintptr_t)old + change);
	return old;
}

/* glibc remembers the break, so sbrk tells it with no system call. It also reports success for an end that is too low. */
EXPORT int brk(void *end)
{
	if (is_unwatched() || !loader_is_glibc())
		return real.brk(end);
	void *old = real.sbrk(0);
	int result = real.brk(end);
	if (!result && old != MAPPING_FAILED)
		after_break(CALLER, (uintptr_t)old, (uintptr_t)real.sbrk(0));
	return result;
}

/* A library that stands in for libc's mmap, as tcmalloc does, passes on the calls that the hooks above have seen. */
static bool is_passed_on(void *caller)
{
	INTERNAL const char __ehdr_start[], __etext[];
	const struct span shim = { (uintptr_t)__ehdr_start, __etext - __ehdr_start };

	return span_holds(shim, (uintptr_t)caller) || span_holds(real_mapper, (uintptr_t)caller);
}

long map_by_number(void *caller, long number, long a, long b, long c, long d, long e, long f)
{
	if (is_unwatched() || is_passed_on(caller))
		return real.syscall(number, a, b, c, d, e, f);

	enum trait traits = traits_of(caller);
	void *start = (void *)a;
	if (number == SYS_munmap)
		return UNMAP(start, b, real.syscall(number, a, b, c, d, e, f));
	if (number == SYS_mremap)
		before_mremap(start, b, d);
	long old_break = number == SYS_brk && a ? real.syscall(SYS_brk, 0L) : -1;
	long result = real.syscall(number, a, b, c, d, e, f);

	if (number == SYS_mmap)
		after_mmap(traits, (void *)result, b, c, d);
	else if (number == SYS_mremap)
		after_mremap(traits, start, (void *)result, c);
	else if (number == SYS_madvise)
		after_madvise(result, start, b, c);
	else if (number != SYS_brk)
		after_mprotect(traits, result, start, b, c);
	else if (old_break != -1 && result != -1)
		after_break(traits, old_break, result);
	return result;
}
