/* Calls that allocate nothing, but change what addresses and threads mean. */
#include "modules.h"
#include "real.h"
#include "record.h"
#include "session.h"
#include "thread.h"

#include <errno.h>
#include <linux/prctl.h>

IMPORT unsigned long pthread_self(void);

EXPORT int dlclose(void *library)
{
	static struct lazy original = { .name = "dlclose" };
	int (*function)(void *) = lazy_find_anywhere(&original);

	modules_before_unload();
	int result = function(library);
	modules_after_unload();
	return result;
}

EXPORT int pthread_setname_np(unsigned long thread, const char *name)
{
	static struct lazy original = { .name = "pthread_setname_np" };
	int (*function)(unsigned long, const char *) = lazy_find_anywhere(&original);

	session_start();
	/* Once it is named, another thread may end and be freed at any time. */
	uint32_t id = thread == pthread_self() ? thread_own_id() : thread_id(thread);
	int error = function ? function(thread, name) : ENOSYS;
	if (!error)
		record_thread_name(id, name);
	return error;
}

EXPORT int prctl(int option, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d)
{
	session_start();
	int result = real.prctl(option, a, b, c, d);
	if (option == PR_SET_NAME && result == 0)
		record_thread_name(thread_own_id(), (const char *)a);
	return result;
}

/* Forked children mostly end this way, which runs no destructor. */
EXPORT __attribute__((noreturn)) void _exit(int status)
{
	real_require();
	session_leave();
	real._exit(status);
	__builtin_unreachable();
}
