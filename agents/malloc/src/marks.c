#include "marks.h"

#include "arch.h"
#include "ring.h"
#include "session.h"

#include <linux/mman.h>

enum {
	LEAF_SHIFT = 28, /* a leaf of the bitmap covers 256 MiB */
	LEAF_COUNT = 1 << (ADDRESS_BITS - LEAF_SHIFT),
	LEAF_WORDS = 1 << (LEAF_SHIFT - 9),
	LEAF_BYTES = LEAF_WORDS * sizeof(uint64_t),
};

#define FENCED_BYTES (LEAF_BYTES + 2 * PAGE_BYTES)

uint8_t marks_nearby[NEARBY_COUNT];
uint8_t all_are_marked;
static uint64_t *leaves[LEAF_COUNT];

static uint64_t **leaf_of(const void *block)
{
	return &leaves[((uintptr_t)block >> LEAF_SHIFT) % LEAF_COUNT];
}

static uint64_t *word_of(uint64_t *leaf, const void *block)
{
	return &leaf[((uintptr_t)block >> 9) % LEAF_WORDS];
}

static uint64_t bit_of(const void *block)
{
	return 1ul << ((uintptr_t)block >> 3) % 64;
}

static void count_nearby(const void *block, int change)
{
	uint8_t count = load(nearby_count(block));

	while (count != UINT8_MAX && !swap_if(nearby_count(block), &count, count + change))
		;
}

static void unmap_leaf(uintptr_t leaf)
{
	sys(munmap, leaf - PAGE_BYTES, FENCED_BYTES);
}

/*
 * A closed page on each side keeps the kernel from merging the leaf with the
 * program's mappings, so its cost can be told apart. MAP_STACK declines huge pages.
 */
static uint64_t *map_leaf(void)
{
	const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK;
	long fence = sys(mmap, 0, FENCED_BYTES, PROT_NONE, flags, -1, 0);

	if (sys_failed(fence))
		return NULL;
	uintptr_t leaf = fence + PAGE_BYTES;
	if (sys_failed(sys(mmap, leaf, LEAF_BYTES, PROT_READ | PROT_WRITE, flags | MAP_FIXED, -1, 0))) {
		unmap_leaf(leaf);
		return NULL;
	}
	return (uint64_t *)leaf;
}

static NOINLINE uint64_t *add_leaf(uint64_t **place)
{
	uint64_t *leaf = map_leaf(), *winner = NULL;

	if (!leaf)
		return NULL;
	if (!swap_if(place, &winner, leaf)) {
		unmap_leaf((uintptr_t)leaf);
		return winner;
	}
	ring_publish(EVENT_OVERHEAD, (uintptr_t)leaf, LEAF_BYTES, 0);
	return leaf;
}

bool mark_in_bitmap(const void *block)
{
	uint64_t *leaf = load(leaf_of(block));

	if (!session.interval) {
		store(&all_are_marked, true);
		return true;
	}
	if (unlikely(!leaf) && !(leaf = add_leaf(leaf_of(block))))
		return false;
	if (!(__atomic_fetch_or(word_of(leaf, block), bit_of(block), __ATOMIC_RELAXED) & bit_of(block)))
		count_nearby(block, 1);
	return true;
}

bool unmark_in_bitmap(const void *block)
{
	uint64_t *leaf = load(leaf_of(block));

	if (!leaf || !(load(word_of(leaf, block)) & bit_of(block)))
		return false;
	__atomic_fetch_and(word_of(leaf, block), ~bit_of(block), __ATOMIC_RELAXED);
	count_nearby(block, -1);
	return true;
}
