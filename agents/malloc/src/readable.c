#include "readable.h"

#include "arch.h"
#include "session.h"
#include "thread.h"

#include <errno.h>

enum { MAX_THREAD_STACK = 64 << 20 };

/*
 * The kernel reads the new signal mask before it rejects the operation, so the
 * error tells whether the address is readable. A program that has threads or
 * contexts makes this call itself, so its sandbox allows it.
 */
static bool probe(uintptr_t page)
{
	const int no_operation = -1;

	return page && sys(rt_sigprocmask, no_operation, page, NULL, sizeof(uint64_t)) == -EINVAL;
}

struct span readable_page(uintptr_t address)
{
	uintptr_t page = page_floor(address);

	return (struct span){ page, probe(page) ? PAGE_BYTES : 0 };
}

/* Each page of a thread's stack is probed once. Its guard page ends the search for good. */
static void grow_known_stack(uintptr_t sp)
{
	while (self.stack_can_grow && self.stack_low > sp) {
		self.stack_can_grow = probe(self.stack_low - PAGE_BYTES);
		if (self.stack_can_grow)
			self.stack_low -= PAGE_BYTES;
	}
}

struct span readable_stack(uintptr_t sp)
{
	if (span_holds(session.main_stack, sp))
		return (struct span){ sp, session.main_stack.start + session.main_stack.size - sp };
	if (unlikely(sp < self.stack_low) && self.stack_high - sp < MAX_THREAD_STACK)
		grow_known_stack(sp);
	if (sp >= self.stack_low && sp < self.stack_high)
		return (struct span){ sp, self.stack_high - sp };
	/* A fiber or a signal stack. It may be unmapped at any time, so nothing is remembered. */
	return (struct span){ sp, page_ceiling(sp) - sp };
}
