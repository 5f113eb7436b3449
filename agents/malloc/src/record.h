/*
 * Turns calls into events. A release is published before the real call and an
 * acquisition after it, so the events about one address are always in order.
 */
#pragma once

#include "marks.h"
#include "wire.h"

/* Returns block, which may be NULL. */
void *record_allocation(void *block, size_t size);

/* The same for a block of Python's own allocator. */
void *record_object(void *block, size_t size);

/* event is EVENT_FREE or EVENT_REALLOCATING. Returns whether the block was a recorded one. */
bool record_release(enum event event, void *block);

INLINE void record_free(void *block)
{
	if (may_be_marked(block))
		record_release(EVENT_FREE, block);
}

INLINE bool record_reallocating(void *block)
{
	return may_be_marked(block) && record_release(EVENT_REALLOCATING, block);
}

/* Takes record_reallocating back, after a failure. */
void record_restore(void *block);

/* For the events about mappings. A start within a page is one that the kernel refuses, and is left out. */
void record_mapping(enum event event, void *start, size_t size, enum trait traits);

/* Takes note of the library that holds an address, as a stack that passes through it would. */
void record_library(void *address);

/* For the events that concern the process as a whole. Returns whether it was published. */
bool record_notice(enum event event, uint64_t value);

void record_kept_out(enum aside reason, uint32_t pid, const char *name);
void record_thread_name(uint32_t thread, const char *name);
