/*
 * The C++ operators. Those of a C++ runtime end in malloc and free, so they are
 * only forwarded. jemalloc, tcmalloc and mimalloc bring their own, which do not.
 */
#include "hooks.h"
#include "hooks_libc.h"
#include "lifecycle.h"

/* Every form takes some of these, in this order; a callee ignores the rest. */
typedef void *new_function(size_t size, uintptr_t second, uintptr_t third);
typedef void delete_function(void *block, uintptr_t second, uintptr_t third);

enum form { PLAIN, ALIGNED };

/* A C program may load C++ code later. Its runtime is needed only to report a failure. */
static NOINLINE void *new_without_runtime(struct lazy *called, enum form form, size_t size, uintptr_t second,
					  uintptr_t third)
{
	void *block = form == ALIGNED ? aligned_alloc(second, (size + second - 1) & -second) : malloc(size);

	if (block)
		return block;
	new_function *function = lazy_find_anywhere(called);
	return function ? function(size, second, third) : NULL;
}

INLINE void *new_block(struct lazy *called, struct lazy *nothrow, enum form form, size_t size, uintptr_t second,
		       uintptr_t third)
{
	new_function *function = lazy_find(called);

	if (unlikely(!function))
		return new_without_runtime(called, form, size, second, third);
	if (!called->is_allocator || !lazy_find(nothrow) || !nothrow->is_allocator)
		return function(size, second, third);

	session_require();
	/* An exception would leave the sampler suspended, so the throwing form is the last resort. */
	void *block = ALLOCATE(size, ((new_function *)nothrow->function)(size, second, third));
	return block || called == nothrow ? block : function(size, second, third);
}

INLINE void delete_block(struct lazy *called, void *block, uintptr_t second, uintptr_t third)
{
	delete_function *function = lazy_find(called);

	if (unlikely(!function)) {
		free(block);
		return;
	}
	if (called->is_allocator)
		record_free(block);
	function(block, second, third);
}

#define NEW_FORM(symbol, nothrow, form)                                                       \
	EXPORT void *symbol(size_t size, uintptr_t second, uintptr_t third)                   \
	{                                                                                     \
		return new_block(&real##symbol, &real##nothrow, form, size, second, third);   \
	}

#define NEW(symbol, form)                                                                     \
	static struct lazy real##symbol = { .name = #symbol };                                \
	static struct lazy real##symbol##RKSt9nothrow_t = { .name = #symbol "RKSt9nothrow_t" }; \
	NEW_FORM(symbol, symbol##RKSt9nothrow_t, form)                                        \
	NEW_FORM(symbol##RKSt9nothrow_t, symbol##RKSt9nothrow_t, form)

#define DELETE_FORM(symbol)                                                \
	EXPORT void symbol(void *block, uintptr_t second, uintptr_t third) \
	{                                                                  \
		static struct lazy called = { .name = #symbol };           \
		delete_block(&called, block, second, third);               \
	}

#define DELETE(symbol)                         \
	DELETE_FORM(symbol)                    \
	DELETE_FORM(symbol##m)                 \
	DELETE_FORM(symbol##RKSt9nothrow_t)    \
	DELETE_FORM(symbol##St11align_val_t)   \
	DELETE_FORM(symbol##mSt11align_val_t)  \
	DELETE_FORM(symbol##St11align_val_tRKSt9nothrow_t)

NEW(_Znwm, PLAIN) /* new */
NEW(_Znam, PLAIN) /* new[] */
NEW(_ZnwmSt11align_val_t, ALIGNED)
NEW(_ZnamSt11align_val_t, ALIGNED)
DELETE(_ZdlPv) /* delete */
DELETE(_ZdaPv) /* delete[] */
