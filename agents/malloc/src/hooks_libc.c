/* The allocation functions of C and POSIX. A thread's first call takes a slow path, which fills in `real`. */
#include "hooks_libc.h"

#include "arch.h"
#include "hooks.h"
#include "lifecycle.h"

#define RETURN_ALLOCATED(size, call)         \
	do {                                 \
		if (is_checked())            \
			return call;         \
		session_require();           \
		return ALLOCATE(size, call); \
	} while (0)

static NOINLINE void *malloc_slowly(size_t size)
{
	session_require();
	return sampler_decide(size) ? record_allocation(real.malloc(size), size) : real.malloc(size);
}

HOT EXPORT void *malloc(size_t size)
{
	return sampler_skips(size) ? real.malloc(size) : malloc_slowly(size);
}

static NOINLINE void free_slowly(void *block)
{
	record_release(EVENT_FREE, block);
	real.free(block);
}

HOT EXPORT void free(void *block)
{
	if (may_be_marked(block))
		free_slowly(block);
	else
		real.free(block);
}

EXPORT void cfree(void *block) __attribute__((alias("free")));

EXPORT void free_sized(void *block, size_t size __attribute__((unused)))
{
	real_require();
	(real_allocator.own_free ?: free)(block);
}

EXPORT void free_aligned_sized(void *block, size_t alignment __attribute__((unused)), size_t size)
{
	free_sized(block, size);
}

static NOINLINE void *calloc_slowly(size_t count, size_t size)
{
	size_t bytes = array_bytes(count, size);

	RETURN_ALLOCATED(bytes, real.calloc(count, size));
}

/* If the product overflows, calloc fails and only the countdown is a little off. */
HOT EXPORT void *calloc(size_t count, size_t size)
{
	if (likely(real_allocator.is_glibc) && sampler_skips(count * size))
		return real.calloc(count, size);
	return calloc_slowly(count, size);
}

static NOINLINE void *realloc_slowly(void *old, size_t size)
{
	if (is_checked())
		return real.realloc(old, size);
	session_require();
	return REALLOCATE(old, size, real.realloc(old, size));
}

HOT EXPORT void *realloc(void *old, size_t size)
{
	if (likely(real_allocator.is_glibc) && !may_be_marked(old) && sampler_skips(size))
		return real.realloc(old, size);
	return realloc_slowly(old, size);
}

EXPORT void *reallocarray(void *old, size_t count, size_t size)
{
	static struct lazy original = { .name = "reallocarray" };

	if (is_checked() && lazy_find(&original))
		return ((__typeof__(&reallocarray))original.function)(old, count, size);
	return (real_allocator.own_realloc ?: realloc)(old, array_bytes(count, size));
}

EXPORT void *memalign(size_t alignment, size_t size)
{
	RETURN_ALLOCATED(size, real.memalign(alignment, size));
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
	RETURN_ALLOCATED(size, real.aligned_alloc(alignment, size));
}

EXPORT int posix_memalign(void **block, size_t alignment, size_t size)
{
	if (is_checked())
		return real.posix_memalign(block, alignment, size);
	session_require();
	bool picked = sampler_picks(size);
	int error = UNSEEN(real.posix_memalign(block, alignment, size));

	if (picked && !error)
		record_allocation(*block, size);
	return error;
}

EXPORT void *valloc(size_t size)
{
	RETURN_ALLOCATED(size, real.valloc(size));
}

EXPORT void *pvalloc(size_t size)
{
	RETURN_ALLOCATED(size, real.pvalloc ? real.pvalloc(size) : real.valloc(page_ceiling(size)));
}
