/* The one Python interpreter that the shim follows in a process. */
#pragma once

#include "python_layout.h"

/* It may be used once python_is_read has returned true. */
INTERNAL struct python python;
INTERNAL uint32_t python_state; /* enum python_state */

INLINE bool python_is_read(void)
{
	return load(&python_state) == PYTHON_READ;
}

/* Takes the library for the interpreter, if it is the first that is one. */
void python_notice(const struct library *library);

/* Changes whenever python describes another interpreter, or the same one loaded again. */
INTERNAL uint32_t python_loads;

/* For when its library has been unloaded. */
void python_forget(void);

/* Returns a number that changes when a code object at this address is freed. */
uint32_t python_code_generation(uintptr_t code);
