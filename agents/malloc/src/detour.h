/*
 * Puts hooks in front of functions of the executable, by writing a jump over their first
 * instructions. Those move to a page nearby, from where a hook can still call the function.
 */
#pragma once

#include "loader.h"
#include "wire.h"

/* A function's own code, as its hook sees it. None takes more than five integers. */
typedef void *original_function(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e);
typedef void *detour_hook(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, original_function *original);

struct detour {
	struct span function;
	detour_hook *hook;
};

/* Installs all, and returns LINKED_HOOKED; or changes nothing. No other thread may exist. */
enum linked detours_install(const struct layout *program, const struct detour *detours, size_t count);

/* Makes the system calls of detours_install, and returns whether they worked. */
bool detours_rehearse(void);
