/* Walks the calling thread's stack. It takes no lock and never faults. */
#pragma once

#include "managed.h"
#include "tables.h"

/*
 * Starts at these registers. within is the stack that they point into, or empty if that is not known.
 * A script's callers, if there are any, take the place of all from the first frame without unwind tables.
 */
void unwind(const struct registers *start, struct span within, struct script_callers script, struct stack *stack);

/* Takes the thread's Python frames alone, and returns false if it has none. The interpreter must be running it. */
bool unwind_python(struct stack *stack);
