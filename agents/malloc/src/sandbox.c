#include "sandbox.h"

#include "arch.h"

#include <linux/futex.h>
#include <signal.h>

enum { FIRST = 1, SECOND = 2, THIRD = 4, FOURTH = 8, SIGSET_BYTES = 8 };

/* The calls exactly as the shim makes them. */
static const struct system_call calls[CALL_COUNT] = {
	[CALL_SLEEP] = { SYS_futex, FIRST | FOURTH, { 0, FUTEX_WAIT_PRIVATE } },
	[CALL_PROBE] = { SYS_rt_sigprocmask, SECOND, { -1, 0, 0, SIGSET_BYTES } },
	[CALL_MASK_SIGNALS] = { SYS_rt_sigprocmask, SECOND | THIRD, { SIG_SETMASK, 0, 0, SIGSET_BYTES } },
	[CALL_GETPID] = { SYS_getpid, 0, { 0 } },
	[CALL_UNMAP] = { SYS_munmap, FIRST | SECOND, { 0 } },
	[CALL_UNLOCK] = { SYS_munlock, FIRST | SECOND, { 0 } },
	[CALL_OPEN] = { SYS_openat, FIRST | SECOND | THIRD, { 0 } },
	[CALL_READ] = { SYS_read, FIRST | SECOND | THIRD, { 0 } },
	[CALL_READ_AT] = { SYS_pread64, FIRST | SECOND | THIRD, { 0 } },
	[CALL_CLOSE] = { SYS_close, FIRST, { 0 } },
};

/* A bit for each call. A thread passes its filters to those that it starts, so one thread's count for all. */
static uint32_t forbidden;
/* The numbers of threads that are installing a filter, and that are between sandbox_begin and sandbox_end. */
static uint32_t installers, callers;
static bool has_own_filter;

bool sandbox_has_own_filter(void)
{
	return load(&has_own_filter) || load(&installers);
}

bool sandbox_begin(enum call call)
{
	if (load(&forbidden) >> call & 1)
		return false;
	add(&callers, 1);
	if (!load(&installers) && !(load(&forbidden) >> call & 1))
		return true;
	sandbox_end();
	return false;
}

void sandbox_end(void)
{
	count_down(&callers);
}

void sandbox_before_filter(void)
{
	add(&installers, 1);
}

bool sandbox_has_callers(void)
{
	return load(&callers);
}

bool sandbox_after_filter(bool is_installed, const struct sock_fprog *filter)
{
	static const struct system_call exec = { SYS_execve, FIRST | SECOND | THIRD, { 0 } };

	for (int call = 0; is_installed && call < CALL_COUNT; call++)
		if (!filter || bpf_judge(filter, &calls[call]) != VERDICT_ALLOWED)
			__atomic_fetch_or(&forbidden, 1 << call, __ATOMIC_SEQ_CST);
	if (is_installed)
		store(&has_own_filter, true);
	count_down(&installers);
	return is_installed && filter && bpf_judge(filter, &exec) != VERDICT_REFUSED;
}

void sandbox_after_fork(void)
{
	/* The threads that these counted did not come along. One may have installed a filter for all. */
	if (installers)
		forbidden = UINT32_MAX;
	installers = callers = 0;
}
