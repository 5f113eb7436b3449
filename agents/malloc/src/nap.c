#include "nap.h"

#include "arch.h"
#include "sandbox.h"
#include "thread.h"

#include <errno.h>
#include <linux/futex.h>
#include <linux/time_types.h>

enum { NAP_NANOSECONDS = 1000 * 1000, SPINS = 500 * 1000 };

bool nap_in_kernel(void)
{
	struct __kernel_timespec length = { .tv_nsec = NAP_NANOSECONDS };
	uint32_t never_woken = 0;
	long result = sys_if_allowed(CALL_SLEEP, futex, &never_woken, FUTEX_WAIT_PRIVATE, 0, &length);

	return result == -ETIMEDOUT || result == -EINTR;
}

/* Strict mode forbids even reading the processor's clock, so time is counted in steps of some six cycles. */
static void spin(void)
{
	uint64_t value = 1;

	for (int i = 0; i < SPINS; i++)
		value = hash_word(value, i);
	__asm__ volatile("" : : "r"(value));
}

/*
 * A filter that was installed by an inline system call is unknown to the shim. With threads,
 * libc makes this same call whenever a lock is contended, and spinning would starve the others.
 */
void nap(void)
{
	if (!thread_has_company() || !nap_in_kernel())
		spin();
}
