/*
 * The shim's private memory. It is mapped once, sized to fit the program's limits, and
 * unmapped if the program turns out to need the room.
 */
#pragma once

#include "arch.h"
#include "thread.h"

enum { MAX_SEATS = 32, MAX_SPARE_STACKS = 16, SPARE_STACK_BYTES = 8 << 10, MARKS_PER_BUCKET = 7, MAX_SHRINK = 8 };

enum { MAX_FRAMES = 256 };

struct stack {
	uint64_t hash;
	size_t depth;
	bool cut;		      /* the outermost frame was not reached */
	uintptr_t frames[MAX_FRAMES]; /* return addresses, innermost first */
};

struct bucket {
	uintptr_t blocks[MARKS_PER_BUCKET];
	uint64_t passed; /* the marks that found this bucket full, and lie further on */
};

/* check is key ^ rule, so an entry that two threads wrote at once matches neither. */
struct cached_rule {
	uint64_t check, rule;
};

/* A page that the kernel clears in a forked child, where the other threads are gone. */
struct wiped_page {
	uint32_t membership;
	_Alignas(64) uint32_t standing; /* visitors that found no seat */
	uint8_t spare_stack_is_taken[MAX_SPARE_STACKS];
	struct {
		_Alignas(64) uint8_t is_taken;
	} seats[MAX_SEATS];
};

/* Each count is a power of two. */
struct tables {
	struct wiped_page *wiped; /* never unmapped */
	struct span span;      /* all that follows */
	uint8_t *nearby;
	struct bucket *buckets;
	struct cached_rule *rules;
	uint64_t *sent, *recently_sent;
	char *spare_stacks;
	struct stack *scratch; /* one for each seat */
	uint32_t nearby_count, bucket_count, rule_count, sent_count, recent_count, spare_stack_count, seat_count;
};

INTERNAL struct tables tables;

/* shrink says how often the tables are halved. */
size_t tables_bytes(int shrink);
bool tables_map(int shrink);

/* Waits until no thread is visiting, and returns false if one never left. No new visit may be possible. */
bool tables_await_visitors(void);

/* is_alone says that no other thread can be reading the marks. */
void tables_unmap(bool is_alone);

enum { STANDING = MAX_SEATS };

int tables_find_seat(void);

/* A thread that uses the tables or the ring is a visitor. Returns its seat, or STANDING. */
INLINE int tables_enter(void)
{
	int seat = self.seat & (tables.seat_count - 1);

	return likely(take(&tables.wiped->seats[seat].is_taken)) ? seat : tables_find_seat();
}

INLINE void tables_leave(int seat)
{
	if (likely(seat != STANDING))
		store(&tables.wiped->seats[seat].is_taken, false);
	else
		count_down(&tables.wiped->standing);
}
