#include "spare_stack.h"

#include "nap.h"
#include "sandbox.h"
#include "tables.h"

#include <signal.h>

/* Returns the index of a stack, or -1. Their users cannot be interrupted, so they soon give them back. */
static int take_stack(void)
{
	const int most_naps = 20000;

	for (int naps = 0; naps < most_naps; naps++, nap())
		for (uint32_t index = 0; index < tables.spare_stack_count; index++)
			if (take(&tables.wiped->spare_stack_is_taken[index]))
				return index;
	return -1;
}

/*
 * Signals wait meanwhile. A handler would otherwise run on this small stack, where a garbage
 * recorder's would be lost; or start afresh on an alternate stack that the caller is still using.
 */
bool on_spare_stack(void (*work)(void *), void *argument)
{
	static const uint64_t all = UINT64_MAX;
	uint64_t mask;
	int index = -1;

	if (!sandbox_begin(CALL_MASK_SIGNALS))
		return false;
	if (sys(rt_sigprocmask, SIG_SETMASK, &all, &mask, sizeof(mask)) == 0) {
		index = take_stack();
		if (index >= 0) {
			arch_call_on_stack(argument, work, tables.spare_stacks + (index + 1) * SPARE_STACK_BYTES);
			store(&tables.wiped->spare_stack_is_taken[index], false);
		}
		sys(rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof(mask));
	}
	sandbox_end();
	return index >= 0;
}
