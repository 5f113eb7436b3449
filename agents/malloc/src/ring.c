#include "ring.h"

#include "nap.h"
#include "session.h"
#include "thread.h"

enum {
	NAPS_WITHOUT_HEARTBEAT = 2000,
	NAPS_AT_MOST = 20000, /* holds even if the heartbeat is forged */
	PREFETCH_SLOTS = 8,
	PAYLOAD_BYTES = sizeof(((struct slot *)0)->payload),
};

/* Once a writer has given up, no process of this arena waits again until the heartbeat moves. */
INLINE bool collector_is_silent(void)
{
	return load(&session.recorder->stopped) || !session_is_open() ||
	       load(&session.arena->given_up_at) == load(&session.arena->heartbeat) + 1ul;
}

INLINE bool has_read(uint64_t position)
{
	return (int64_t)(load(&session.arena->tail) - position) >= 0;
}

static NOINLINE bool wait_until_read(uint64_t position)
{
	uint32_t heartbeat = load(&session.arena->heartbeat);

	for (int naps = 0, silent_naps = 0; !has_read(position); naps++, silent_naps++) {
		if (collector_is_silent())
			return false;
		if (silent_naps == NAPS_WITHOUT_HEARTBEAT || naps == NAPS_AT_MOST) {
			store(&session.arena->given_up_at, heartbeat + 1ul);
			return false;
		}
		nap();
		uint32_t latest = load(&session.arena->heartbeat);
		if (latest != heartbeat) {
			heartbeat = latest;
			silent_naps = 0;
		}
	}
	return true;
}

void ring_await(uint64_t position)
{
	wait_until_read(position);
}

bool ring_is_stuck(void)
{
	return unlikely(collector_is_silent()) && !has_read(load(&session.arena->head) + 1 - session.slot_count);
}

void ring_count_loss(void)
{
	add(&session.arena->lost[session.process % PROCESS_BUCKETS], 1);
}

/* Tells the recorder not to wait for the empty slots before end. */
static NOINLINE void abandon_until(uint64_t end)
{
	uint64_t known = load(&session.arena->abandoned_until);

	while (known < end && !swap_if(&session.arena->abandoned_until, &known, end))
		;
}

/*
 * A writer takes its place in line first, and then waits for room. If it gives
 * up, the recorder counts the empty slots as lost.
 */
INLINE bool reserve(uint64_t count, uint64_t *position)
{
	if (ring_is_stuck()) {
		ring_count_loss();
		return false;
	}
	*position = add(&session.arena->head, count) - count;
	uint64_t overwritten = *position + count - session.slot_count;
	if (likely(has_read(overwritten)))
		return true;
	if (!wait_until_read(overwritten)) {
		abandon_until(*position + count);
		return false;
	}
	/* A writer that was stopped for long may find that its place has been given up. */
	return !has_read(*position + 1);
}

INLINE struct slot *slot_at(uint64_t position)
{
	return &session.arena->slots[position & (session.slot_count - 1)];
}

/* The lap in the header is what tells the recorder that the slot is complete. */
INLINE void commit(uint64_t position, enum event event)
{
	uint8_t lap = (position >> __builtin_ctzl(session.slot_count)) + 1;

	store(&slot_at(position)->header,
	      lap | (uint64_t)event << 8 | (uint64_t)self.id << 16 | (uint64_t)session.process << 40);
}

INLINE void write_event(uint64_t position, enum event event, uint64_t address, uint64_t size, uint64_t stack)
{
	struct slot *slot = slot_at(position);

	slot->address = address;
	slot->size = size;
	slot->stack = stack;
	commit(position, event);
}

bool ring_publish(enum event event, uint64_t address, uint64_t size, uint64_t stack)
{
	uint64_t position;

	if (!reserve(1, &position))
		return false;
	write_event(position, event, address, size, stack);
	/* The next reservation waits for this write, so have later slots at hand by then. */
	__builtin_prefetch(slot_at(position + PREFETCH_SLOTS), 1);
	return true;
}

bool ring_publish_payload(enum event event, uint64_t address, uint64_t stack, struct span head, struct span rest)
{
	const size_t size = head.size + rest.size;
	uint64_t first;

	if (!reserve(1 + (size + PAYLOAD_BYTES - 1) / PAYLOAD_BYTES, &first))
		return false;
	for (uint64_t done = 0, position = first + 1; done < size; position++) {
		char *payload = slot_at(position)->payload;

		for (size_t i = 0; i < PAYLOAD_BYTES && done < size; i++, done++)
			payload[i] = *(const char *)(done < head.size ? head.start + done : rest.start + done - head.size);
		commit(position, EVENT_PAYLOAD);
	}
	write_event(first, event, address, size, stack);
	return true;
}
