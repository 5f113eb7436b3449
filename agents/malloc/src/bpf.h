/* Runs a seccomp filter on a system call that has not been made yet. */
#pragma once

#include "base.h"

#include <linux/filter.h>

enum { CALL_ARGUMENTS = 6 };

struct system_call {
	uint32_t number;
	uint32_t varying; /* a bit for each argument that differs from one call to the next */
	int32_t arguments[CALL_ARGUMENTS];
};

enum verdict {
	VERDICT_ALLOWED,
	VERDICT_REFUSED,
	VERDICT_UNKNOWN, /* it depends on a varying argument or on the caller's address, or the call is reported */
};

/* The kernel must have accepted the filter, which shows that it is well formed. */
enum verdict bpf_judge(const struct sock_fprog *filter, const struct system_call *call);
