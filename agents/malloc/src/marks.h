/*
 * Says, without a lock, whether a block that is being freed was recorded. One
 * bit for each 8 bytes of address space has the answer, and a small table of
 * counts spares most calls that cache miss. fork copies both with the heap.
 */
#pragma once

#include "base.h"

enum { NEARBY_SHIFT = 10, NEARBY_COUNT = 1 << 18 };

/* The number of marks in each KiB, with addresses wrapping around. A full count sticks. */
INTERNAL uint8_t marks_nearby[NEARBY_COUNT];
/* Exact mode needs no bitmap: once a block has been recorded, any may have been. */
INTERNAL uint8_t all_are_marked;

INLINE uint8_t *nearby_count(const void *block)
{
	return &marks_nearby[((uintptr_t)block >> NEARBY_SHIFT) % NEARBY_COUNT];
}

INLINE bool may_be_marked(const void *block)
{
	return unlikely((load(nearby_count(block)) | load(&all_are_marked)) != 0);
}

bool mark_in_bitmap(const void *block);
bool unmark_in_bitmap(const void *block);

/* Returns false if there was no memory for the mark. */
INLINE bool mark(const void *block)
{
	return load(&all_are_marked) || mark_in_bitmap(block);
}

/* Returns whether the block was marked. */
INLINE bool unmark(const void *block)
{
	return load(&all_are_marked) ? block != NULL : unmark_in_bitmap(block);
}
