/* Says which memory can be read without a fault, and how much of a stack is left to write to. */
#pragma once

#include "base.h"

/* Returns the main stack or the thread's own if it holds sp. On a fiber or a signal stack the span is empty. */
struct span known_stack(uintptr_t sp);

/* Returns the page that holds address, or an empty span if it cannot be read or the sandbox forbids asking. */
struct span readable_page(uintptr_t address);

/* After a failed read it gives 0, and has_failed stays set. */
struct reader {
	struct span trusted; /* needs no probe */
	uintptr_t pages[4];  /* were probed lately */
	uint32_t probes;
	bool has_failed;
};

/* Reads a number of 1, 2, 4 or 8 bytes. */
uint64_t peek(struct reader *reader, uintptr_t address, size_t bytes);

bool peek_is_text(struct reader *reader, uintptr_t address, const char *text);
