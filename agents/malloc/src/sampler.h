/* Picks allocations so that each byte has the same chance of being seen. */
#pragma once

#include "thread.h"

/* The fast path: true if an allocation of this size is certainly not a sample. */
INLINE bool sampler_skips(size_t size)
{
	if (unlikely(self.countdown <= size))
		return false;
	self.countdown -= size;
	return true;
}

/* Decides about an allocation that sampler_skips did not skip. The session must have been started. */
bool sampler_decide(size_t size);

INLINE bool sampler_picks(size_t size)
{
	return !sampler_skips(size) && sampler_decide(size);
}

/* Draws a new gap. */
void sampler_restart(void);

/*
 * Between these two no allocation is picked. Allocators build one entry point
 * on another, and the inner call would be counted again.
 */
INLINE uint64_t sampler_suspend(void)
{
	uint64_t countdown = self.countdown;

	self.countdown = UINT64_MAX;
	return countdown;
}

INLINE bool sampler_is_suspended(void)
{
	return self.countdown > INT64_MAX;
}

INLINE void sampler_resume(uint64_t countdown)
{
	self.countdown = countdown;
}
