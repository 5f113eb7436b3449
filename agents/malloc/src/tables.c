#include "tables.h"

#include "nap.h"
#include "sandbox.h"

#include <linux/mman.h>

struct tables tables;

_Static_assert(sizeof(struct wiped_page) <= 4096, "the wiped page fits the smallest page");

static uint32_t halve(uint32_t count, int times, uint32_t least)
{
	return count >> times > least ? count >> times : least;
}

static void *carve(struct span *span, size_t bytes)
{
	span->size += bytes;
	return (void *)(span->start + span->size - bytes);
}

static void lay_out(struct tables *to, uintptr_t start, int shrink)
{
	struct span *span = &to->span;

	to->nearby_count = halve(1 << 18, shrink, 1 << 12);
	to->bucket_count = halve(1 << 16, shrink, 1 << 8);
	to->rule_count = halve(1 << 14, shrink, 1 << 10);
	to->sent_count = halve(1 << 16, shrink, 1 << 10);
	to->recent_count = halve(1 << 11, shrink, 1 << 9);
	to->spare_stack_count = halve(MAX_SPARE_STACKS, shrink, 2);
	to->seat_count = halve(MAX_SEATS, shrink, 2);

	*span = (struct span){ start, 0 };
	to->nearby = carve(span, page_ceiling(to->nearby_count));
	to->buckets = carve(span, page_ceiling(to->bucket_count * sizeof(*to->buckets)));
	to->rules = carve(span, to->rule_count * sizeof(*to->rules));
	to->sent = carve(span, to->sent_count * sizeof(*to->sent));
	to->recently_sent = carve(span, to->recent_count * sizeof(*to->recently_sent));
	to->spare_stacks = carve(span, to->spare_stack_count * SPARE_STACK_BYTES);
	to->scratch = carve(span, to->seat_count * sizeof(*to->scratch));
	span->size = page_ceiling(span->size);
}

size_t tables_bytes(int shrink)
{
	struct tables plan;

	lay_out(&plan, 0, shrink);
	return plan.span.size;
}

static long map_private(size_t size)
{
	return sys(mmap, 0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

bool tables_map(int shrink)
{
	size_t size = tables_bytes(shrink);
	long wiped = tables.wiped ? (long)tables.wiped : map_private(PAGE_BYTES);

	if (sys_failed(wiped))
		return false;
	sys(madvise, wiped, PAGE_BYTES, MADV_WIPEONFORK);
	tables.wiped = (struct wiped_page *)wiped;

	long start = map_private(size);
	if (sys_failed(start))
		return false;
	/* Flags of their own make the tables a mapping of their own, whose cost the recorder can read. */
	sys(madvise, start, size, MADV_DONTDUMP);
	sys(madvise, start, size, MADV_NOHUGEPAGE);
	lay_out(&tables, start, shrink);
	return true;
}

int tables_find_seat(void)
{
	for (uint32_t i = 1; i < tables.seat_count; i++) {
		int seat = (self.seat + i) & (tables.seat_count - 1);

		if (take(&tables.wiped->seats[seat].is_taken))
			return seat;
	}
	add(&tables.wiped->standing, 1);
	return STANDING;
}

static bool has_visitors(void)
{
	bool any = load(&tables.wiped->standing);

	for (int seat = 0; seat < MAX_SEATS; seat++)
		any |= load(&tables.wiped->seats[seat].is_taken);
	return any;
}

bool tables_await_visitors(void)
{
	/* The limit is for a visitor that a signal handler has interrupted, or jumped away from. */
	const int most_naps = 1000;

	for (int naps = 0; has_visitors(); naps++) {
		if (naps == most_naps)
			return false;
		nap();
	}
	return true;
}

void tables_unmap(bool is_alone)
{
	/* free reads the first table without being a visitor, so other threads may still be looking at it. */
	size_t kept = is_alone ? 0 : page_ceiling(tables.nearby_count);

	sys_if_allowed(CALL_UNMAP, munmap, tables.span.start + kept, tables.span.size - kept);
	tables.span.size = 0;
}
