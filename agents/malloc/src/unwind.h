/* Walks the calling thread's stack. It takes no lock and never faults. */
#pragma once

#include "tables.h"

/* Starts at these registers. within is the stack that they point into, or empty if that is not known. */
void unwind(const struct registers *start, struct span within, struct stack *stack);
