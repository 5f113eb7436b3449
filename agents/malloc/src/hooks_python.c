/* The hooks in front of Python's own allocator. They share the countdown and the marks with malloc's. */
#include "hooks.h"
#include "python_allocator.h"
#include "session.h"

INLINE bool is_served(size_t size)
{
	return size - 1 < python_largest_block;
}

/* A session that has had events and is closed is over. One that has had none is about to be opened. */
static bool decide(size_t size)
{
	if (unlikely(!session_is_open()) && (!session_has_memory() || load(&session.arena->head)))
		python_unhook();
	return sampler_decide(size);
}

static NOINLINE void *malloc_slowly(void *context, size_t size, const struct python_allocator *next)
{
	return decide(size) ? record_object(UNSEEN(next->malloc(context, size)), size) : next->malloc(context, size);
}

INLINE void *hook_malloc(void *context, size_t size, const struct python_allocator *next)
{
	if (unlikely(!is_served(size)) || sampler_skips(size))
		return next->malloc(context, size);
	return malloc_slowly(context, size, next);
}

static NOINLINE void *calloc_slowly(void *context, size_t count, size_t size, const struct python_allocator *next)
{
	if (!decide(count * size))
		return next->calloc(context, count, size);
	return record_object(UNSEEN(next->calloc(context, count, size)), count * size);
}

/* The interpreter has checked that the product does not overflow. */
INLINE void *hook_calloc(void *context, size_t count, size_t size, const struct python_allocator *next)
{
	if (!is_served(count * size) || sampler_skips(count * size))
		return next->calloc(context, count, size);
	return calloc_slowly(context, count, size, next);
}

/* A block of malloc's stays there even when it shrinks. The suspended countdown shows whether malloc was called. */
static void *resize_small(void *context, void *old, size_t size, const struct python_allocator *next)
{
	const bool is_picked = !sampler_skips(size) && decide(size);
	const uint64_t countdown = sampler_suspend();
	void *block = next->realloc(context, old, size);
	const bool is_from_malloc = self.countdown != UINT64_MAX;

	sampler_resume(countdown);
	if (likely(!is_picked))
		return block;
	return is_from_malloc ? record_allocation(block, size) : record_object(block, size);
}

static void *hook_realloc(void *context, void *old, size_t size, const struct python_allocator *next)
{
	const bool was_recorded = record_reallocating(old);
	void *block = is_served(size) ? resize_small(context, old, size, next) : next->realloc(context, old, size);

	if (was_recorded && !block)
		record_restore(old);
	return block;
}

static NOINLINE void free_slowly(void *context, void *block, const struct python_allocator *next)
{
	record_release(EVENT_FREE, block);
	next->free(context, block);
}

INLINE void hook_free(void *context, void *block, const struct python_allocator *next)
{
	if (may_be_marked(block))
		free_slowly(context, block, next);
	else
		next->free(context, block);
}

#define DEFINE_HOOKS(domain)                                                   \
	static HOT void *malloc_##domain(void *context, size_t size)           \
	{                                                                      \
		return hook_malloc(context, size, &python_real[domain]);       \
	}                                                                      \
	static void *calloc_##domain(void *context, size_t count, size_t size) \
	{                                                                      \
		return hook_calloc(context, count, size, &python_real[domain]); \
	}                                                                      \
	static void *realloc_##domain(void *context, void *old, size_t size)   \
	{                                                                      \
		return hook_realloc(context, old, size, &python_real[domain]); \
	}                                                                      \
	static HOT void free_##domain(void *context, void *block)              \
	{                                                                      \
		hook_free(context, block, &python_real[domain]);               \
	}

DEFINE_HOOKS(0)
DEFINE_HOOKS(1)

const struct python_allocator python_hooks[PYTHON_DOMAINS] = {
	{ NULL, malloc_0, calloc_0, realloc_0, free_0 },
	{ NULL, malloc_1, calloc_1, realloc_1, free_1 },
};
