#include "allowance.h"

#include "arch.h"
#include "nap.h"
#include "real.h"
#include "record.h"
#include "sandbox.h"
#include "session.h"
#include "tables.h"

#include <errno.h>

/* The shim starts with at most 1/64 of the room that is left, and keeps at most 1/16 of a limit that is set later. */
enum { STARTING_SHARE = 64, KEPT_SHARE = 16 };
/* Under these limits even the library, or the stack that it starts on, would be a noticeable part. */
enum { TIGHT_MEMORY_BYTES = 16 << 20, TIGHT_STACK_BYTES = 128 << 10 };
/* An agent keeps up to two. */
enum { AMPLE_DESCRIPTORS = 128 };

/* By resource, the limits that this process has made tight. */
static bool is_tight[RLIMIT_AS + 1];

/* The functions that the ones below stand in front of, once there is a limit. */
static struct real_functions plain;
/* The highest limit that has been seen. A larger request would fail without the shim too. */
static uint64_t highest_limit;

void allowance_withdraw(enum aside reason)
{
	const int most_naps = 2000;
	uint32_t present = PRESENT;

	record_notice(EVENT_ASIDE, reason);
	if (!swap_if(&session.presence, &present, WITHDRAWING)) {
		for (int naps = 0; load(&session.presence) == WITHDRAWING && naps < most_naps; naps++)
			nap();
		return;
	}
	if (tables_await_visitors()) {
		struct span *arena = &session.arena_span;
		bool is_alone = thread_is_surely_alone();

		marks_stop(is_alone);
		tables_unmap(is_alone);
		if (arena->size > PAGE_BYTES)
			sys_if_allowed(CALL_UNMAP, munmap, arena->start + PAGE_BYTES, arena->size - PAGE_BYTES);
		arena->size = PAGE_BYTES;
	}
	store(&session.presence, ABSENT);
}

/*
 * Evaluates a call that asks for size bytes. If it fails while the shim has memory, the shim
 * gives that back and the call is made again. failed tests the variable result.
 */
#define RETRYING(size, failed, call)                                             \
	({                                                                       \
		bool may_help_ = session_has_memory() && (size) - 1 < load(&highest_limit); \
		__typeof__(call) result = (call);                                \
		if (unlikely(failed) && may_help_) {                             \
			allowance_withdraw(ASIDE_MEMORY_LIMIT);                  \
			result = (call);                                         \
		}                                                                \
		result;                                                          \
	})

static bool lacked_memory(const void *result, const void *failure)
{
	return result == failure && last_error() == ENOMEM;
}

static void *retrying_malloc(size_t size)
{
	return RETRYING(size, !result, plain.malloc(size));
}

static void *retrying_calloc(size_t count, size_t size)
{
	return RETRYING(array_bytes(count, size), !result, plain.calloc(count, size));
}

static void *retrying_realloc(void *old, size_t size)
{
	return RETRYING(size, !result, plain.realloc(old, size));
}

static void *retrying_memalign(size_t alignment, size_t size)
{
	return RETRYING(size, lacked_memory(result, NULL), plain.memalign(alignment, size));
}

static void *retrying_aligned_alloc(size_t alignment, size_t size)
{
	return RETRYING(size, lacked_memory(result, NULL), plain.aligned_alloc(alignment, size));
}

static int retrying_posix_memalign(void **block, size_t alignment, size_t size)
{
	return RETRYING(size, result == ENOMEM, plain.posix_memalign(block, alignment, size));
}

static void *retrying_mmap(void *hint, size_t size, int protection, int flags, int file, long offset)
{
	return RETRYING(size, lacked_memory(result, MAPPING_FAILED), plain.mmap(hint, size, protection, flags, file, offset));
}

static void *retrying_mremap(void *old, size_t old_size, size_t size, int flags, void *destination)
{
	return RETRYING(size, lacked_memory(result, MAPPING_FAILED), plain.mremap(old, old_size, size, flags, destination));
}

/* Only a process with a limit pays for looking at results. */
static void retry_failures(uint64_t limit)
{
	static uint8_t is_retrying;

	if (limit > load(&highest_limit))
		store(&highest_limit, limit);
	if (!take(&is_retrying))
		return;
#define RETRY(name) (plain.name = real.name, store(&real.name, retrying_##name))
	RETRY(malloc);
	RETRY(calloc);
	RETRY(realloc);
	RETRY(memalign);
	RETRY(aligned_alloc);
	RETRY(posix_memalign);
	RETRY(mmap);
	RETRY(mremap);
#undef RETRY
}

uint64_t allowance_limit(int resource)
{
	struct limit limit = { .soft = NO_LIMIT };

	sys(prlimit64, 0, resource, NULL, &limit);
	return limit.soft;
}

static uint64_t room(uint64_t limit, uint64_t used)
{
	return limit > used ? limit - used : 0;
}

enum aside allowance_fit(struct sizes *sizes, const struct process_status *status)
{
	const uint64_t addresses = allowance_limit(RLIMIT_AS), data = allowance_limit(RLIMIT_DATA);
	const uint64_t file = allowance_limit(RLIMIT_FSIZE);
	const uint64_t share = least(room(addresses, status->mapped), room(data, status->data)) / STARTING_SHARE;

	/* Growing the arena's file past this limit would raise a fatal signal. */
	for (; arena_bytes(sizes->slot_count) > file; sizes->slot_count /= 2)
		if (sizes->slot_count == MIN_SLOTS)
			return ASIDE_FILE_SIZE_LIMIT;
	for (sizes->shrink = 0; tables_bytes(sizes->shrink) + arena_bytes(sizes->slot_count) > share;) {
		bool ring_is_larger = arena_bytes(sizes->slot_count) > tables_bytes(sizes->shrink);

		if (sizes->slot_count > MIN_SLOTS && (ring_is_larger || sizes->shrink == MAX_SHRINK))
			sizes->slot_count /= 2;
		else if (sizes->shrink++ == MAX_SHRINK)
			return ASIDE_MEMORY_LIMIT;
	}
	if (least(addresses, data) != NO_LIMIT)
		retry_failures(least(addresses, data));
	return NOT_ASIDE;
}

enum aside allowance_obstacle(void)
{
	if (load(&is_tight[RLIMIT_AS]) || load(&is_tight[RLIMIT_DATA]))
		return ASIDE_MEMORY_LIMIT;
	return load(&is_tight[RLIMIT_STACK]) ? ASIDE_STACK_LIMIT : NOT_ASIDE;
}

bool allowance_fits_agent(void)
{
	struct limit limit = { .hard = NO_LIMIT };

	/* Node and the JVM raise the soft limit to the hard one. */
	sys(prlimit64, 0, RLIMIT_NOFILE, NULL, &limit);
	return limit.hard >= AMPLE_DESCRIPTORS;
}

void allowance_limit_changed(int resource, uint64_t limit)
{
	store(&is_tight[resource], limit < (resource == RLIMIT_STACK ? TIGHT_STACK_BYTES : TIGHT_MEMORY_BYTES));
	if (resource == RLIMIT_STACK || limit == NO_LIMIT || !session_has_memory())
		return;
	if (tables.span.size + session.arena_span.size > limit / KEPT_SHARE)
		allowance_withdraw(ASIDE_MEMORY_LIMIT);
	else
		retry_failures(limit);
}

void allowance_unlock(void)
{
	const struct span spans[] = { tables.span, session.arena_span };

	for (size_t i = 0; i < COUNT(spans); i++)
		sys_if_allowed(CALL_UNLOCK, munlock, spans[i].start, spans[i].size);
}
