/*
 * The entry points that jemalloc, tcmalloc and mimalloc add to the standard ones.
 * They are not exported: programs test for these names to learn which allocator
 * they have, and a plugin may bring its own. Imports are redirected instead.
 */
#include "hooks_allocators.h"

#include "hooks.h"
#include "redirect.h"

/* None takes more than four integers, and a callee ignores what it does not take. */
typedef void *function(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d);

/* The expressions say what the arguments a, b, c and d mean. */
#define EXTENSIONS(ALLOCATES, REALLOCATES, FREES)                                             \
	ALLOCATES(mallocx, a) REALLOCATES(rallocx, b) FREES(dallocx) FREES(sdallocx)          \
                                                                                              \
	ALLOCATES(tc_malloc, a) ALLOCATES(tc_malloc_skip_new_handler, a)                      \
	ALLOCATES(tc_calloc, array_bytes(a, b)) ALLOCATES(tc_memalign, b)                     \
	ALLOCATES(tc_valloc, a) ALLOCATES(tc_pvalloc, a) ALLOCATES(tc_new, a)                 \
	ALLOCATES(tc_newarray, a) REALLOCATES(tc_realloc, b) FREES(tc_free)                   \
	FREES(tc_free_sized) FREES(tc_cfree) FREES(tc_delete) FREES(tc_deletearray)           \
                                                                                              \
	ALLOCATES(mi_malloc, a) ALLOCATES(mi_malloc_small, a) ALLOCATES(mi_malloc_aligned, a) \
	ALLOCATES(mi_zalloc, a) ALLOCATES(mi_zalloc_small, a) ALLOCATES(mi_zalloc_aligned, a) \
	ALLOCATES(mi_calloc, array_bytes(a, b)) ALLOCATES(mi_mallocn, array_bytes(a, b))      \
	ALLOCATES(mi_calloc_aligned, array_bytes(a, b)) ALLOCATES(mi_new, a)                  \
	ALLOCATES(mi_new_nothrow, a) ALLOCATES(mi_new_n, array_bytes(a, b))                   \
	ALLOCATES(mi_new_aligned, a) ALLOCATES(mi_new_aligned_nothrow, a)                     \
	REALLOCATES(mi_realloc, b) REALLOCATES(mi_realloc_aligned, b)                         \
	REALLOCATES(mi_reallocn, array_bytes(b, c)) FREES(mi_free) FREES(mi_free_size)        \
	FREES(mi_free_aligned) FREES(mi_free_size_aligned)

#define HOOK(name)                    \
	static function *real_##name; \
	static void *hook_##name(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d)

/* These call no other hook, and some throw, so the sampler is not suspended. */
#define ALLOCATING_HOOK(name, size)                                     \
	HOOK(name)                                                      \
	{                                                               \
		bool picked = sampler_picks(size);                      \
		void *block = real_##name(a, b, c, d);                  \
		return picked ? record_allocation(block, size) : block; \
	}

#define REALLOCATING_HOOK(name, size)                                        \
	HOOK(name)                                                           \
	{                                                                    \
		return REALLOCATE((void *)a, size, real_##name(a, b, c, d)); \
	}

#define FREEING_HOOK(name)                      \
	HOOK(name)                              \
	{                                       \
		record_free((void *)a);         \
		return real_##name(a, b, c, d); \
	}

EXTENSIONS(ALLOCATING_HOOK, REALLOCATING_HOOK, FREEING_HOOK)

static size_t (*real_xallocx)(void *block, size_t size, size_t extra, int flags);

/* It resizes in place and returns the size that it reached. */
static size_t hook_xallocx(void *block, size_t size, size_t extra, int flags)
{
	size_t reached = real_xallocx(block, size, extra, flags);

	if (reached >= size) {
		record_free(block);
		if (sampler_picks(size))
			record_allocation(block, size);
	}
	return reached;
}

#define ENTRY(name, ...) { #name, hook_##name, (void **)&real_##name },
static const struct redirection extensions[] = { EXTENSIONS(ENTRY, ENTRY, ENTRY) ENTRY(xallocx) };

void redirect_allocator_extensions(const struct library *allocator)
{
	for (size_t i = 0; i < COUNT(extensions); i++)
		*extensions[i].original = library_function(allocator, extensions[i].name);
	for (const struct library *library = loader_first(); library; library = library->next)
		redirect_imports(library, extensions, COUNT(extensions));
}
