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

/* Starts at the caller of the function that has this frame address. */
void unwind(const uintptr_t *frame_address, struct stack *stack);
