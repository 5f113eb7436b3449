/* Hooks a jemalloc, mimalloc or tcmalloc that is linked into the executable, whose calls pass no table of imports. */
#pragma once

#include "startup.h"

/* Runs once, at start-up, and notes the outcome in real_allocator.flags. */
void linked_hook_allocator(const struct process_status *status);

/* True if it is the hooked allocator that makes a call which returns to caller. */
bool linked_is_calling(uintptr_t caller);

/* Makes the system calls that hooking needs, and returns whether they worked. */
bool linked_rehearse(void);
