/*
 * Walks the calling thread's Python frames, with or without the GIL. They come in groups, one for each
 * call of the interpreter's evaluator. Call these only during a visit.
 */
#pragma once

#include "readable.h"

struct python_walk {
	struct reader reader;
	uintptr_t frame; /* the innermost that has not been taken, or 0 at the end */
	uintptr_t c_frame;
	/* An address within the native frame that runs the next group, or 0. */
	uintptr_t anchor;
	bool is_cut;
};

/*
 * Returns false, with a walk that is at its end, if the thread runs no Python code that can be read.
 * is_attached says that the thread is known to be the one that the interpreter is running.
 */
bool python_walk_begin(struct python_walk *walk, bool is_attached);

/* Writes the keys of the next group from next up to last, and returns the place after them. */
uintptr_t *python_take_group(struct python_walk *walk, uintptr_t *next, const uintptr_t *last);
