#include "readable.h"

#include "arch.h"
#include "sandbox.h"
#include "session.h"
#include "thread.h"

#include <errno.h>

struct span known_stack(uintptr_t sp)
{
	if (span_holds(self.stack, sp))
		return self.stack;
	return span_holds(session.main_stack, sp) ? session.main_stack : (struct span){ 0 };
}

/* The kernel reads the new signal mask before it rejects the operation, so the error tells whether it could. */
static long probe(uintptr_t page)
{
	const int no_operation = -1;

	return sys_if_allowed(CALL_PROBE, rt_sigprocmask, no_operation, page, NULL, sizeof(uint64_t));
}

/* A filter may give the same error without looking. */
static bool probe_is_honest(void)
{
	static bool is_honest;

	if (!load(&is_honest) && probe(-PAGE_BYTES) == -EFAULT)
		store(&is_honest, true);
	return load(&is_honest);
}

struct span readable_page(uintptr_t address)
{
	uintptr_t page = page_floor(address);

	return (struct span){ page, page && probe_is_honest() && probe(page) == -EINVAL ? PAGE_BYTES : 0 };
}
