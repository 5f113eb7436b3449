/* A library that has a thread before the shim has started. pthread_create would start the shim by allocating. */
#include "common.h"

#include <sched.h>
#include <sys/single_threaded.h>

static int spin(void *unused __attribute__((unused)))
{
	for (;;)
		sched_yield();
	return 0;
}

__attribute__((constructor)) static void start(void)
{
	static _Alignas(16) char stack[1 << 16];
	const int flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD;

	__libc_single_threaded = 0;
	CHECK(clone(spin, stack + sizeof(stack), flags, NULL) > 0);
}
