#include "record.h"

#include "ring.h"
#include "session.h"
#include "thread.h"
#include "unwind.h"

enum { SENT_BITS = 16, SAMPLED_SENT_BITS = 12, RECENT_BITS = 11, THREAD_NAME_BYTES = 15 };

/* Hashes of the stacks that the collector has. One that falls out is sent again. */
static uint64_t sent[1 << SENT_BITS];
/* Those in use now, close enough together to stay in the processor's cache. */
static uint64_t recently_sent[1 << RECENT_BITS];

/* Sends the frames that are not the shim's own. */
static bool send_stack(struct stack *stack)
{
	INTERNAL const char __ehdr_start[], __etext[];
	const struct span shim = { (uintptr_t)__ehdr_start, __etext - __ehdr_start };
	size_t depth = 0;

	for (size_t i = 0; i < stack->depth; i++)
		if (!span_holds(shim, stack->frames[i]))
			stack->frames[depth++] = stack->frames[i];
	return ring_publish_payload(EVENT_STACK, stack->cut, stack->hash, stack->frames, depth * sizeof(uintptr_t));
}

static NOINLINE bool send_unless_sent(struct stack *stack)
{
	size_t index = stack->hash >> (64 - (session.interval ? SAMPLED_SENT_BITS : SENT_BITS));

	if (load(&sent[index]) == stack->hash || load(&sent[index ^ 1]) == stack->hash)
		return true;
	if (!send_stack(stack))
		return false;
	if (load(&sent[index]))
		store(&sent[index ^ 1], load(&sent[index]));
	store(&sent[index], stack->hash);
	return true;
}

INLINE bool send_once(struct stack *stack)
{
	uint64_t *recent = &recently_sent[stack->hash >> (64 - RECENT_BITS)];

	if (likely(load(recent) == stack->hash))
		return true;
	if (!send_unless_sent(stack))
		return false;
	store(recent, stack->hash);
	return true;
}

/* A thread may free, or map, before it has ever allocated. */
INLINE bool join(void)
{
	if (!session_join())
		return false;
	thread_require();
	return true;
}

INLINE bool wants_stacks(void)
{
	if (!join() || session_is_paused())
		return false;
	if (ring_is_stuck()) {
		ring_count_loss();
		return false;
	}
	return true;
}

INLINE void publish_with_stack(enum event event, void *start, size_t size)
{
	struct stack stack;

	unwind(__builtin_frame_address(0), &stack);
	if (send_once(&stack))
		ring_publish(event, (uintptr_t)start, size, stack.hash);
}

void *record_allocation(void *block, size_t size)
{
	if (!block || !wants_stacks())
		return block;
	if (mark(block))
		publish_with_stack(EVENT_ALLOCATE, block, size);
	else
		ring_count_loss();
	return block;
}

bool record_release(enum event event, void *block)
{
	return unmark(block) && join() && ring_publish(event, (uintptr_t)block, 0, 0);
}

void record_restore(void *block)
{
	if (join() && mark(block))
		ring_publish(EVENT_RESTORE, (uintptr_t)block, 0, 0);
}

void record_mapping(enum event event, void *start, size_t size)
{
	if (wants_stacks())
		publish_with_stack(event, start, page_ceiling(size));
}

void record_unmapping(enum event event, void *start, size_t size)
{
	if (join())
		ring_publish(event, (uintptr_t)start, page_ceiling(size), 0);
}

void record_thread_name(uint32_t thread, const char *name)
{
	if (join())
		ring_publish_payload(EVENT_THREAD_NAME, thread, 0, name, text_length(name, THREAD_NAME_BYTES));
}
