/*
 * Says, without a lock, whether a block that is being freed was recorded. A hash
 * set has the answer, and a small table of counts spares most calls that cache
 * miss. fork copies both with the heap. Neither grows, which would take a system call.
 */
#pragma once

#include "base.h"

enum { NEARBY_SHIFT = 10 };

/* The number of marks in each KiB, with addresses wrapping around. A full count sticks. */
struct nearby {
	uintptr_t mask; /* 0 makes the first count stand for all */
	const uint8_t *counts;
};

INTERNAL struct nearby marks_nearby;

INLINE bool may_be_marked(const void *block)
{
	uintptr_t index = (uintptr_t)block >> NEARBY_SHIFT & load(&marks_nearby.mask);

	return unlikely(__atomic_load_n(&marks_nearby.counts, __ATOMIC_RELAXED)[index]);
}

/* Sets up for a new session, with no block marked. */
void marks_start(void);

/* Makes may_be_marked false for good. With is_alone it also stops reading the tables. */
void marks_stop(bool is_alone);

/* These two are for visitors of the tables. unmark returns false if the block was certainly not marked. */
void mark(const void *block);
bool unmark(const void *block);
