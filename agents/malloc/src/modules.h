/* Finds the library that holds an address, and tells the recorder about it. */
#pragma once

#include "loader.h"

/* Changes whenever an address may have come to mean other code. Every cache keys on it. */
INTERNAL uint64_t modules_epoch;
INTERNAL uint32_t modules_unloading;

INLINE uint64_t modules_current_epoch(void)
{
	/* While a library goes, another may already be taking its place. */
	return unlikely(load(&modules_unloading)) ? add(&modules_epoch, 1) : load(&modules_epoch);
}

enum module_search {
	MODULE_FOUND,
	MODULE_NONE,	  /* generated code */
	MODULE_TRY_LATER, /* the answer is not known, or did not reach the recorder */
};

enum module_search modules_find(uintptr_t address, uint64_t epoch, struct layout *layout);

/* Remembers the libraries of the start, whose files are in no danger of vanishing. */
void modules_note_initial(void);

/* Lets the recorder open each new library's file while it is still there. */
void modules_await_collector(void);

/* Has every module reported afresh. */
void modules_forget(void);

void modules_before_unload(void);
void modules_after_unload(void);
void modules_after_fork(void);
