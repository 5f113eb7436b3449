/*
 * Says which system calls the shim may still make. Recording needs none; these serve
 * rarer cases, and each is given up once a seccomp filter is not proven to allow it.
 */
#pragma once

#include "arch.h"
#include "bpf.h"

enum call {
	CALL_SLEEP, CALL_PROBE, CALL_MASK_SIGNALS, CALL_GETPID, CALL_UNMAP, CALL_UNLOCK,
	CALL_OPEN, CALL_READ, CALL_READ_AT, CALL_CLOSE,
	CALL_COUNT
};

/* If this returns true, the call may be made until sandbox_end. */
bool sandbox_begin(enum call call);
void sandbox_end(void);

/* Makes a system call if it is allowed, and otherwise gives -EPERM. */
#define sys_if_allowed(call, ...)                   \
	({                                          \
		long result_ = -1;                  \
		if (sandbox_begin(call)) {          \
			result_ = sys(__VA_ARGS__); \
			sandbox_end();              \
		}                                   \
		result_;                            \
	})

/*
 * These two surround the program's attempt to install a filter. filter is NULL for strict mode.
 * The second returns true if a filter was installed that a new program may inherit.
 */
void sandbox_before_filter(void);
bool sandbox_after_filter(bool is_installed, const struct sock_fprog *filter);

/* True while a thread is between sandbox_begin and sandbox_end. */
bool sandbox_has_callers(void);

/* True once the process has installed a filter, under which an agent's many calls cannot be proven. */
bool sandbox_has_own_filter(void);

void sandbox_after_fork(void);
