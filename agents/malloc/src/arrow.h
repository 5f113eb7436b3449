/*
 * Apache Arrow, which is behind pyarrow and pandas, has jemalloc and mimalloc built in. They map a gibibyte
 * at a time, so a mapping's stack says nothing of who holds the memory. The shim gives each of Arrow's
 * memory pools a copy of its vtable with hooks in it, and their buffers then count as blocks of malloc.
 */
#pragma once

#include "loader.h"

struct arrow_pool;

/* The virtual functions that follow the destructors. A Status is returned through a pointer, and is null for success. */
struct arrow_functions {
	void **(*allocate)(void **status, struct arrow_pool *pool, int64_t size, int64_t alignment, void **block);
	void **(*reallocate)(void **status, struct arrow_pool *pool, int64_t old_size, int64_t size, int64_t alignment,
			     void **block);
	void (*free)(struct arrow_pool *pool, void *block, int64_t size, int64_t alignment);
};

enum { ARROW_VTABLE_WORDS = 24, ARROW_FIRST_FUNCTION = 4, ARROW_VTABLE_HEADER = 2 };

struct arrow_vtable {
	uintptr_t words[ARROW_VTABLE_WORDS];
	struct arrow_functions real;
};

struct arrow_pool {
	const uintptr_t *vtable; /* points past the header */
};

/* hooks_arrow.c defines them. */
INTERNAL const struct arrow_functions arrow_hooks;

/* Is NULL until Arrow's library has been seen. */
INTERNAL const struct library *arrow_library;

/* Returns an address within that library. */
uintptr_t arrow_code(void);

void arrow_notice(const struct library *library);
void arrow_forget(void);

/* The pools may not have been constructed when the library is first seen. So this looks again, ever less often. */
void arrow_tend(void);

/* True if the address is in Arrow's library, and its pools are hooked. */
bool arrow_is_calling(uintptr_t caller);
