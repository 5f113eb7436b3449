/* Calls that allocate nothing, but change what addresses and threads mean. */
#include "lifecycle.h"
#include "modules.h"
#include "real.h"
#include "record.h"
#include "thread.h"

#include <errno.h>

IMPORT unsigned long pthread_self(void);

EXPORT int dlclose(void *library)
{
	static struct lazy original = { .name = "dlclose" };
	int (*function)(void *) = lazy_find_anywhere(&original);

	if (is_checked())
		return function(library);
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
	if (is_checked() && function)
		return function(thread, name);
	/* Once it is named, another thread may end and be freed at any time. */
	uint32_t id = thread == pthread_self() ? thread_own_id() : thread_id(thread);
	int error = function ? function(thread, name) : ENOSYS;
	if (!error)
		record_thread_name(id, name);
	return error;
}

/* Forked children mostly end this way, which runs no destructor. Marking it noreturn would prevent the tail call. */
EXPORT void _exit(int status)
{
	real_require();
	session_leave();
	real._exit(status);
}
