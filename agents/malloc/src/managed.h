/*
 * Frames of Java, JavaScript and Python. In a stack a key takes the place of a return address, and stands
 * for one or more functions, which the recorder is told once. Call these only during a visit.
 */
#pragma once

#include "wire.h"

enum { MANAGED_NAME_BYTES = 320 };

/* The function's name, a NUL, and the file's name. */
struct managed_name {
	size_t length;
	char text[2 * MANAGED_NAME_BYTES];
};

/* identity must differ wherever the functions or their lines do. */
uint64_t managed_key(uint64_t identity);

bool managed_is_sent(uint64_t key);
void managed_note_sent(uint64_t key);

/* Sends one of a key's functions. They go innermost first, with depth counting from 0. */
bool managed_send(uint64_t key, uint32_t depth, const struct managed_name *name, uint32_t line);

/* All frames of a script, from the one that called native code outwards. key is 0 if there are none. */
struct script_callers {
	uint64_t key;
	bool cut;
};
