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

/* Leaves out the shim's own frames. */
void unwind(struct registers from, struct stack *stack);
