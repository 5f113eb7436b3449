/* Calls by which a program restricts itself, and with that the shim. */
#include "allowance.h"
#include "arch.h"
#include "hooks.h"
#include "hooks_exec.h"
#include "hooks_mmap.h"
#include "lifecycle.h"
#include "nap.h"
#include "sandbox.h"
#include "session.h"

#include <errno.h>
#include <linux/prctl.h>
#include <linux/seccomp.h>

/* A filter for all threads must wait for the system calls that the shim has begun on the others. */
static void before_filter(bool covers_all_threads)
{
	/* The limit is for a caller that a signal handler has jumped away from. */
	const int most_naps = 2000;

	sandbox_before_filter();
	for (int naps = 0; covers_all_threads && sandbox_has_callers() && naps < most_naps; naps++)
		nap();
}

/* Evaluates a call that may install a filter. Only its success shows that the filter can be read. */
#define INSTALL_FILTER(is_strict, flags, filter, call)                                                      \
	({                                                                                                  \
		before_filter((flags) & SECCOMP_FILTER_FLAG_TSYNC);                                         \
		long result_ = (call);                                                                      \
		if (sandbox_after_filter(result_ >= 0, (is_strict) ? NULL : (struct sock_fprog *)(filter))) \
			record_notice(EVENT_FILTERED, 0);                                                   \
		result_;                                                                                    \
	})

static NOINLINE long watch_seccomp(unsigned operation, unsigned flags, long filter)
{
	bool is_strict = operation == SECCOMP_SET_MODE_STRICT;

	return INSTALL_FILTER(is_strict, flags, filter, real.syscall(SYS_seccomp, operation, flags, filter));
}

static NOINLINE int watch_prctl(int option, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d)
{
	if (option == PR_SET_SECCOMP)
		return INSTALL_FILTER(a == SECCOMP_MODE_STRICT, 0, b, real.prctl(option, a, b, c, d));
	int result = real.prctl(option, a, b, c, d);
	if (option == PR_SET_NAME && result == 0)
		record_thread_name(thread_own_id(), (const char *)a);
	return result;
}

EXPORT int prctl(int option, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d)
{
	session_start();
	return is_checked() ? real.prctl(option, a, b, c, d) : watch_prctl(option, a, b, c, d);
}

/* The kernel refuses if all of the address space exceeds the limit, whether it is touched or not. */
static NOINLINE int watch_mlockall(int flags)
{
	int result = real.mlockall(flags);

	if (result && last_error() == ENOMEM && session_has_memory()) {
		allowance_withdraw(ASIDE_LOCK_LIMIT);
		return real.mlockall(flags);
	}
	if (!result && session_has_memory())
		allowance_unlock();
	return result;
}

EXPORT int mlockall(int flags)
{
	session_start();
	return is_checked() ? real.mlockall(flags) : watch_mlockall(flags);
}

static bool limits_memory(int pid, int resource, const struct limit *limit)
{
	bool is_memory = resource == RLIMIT_AS || resource == RLIMIT_DATA || resource == RLIMIT_STACK;

	return is_memory && limit && (!pid || (uint32_t)pid == session.pid);
}

/* Returns result, which is that of the call that set the limit. */
static long after_limit(long result, int resource, const struct limit *limit)
{
	if (!result)
		allowance_limit_changed(resource, limit->soft);
	return result;
}

EXPORT int setrlimit(int resource, const struct limit *limit)
{
	session_start();
	if (is_checked() || !limits_memory(0, resource, limit))
		return real.setrlimit(resource, limit);
	return after_limit(real.setrlimit(resource, limit), resource, limit);
}

EXPORT int prlimit(int pid, int resource, const struct limit *limit, struct limit *old)
{
	session_start();
	if (is_checked() || !limits_memory(pid, resource, limit))
		return real.prlimit(pid, resource, limit, old);
	return after_limit(real.prlimit(pid, resource, limit, old), resource, limit);
}

EXPORT int setrlimit64(int resource, const struct limit *limit) __attribute__((alias("setrlimit")));
EXPORT int prlimit64(int pid, int resource, const struct limit *limit, struct limit *old)
	__attribute__((alias("prlimit")));

static NOINLINE long watch_syscall(long number, long a, long b, long c, long d, long e)
{
	session_start();
	if (number == SYS_seccomp && (unsigned)a <= SECCOMP_SET_MODE_FILTER)
		return watch_seccomp(a, b, c);
	if (number == SYS_prctl && (int)a == PR_SET_SECCOMP)
		return watch_prctl(a, b, c, d, e);
	if (number == SYS_execve || number == SYS_execveat)
		return exec_by_number(number, a, b, c, d, e);
	if (number == SYS_mlockall)
		return watch_mlockall(a);
	if (number == SYS_setrlimit && limits_memory(0, a, (void *)b))
		return after_limit(real.syscall(number, a, b), a, (void *)b);
	if (number == SYS_prlimit64 && limits_memory(a, b, (void *)c))
		return after_limit(real.syscall(number, a, b, c, d), b, (void *)c);
	return real.syscall(number, a, b, c, d, e);
}

/* libc has no function for seccomp, so sandboxes come this way. Other calls, such as clone, get no frame of ours. */
EXPORT long syscall(long number, long a, long b, long c, long d, long e, long f)
{
	bool is_watched = number == SYS_seccomp || number == SYS_prctl || number == SYS_mlockall ||
			  number == SYS_setrlimit || number == SYS_prlimit64 || number == SYS_execve ||
			  number == SYS_execveat;

	if (is_checked() || likely(!is_watched && !changes_mappings(number)))
		return real.syscall(number, a, b, c, d, e, f);
	if (!is_watched)
		return map_by_number(__builtin_return_address(0), number, a, b, c, d, e, f);
	return watch_syscall(number, a, b, c, d, e);
}
