/* The hooks for the entry points of an allocator that is linked into the program. */
#pragma once

#include "detour.h"

/* What an entry point does, and in which of its arguments the size is. A block comes first. */
enum shape {
	ALLOCATES_A,
	ALLOCATES_B,
	ALLOCATES_A_TIMES_B,
	ALLOCATES_C_INTO_A, /* as posix_memalign */
	ALLOCATES_TEXT,	    /* as strdup */
	REALLOCATES_B,
	REALLOCATES_B_TIMES_C,
	REALLOCATES_B_OR_FREES, /* as reallocf */
	RESIZES_B,		/* as xallocx */
	FREES,
	SHAPE_COUNT
};

detour_hook *linked_hook(enum shape shape);
