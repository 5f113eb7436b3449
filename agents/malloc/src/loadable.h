/* Says whether a program that is about to start could load the shim. Its loader would complain if not. */
#pragma once

#include "wire.h"

/* A program, as exec is given it. */
struct program {
	const char *path; /* NULL if it is given as an open file */
	int file;
	bool is_searched; /* a name without a slash is looked for in PATH */
};

/* False only if the file is certain to be out of reach. */
bool file_is_visible(const char *path, size_t length);

bool program_exists(const struct program *program);

/* Gives a reason only if it is certain to run on another processor, or with 32 bits. */
enum aside program_mismatch(const struct program *program);
