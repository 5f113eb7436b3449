/* The functions that the hooks stand in front of. */
#pragma once

#include "loader.h"
#include "wire.h"

#define MAPPING_FAILED ((void *)-1)

/* A null member is one that no library defined when the shim started. */
#define REAL_FUNCTIONS(X)                                                 \
	X(void *, malloc, size_t)                                         \
	X(void, free, void *)                                             \
	X(void *, calloc, size_t, size_t)                                 \
	X(void *, realloc, void *, size_t)                                \
	X(void *, memalign, size_t, size_t)                               \
	X(void *, aligned_alloc, size_t, size_t)                          \
	X(int, posix_memalign, void **, size_t, size_t)                   \
	X(void *, valloc, size_t)                                         \
	X(void *, pvalloc, size_t)                                        \
	X(void *, mmap, void *, size_t, int, int, int, long)              \
	X(int, munmap, void *, size_t)                                    \
	X(void *, mremap, void *, size_t, size_t, int, void *)            \
	X(int, mprotect, void *, size_t, int)                             \
	X(int, pkey_mprotect, void *, size_t, int, int)                   \
	X(int, madvise, void *, size_t, int)                              \
	X(void *, sbrk, intptr_t)                                         \
	X(int, brk, void *)                                               \
	X(int, prctl, int, ...)                                           \
	X(long, syscall, long, ...)                                       \
	X(int, mlockall, int)                                             \
	X(int, setrlimit, int, const void *)                              \
	X(int, prlimit, int, int, const void *, void *)                   \
	X(void, _exit, int)

struct real_functions {
#define DECLARE(result, name, ...) result (*name)(__VA_ARGS__);
	REAL_FUNCTIONS(DECLARE)
#undef DECLARE
};

struct real_allocator {
	bool found;
	/* Its entry points never call each other through the hooks, so they can be jumped to. */
	bool is_glibc;
	uint32_t flags; /* enum hello_flag */
	enum aside checker; /* the sanitizer or Valgrind that watches the process, if any */
	/* Both are empty if it is libc's. */
	const struct library *library;
	struct span span;
	/* The executable's, if it defines them. Calls that are built on these must use them, as libc's would. */
	void *(*own_realloc)(void *, size_t);
	void (*own_free)(void *);
};

INTERNAL struct real_functions real;
INTERNAL struct real_allocator real_allocator;
/* The library of the real mmap. It is empty if that is libc. */
INTERNAL struct span real_mapper;

/* The shim, if dlopen loaded it; NULL if it was preloaded. */
INTERNAL const struct library *late_shim;

/* A function whose hook take_over has put into the loader's tables. */
struct takeover {
	const char *name;
	void *hook, *original;
	const struct library *owner;
	Elf64_Sym *symbol;
};

enum { MAX_TAKEOVERS = 96 };
INTERNAL struct takeover takeovers[MAX_TAKEOVERS];
INTERNAL size_t takeover_count;

void real_find_all(void);

/* Hooks can run before any constructor. */
INLINE void real_require(void)
{
	if (unlikely(!load(&real_allocator.found)))
		real_find_all();
}

/*
 * True if a checker watches the process. Its reports and suppressions go by call stacks, so
 * each hook must then jump to the real function, by a tail call, and leave no frame.
 */
INLINE bool is_checked(void)
{
	real_require();
	return unlikely(real_allocator.checker);
}

/* Returns errno. */
int last_error(void);

/* A function that few processes have or use, looked up when it is first called. */
struct lazy {
	const char *name;
	void *function;
	bool searched;
	/* Its library defines malloc too, so it does not go through the shim's. */
	bool is_allocator;
};

/* Searches only the libraries that were there at the start, since those are never unloaded. */
void lazy_search(struct lazy *lazy);

INLINE void *lazy_find(struct lazy *lazy)
{
	if (unlikely(!load(&lazy->searched)))
		lazy_search(lazy);
	return lazy->function;
}

/* Like lazy_find, but falls back to the libraries that were loaded since. */
void *lazy_find_anywhere(struct lazy *lazy);
