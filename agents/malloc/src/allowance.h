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

/* The program has set its limit on address space, data or the stack. */
void allowance_limit_changed(int resource, uint64_t limit);

/* Gives a reason if the process has set a limit under which a new program should not even load the shim. */
enum aside allowance_obstacle(void);

/* False if the descriptors that the Node or Java agent keeps might be missed. */
bool allowance_fits_agent(void);

/* Ends the recording of this process, tells the recorder why, and unmaps the shim's memory. */
void allowance_withdraw(enum aside reason);

/* Takes the shim's memory out of what mlockall has locked. */
void allowance_unlock(void);
