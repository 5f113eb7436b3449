#include "marks.h"

#include "arch.h"
#include "session.h"
#include "tables.h"

#include <linux/mman.h>

enum { STUCK = UINT8_MAX, MAX_PROBES = 8, REGION_SHIFT = 26 };

static const uint8_t none;
struct nearby marks_nearby = { .counts = &none };

void marks_start(void)
{
	store(&marks_nearby.mask, 0);
	sys(madvise, tables.nearby, (char *)tables.rules - (char *)tables.nearby, MADV_DONTNEED);
	store(&marks_nearby.counts, tables.nearby);
	store(&marks_nearby.mask, session.interval ? tables.nearby_count - 1 : 0);
}

void marks_stop(bool is_alone)
{
	store(&marks_nearby.mask, 0);
	store(&tables.nearby[0], 0);
	if (is_alone)
		store(&marks_nearby.counts, &none);
}

static uint8_t *nearby_count(uintptr_t block)
{
	return &tables.nearby[block >> NEARBY_SHIFT & (tables.nearby_count - 1)];
}

static void count_nearby(uintptr_t block, int change)
{
	uint8_t count = load(nearby_count(block));

	while (count != STUCK && !swap_if(nearby_count(block), &count, count + change))
		;
}

/*
 * A block's first bucket is that of its neighbours within two intervals, so a bucket
 * expects two marks, and a small heap touches few pages. Further tries lie far apart.
 */
static struct bucket *bucket_for(uintptr_t block, int probe)
{
	uint64_t home = (block >> (64 - __builtin_clzl(session.interval | 1))) + hash_word(0, block >> REGION_SHIFT);

	return &tables.buckets[(home + probe * (hash_word(0, block) >> 32 | 1)) & (tables.bucket_count - 1)];
}

/* Returns the place that holds block, or NULL; and in probes how many buckets came before its own. */
static uintptr_t *find(uintptr_t block, int *probes)
{
	for (*probes = 0; *probes < MAX_PROBES; ++*probes) {
		struct bucket *bucket = bucket_for(block, *probes);

		for (int i = 0; i < MARKS_PER_BUCKET; i++)
			if (load(&bucket->blocks[i]) == block)
				return &bucket->blocks[i];
		if (!load(&bucket->passed))
			break;
	}
	return NULL;
}

static void count_passing(uintptr_t block, int probes, int change)
{
	while (probes--)
		add(&bucket_for(block, probes)->passed, change);
}

static bool insert(uintptr_t block)
{
	for (int probe = 0; probe < MAX_PROBES; probe++) {
		struct bucket *bucket = bucket_for(block, probe);

		for (int i = 0; i < MARKS_PER_BUCKET; i++) {
			uintptr_t empty = 0;

			if (!load(&bucket->blocks[i]) && swap_if(&bucket->blocks[i], &empty, block)) {
				count_passing(block, probe, 1);
				return true;
			}
		}
	}
	return false;
}

void mark(const void *pointer)
{
	uintptr_t block = (uintptr_t)pointer;
	int probes;

	/* Exact mode needs no set: once a block has been recorded, any may have been. */
	if (!session.interval) {
		if (unlikely(!load(&tables.nearby[0])))
			store(&tables.nearby[0], STUCK);
	} else if (!find(block, &probes)) {
		/* With the set full, every free near this block is reported, and the recorder picks out the right one. */
		if (insert(block))
			count_nearby(block, 1);
		else
			store(nearby_count(block), STUCK);
	}
}

bool unmark(const void *pointer)
{
	uintptr_t block = (uintptr_t)pointer;
	int probes;

	if (!session.interval || !block)
		return block;
	uintptr_t *place = find(block, &probes);
	if (!place)
		return load(nearby_count(block)) == STUCK;
	store(place, 0);
	count_passing(block, probes, -1);
	count_nearby(block, -1);
	return true;
}
