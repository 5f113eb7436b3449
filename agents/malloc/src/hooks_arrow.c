/* The hooks in the vtables of Arrow's memory pools. All empty buffers have one address, and are left out. */
#include "arrow.h"
#include "hooks.h"

static const struct arrow_functions *real_of(const struct arrow_pool *pool)
{
	return &((const struct arrow_vtable *)(pool->vtable - ARROW_VTABLE_HEADER))->real;
}

static void **allocate(void **status, struct arrow_pool *pool, int64_t size, int64_t alignment, void **block)
{
	const bool is_picked = size > 0 && sampler_picks(size);

	UNSEEN(real_of(pool)->allocate(status, pool, size, alignment, block));
	if (is_picked && !*status)
		record_allocation(*block, size);
	return status;
}

static void **reallocate(void **status, struct arrow_pool *pool, int64_t old_size, int64_t size, int64_t alignment,
			 void **block)
{
	void *old = *block;
	const bool was_recorded = record_reallocating(old), is_picked = size > 0 && sampler_picks(size);

	UNSEEN(real_of(pool)->reallocate(status, pool, old_size, size, alignment, block));
	if (*status && was_recorded)
		record_restore(old);
	else if (!*status && is_picked)
		record_allocation(*block, size);
	return status;
}

static void release(struct arrow_pool *pool, void *block, int64_t size, int64_t alignment)
{
	record_free(block);
	real_of(pool)->free(pool, block, size, alignment);
}

const struct arrow_functions arrow_hooks = { allocate, reallocate, release };
