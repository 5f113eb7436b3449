#include "record.h"

#include "arrow.h"
#include "modules.h"
#include "python_allocator.h"
#include "readable.h"
#include "ring.h"
#include "spare_stack.h"
#include "unwind.h"
#include "v8.h"
#include "visit.h"

enum {
	SAMPLED_SENT = 1 << 12,
	NAME_BYTES = 15, /* of a thread or a program, as the kernel keeps it */
	/* With this much stack left, the shim's use of it cannot matter, even to a signal handler. */
	AMPLE_STACK_BYTES = 16 << 10,
	UNWALKED_HASH = 1,
};

struct sample {
	enum event event;
	struct span block;
	struct registers caller;
	struct span within; /* the caller's stack, if that is known */
	struct script_callers script;
};

/* Sends the frames that are not the shim's own. */
static bool send_stack(struct stack *stack)
{
	INTERNAL const char __ehdr_start[], __etext[];
	const struct span shim = { (uintptr_t)__ehdr_start, __etext - __ehdr_start };
	size_t depth = 0;

	for (size_t i = 0; i < stack->depth; i++)
		if (!span_holds(shim, stack->frames[i]))
			stack->frames[depth++] = stack->frames[i];
	struct span frames = BYTES(stack->frames, depth * sizeof(uintptr_t));
	return ring_publish_payload(EVENT_STACK, stack->cut, stack->hash, frames, NO_BYTES);
}

/* sent holds the hashes of the stacks that the recorder has. One that falls out is sent again. */
static NOINLINE bool send_unless_sent(struct stack *stack)
{
	uint64_t *sent = tables.sent;
	size_t index = stack->hash >> 40 & (least(tables.sent_count, session.interval ? SAMPLED_SENT : UINT32_MAX) - 1);

	if (load(&sent[index]) == stack->hash || load(&sent[index ^ 1]) == stack->hash)
		return true;
	if (!send_stack(stack))
		return false;
	if (load(&sent[index]))
		store(&sent[index ^ 1], load(&sent[index]));
	store(&sent[index], stack->hash);
	return true;
}

/* recently_sent holds those in use now, close enough together to stay in the processor's cache. */
INLINE bool send_once(struct stack *stack)
{
	uint64_t *recent = &tables.recently_sent[stack->hash >> 48 & (tables.recent_count - 1)];

	if (likely(load(recent) == stack->hash))
		return true;
	if (!send_unless_sent(stack))
		return false;
	store(recent, stack->hash);
	return true;
}

/* A thread may free, or map, before it has ever allocated. */
INLINE bool enter(int *seat)
{
	if (!visit_begin(seat))
		return false;
	thread_require();
	return true;
}

INLINE bool wants_stacks(void)
{
	if (session_is_paused())
		return false;
	if (ring_is_stuck()) {
		ring_count_loss();
		return false;
	}
	return true;
}

INLINE void publish_using(struct stack *scratch, const struct sample *sample)
{
	if (sample->event != EVENT_OBJECT || !unwind_python(scratch))
		unwind(&sample->caller, sample->within, sample->script, scratch);
	if (send_once(scratch))
		ring_publish(sample->event, sample->block.start, sample->block.size, scratch->hash);
	python_tend();
	if (!load(&modules_unloading))
		arrow_tend();
}

static NOINLINE void publish_using_stack(void *sample)
{
	struct stack scratch;

	publish_using(&scratch, sample);
}

static NOINLINE void publish_from_small_stack(struct sample *sample)
{
	/* The bytes still count if the stack cannot be walked. */
	if (!on_spare_stack(publish_using_stack, sample) &&
	    ring_publish_payload(EVENT_STACK, true, UNWALKED_HASH, NO_BYTES, NO_BYTES))
		ring_publish(sample->event, sample->block.start, sample->block.size, UNWALKED_HASH);
}

/* A coroutine's stack may be an array on the thread's own, and pass for ample. So the frames go to the seat's memory. */
INLINE void publish_with_stack(int seat, enum event event, void *start, size_t size)
{
	struct sample sample = { event, BYTES(start, size), arch_caller(__builtin_frame_address(0)), NO_BYTES, { 0 } };

	if (unlikely(self.buffer_bytes) && self.buffer_bytes == size && event == EVENT_ALLOCATE)
		sample.script = v8_callers();
	sample.within = known_stack(sample.caller.sp);
	if (unlikely(!sample.within.size || sample.caller.sp - sample.within.start < AMPLE_STACK_BYTES))
		publish_from_small_stack(&sample);
	else if (likely(seat != STANDING))
		publish_using(&tables.scratch[seat], &sample);
	else
		publish_using_stack(&sample);
}

INLINE void *record_block(enum event event, void *block, size_t size)
{
	int seat;

	if (!block || !enter(&seat))
		return block;
	if (wants_stacks()) {
		mark(block);
		publish_with_stack(seat, event, block, size);
	}
	visit_end(seat);
	return block;
}

void *record_allocation(void *block, size_t size)
{
	return record_block(EVENT_ALLOCATE, block, size);
}

void *record_object(void *block, size_t size)
{
	return record_block(EVENT_OBJECT, block, size);
}

bool record_release(enum event event, void *block)
{
	int seat;

	if (!enter(&seat))
		return false;
	bool published = unmark(block) && ring_publish(event, (uintptr_t)block, 0, 0);
	visit_end(seat);
	return published;
}

void record_restore(void *block)
{
	int seat;

	if (!enter(&seat))
		return;
	mark(block);
	ring_publish(EVENT_RESTORE, (uintptr_t)block, 0, 0);
	visit_end(seat);
}

/* This leaves the thread alone. A child of clone may call _exit with thread-local storage that libc never set up. */
static bool publish_plain(enum event event, uint64_t address, uint64_t size)
{
	int seat;

	if (!visit_begin(&seat))
		return false;
	bool published = ring_publish(event, address, size, 0);
	visit_end(seat);
	return published;
}

/* A mapping that gets no stack is still published, since what happens to it later depends on it. */
void record_mapping(enum event event, void *start, size_t size, enum trait traits)
{
	uintptr_t address = (uintptr_t)start | traits;
	int seat;

	if (page_floor((uintptr_t)start) != (uintptr_t)start)
		return;
	if (traits & TRAIT_STACKLESS) {
		publish_plain(event, address, page_ceiling(size));
		return;
	}
	if (!enter(&seat))
		return;
	if (session_is_paused())
		ring_publish(event, address | TRAIT_STACKLESS, page_ceiling(size), 0);
	else if (wants_stacks())
		publish_with_stack(seat, event, (void *)address, page_ceiling(size));
	visit_end(seat);
}

void record_library(void *address)
{
	const uintptr_t sp = (uintptr_t)__builtin_frame_address(0);
	int seat;

	if (!enter(&seat))
		return;
	const struct span stack = known_stack(sp);
	if (stack.size && sp - stack.start >= AMPLE_STACK_BYTES) {
		struct layout layout;

		modules_find((uintptr_t)address, modules_current_epoch(), &layout);
		python_tend();
	}
	visit_end(seat);
}

bool record_notice(enum event event, uint64_t value)
{
	return publish_plain(event, value, 0);
}

static void publish_name(enum event event, uint64_t address, uint64_t stack, const char *name)
{
	int seat;

	if (!enter(&seat))
		return;
	ring_publish_payload(event, address, stack, BYTES(name, text_length(name, NAME_BYTES)), NO_BYTES);
	visit_end(seat);
}

void record_thread_name(uint32_t thread, const char *name)
{
	publish_name(EVENT_THREAD_NAME, thread, 0, name);
}

void record_kept_out(enum aside reason, uint32_t pid, const char *name)
{
	publish_name(EVENT_KEPT_OUT, reason, pid, name);
}
