/*
 * One bit for each 8 bytes of address space says whether a recorded block starts
 * there, so that free can tell without a lock. fork copies it with the heap.
 */
#pragma once

#include "arch.h"

enum {
	LEAF_SHIFT = 28, /* a leaf covers 256 MiB */
	LEAF_COUNT = 1 << (ADDRESS_BITS - LEAF_SHIFT),
	LEAF_WORDS = 1 << (LEAF_SHIFT - 9),
};

INTERNAL uint64_t *mark_leaves[LEAF_COUNT];
/* Exact mode needs no bitmap: once a block has been recorded, any may have been. */
INTERNAL bool all_are_marked;

INLINE uint64_t **mark_leaf(const void *block)
{
	return &mark_leaves[((uintptr_t)block >> LEAF_SHIFT) % LEAF_COUNT];
}

INLINE size_t mark_word(const void *block)
{
	return ((uintptr_t)block >> 9) % LEAF_WORDS;
}

INLINE unsigned mark_bit(const void *block)
{
	return ((uintptr_t)block >> 3) % 64;
}

INLINE bool is_marked(const void *block)
{
	uint64_t *leaf = load(mark_leaf(block));

	return likely(leaf) ? load(&leaf[mark_word(block)]) >> mark_bit(block) & 1 : load(&all_are_marked) && block;
}

bool mark_in_bitmap(const void *block);

/* Returns false if there was no memory for the mark. */
INLINE bool mark(const void *block)
{
	return load(&all_are_marked) || mark_in_bitmap(block);
}

/* The block must be marked. */
INLINE void unmark(const void *block)
{
	uint64_t *leaf = *mark_leaf(block);

	if (leaf)
		__atomic_fetch_and(&leaf[mark_word(block)], ~(1ul << mark_bit(block)), __ATOMIC_RELAXED);
}
