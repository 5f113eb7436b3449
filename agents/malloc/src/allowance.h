/* Keeps the shim's memory from using up what the program's limits allow it. */
#pragma once

#include "startup.h"
#include "wire.h"

#include <asm/resource.h>

#define NO_LIMIT UINT64_MAX

/* As struct rlimit, whose header would declare the functions that the shim defines. */
struct limit {
	uint64_t soft, hard;
};

uint64_t allowance_limit(int resource);

struct sizes {
	int shrink; /* of the tables */
	uint64_t slot_count;
};

/* Shrinks sizes until they fit the limits, given what the process uses. Returns why they cannot, if so. */
enum aside allowance_fit(struct sizes *sizes, const struct process_status *status);

/* The program has set its limit on address space or data. */
void allowance_limit_changed(uint64_t limit);

/* Takes the shim's memory out of what mlockall has locked. */
void allowance_unlock(void);
