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

static bool is_readable(struct reader *reader, uintptr_t address)
{
	if (span_holds(reader->trusted, address))
		return true;
	for (size_t i = 0; i < least(reader->probes, COUNT(reader->pages)); i++)
		if (reader->pages[i] == page_floor(address))
			return true;
	if (!readable_page(address).size)
		return false;
	reader->pages[reader->probes++ % COUNT(reader->pages)] = page_floor(address);
	return true;
}

uint64_t peek(struct reader *reader, uintptr_t address, size_t bytes)
{
	/* An aligned number lies within one page. */
	reader->has_failed = reader->has_failed || address & (bytes - 1) || !is_readable(reader, address);
	if (reader->has_failed)
		return 0;
	switch (bytes) {
	case 1: return *(const uint8_t *)address;
	case 2: return *(const uint16_t *)address;
	case 4: return *(const uint32_t *)address;
	default: return *(const uint64_t *)address;
	}
}

bool peek_is_text(struct reader *reader, uintptr_t address, const char *text)
{
	for (; peek(reader, address, 1) == (uint8_t)*text; address++, text++)
		if (!*text)
			return !reader->has_failed;
	return false;
}
