/* Walks the calling thread's stack. It takes no lock and never faults. */
#pragma once

#include "arch.h"

enum { MAX_FRAMES = 256 };

struct stack {
	uint64_t hash;
	size_t depth;
	bool cut;		      /* the outermost frame was not reached */
	uintptr_t frames[MAX_FRAMES]; /* return addresses, innermost first */
};

/* Starts at these registers. within is the stack that they point into, or empty if that is not known. */
void unwind(const struct registers *start, struct span within, struct stack *stack);
