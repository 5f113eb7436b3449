/*
 * Puts hooks in front of the interpreter's own allocator, which is pymalloc, or mimalloc in a free-threaded
 * build. Each hook replaces one word by an atomic exchange and keeps its context, so no GIL is needed.
 */
#pragma once

#include "python.h"
#include "wire.h"

struct python_allocator {
	void *context;
	void *(*malloc)(void *context, size_t size);
	void *(*calloc)(void *context, size_t count, size_t size);
	void *(*realloc)(void *context, void *old, size_t size);
	void (*free)(void *context, void *block);
};

/* PyMem_Malloc's and PyObject_Malloc's. */
enum { PYTHON_DOMAINS = 2 };

/* hooks_python.c defines the hooks, and they call the real functions. */
INTERNAL const struct python_allocator python_hooks[PYTHON_DOMAINS];
INTERNAL struct python_allocator python_real[PYTHON_DOMAINS];

/* The allocator passes larger requests on to malloc, where they are recorded. */
INTERNAL size_t python_largest_block;

/* Looks for an interpreter among the libraries, and hooks it. For start-up and for each attach. */
void python_start(void);

/* Hooks an interpreter that is new or has reset its allocator, and keeps the recorder informed. For visitors. */
void python_tend(void);

/* Takes the hooks out until the next python_start. */
void python_unhook(void);

/* Returns 0 unless this call of mmap gets memory for blocks that the hooks record. */
enum trait python_arena_traits(uintptr_t caller, size_t size, int flags);

/* To be called before munmap. A finalizing interpreter unmaps the frames of threads that may still be running. */
void python_before_unmap(uintptr_t caller);
