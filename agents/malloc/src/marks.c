#include "marks.h"

#include "ring.h"
#include "session.h"

#include <linux/mman.h>

enum {
	LEAF_BYTES = LEAF_WORDS * sizeof(uint64_t),
	FENCED_BYTES = LEAF_BYTES + 2 * PAGE_BYTES,
};

uint64_t *mark_leaves[LEAF_COUNT];
bool all_are_marked;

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
	uint64_t *leaf = load(mark_leaf(block));

	if (!session.interval) {
		store(&all_are_marked, true);
		return true;
	}
	if (unlikely(!leaf) && !(leaf = add_leaf(mark_leaf(block))))
		return false;
	__atomic_fetch_or(&leaf[mark_word(block)], 1ul << mark_bit(block), __ATOMIC_RELAXED);
	return true;
}
