/*
 * Brings the Java agent into a JVM that has just been created. An option would be
 * announced on standard error, and would end a JVM that cannot load the agent or
 * allows none. This way a failure costs only the profile.
 */
#include "allowance.h"
#include "environment.h"
#include "real.h"
#include "sandbox.h"
#include "session.h"

#include <dlfcn.h>

#define CREATE "JNI_CreateJavaVM"

enum { JNI_OK = 0, JNI_ERR = -1, MAX_SETTINGS_BYTES = 512 };

typedef int create_function(void **vm, void **jni, void *arguments);

static struct lazy real_dlsym = { .name = "dlsym" };
/* The function that the program has looked up, and that create_looked_up stands for. */
static create_function *looked_up;

/* The variable holds "AGENT:OPTIONS". */
static void load_agent(void *vm)
{
	static struct lazy real_dlopen = { .name = "dlopen" };
	void *(*open_library)(const char *, int) = lazy_find_anywhere(&real_dlopen);
	void *(*look_up)(void *, const char *) = lazy_find_anywhere(&real_dlsym);
	const char *settings = environment_value(environ, "MEMCENSUS_JAVA=");
	char path[MAX_SETTINGS_BYTES];

	if (!settings || whole_length(settings) >= sizeof(path) || !open_library || !look_up)
		return;
	if (!session_is_open() || sandbox_has_own_filter() || !allowance_fits_agent())
		return;
	put_whole(path, settings);
	char *options = path + field_length(path, ":");
	if (!*options)
		return;
	*options++ = 0;
	void *library = open_library(path, RTLD_NOW);
	int (*start)(void *, char *, void *) = library ? look_up(library, "Agent_OnAttach") : NULL;
	if (start)
		start(vm, options, NULL);
}

static int create_with_agent(create_function *create, void **vm, void **jni, void *arguments)
{
	int result = create ? create(vm, jni, arguments) : JNI_ERR;

	if (result == JNI_OK)
		load_agent(*vm);
	return result;
}

/* For a program or library that is linked to the JVM. */
EXPORT int JNI_CreateJavaVM(void **vm, void **jni, void *arguments)
{
	static struct lazy original = { .name = CREATE };

	return create_with_agent(lazy_find_anywhere(&original), vm, jni, arguments);
}

static int create_looked_up(void **vm, void **jni, void *arguments)
{
	return create_with_agent(load(&looked_up), vm, jni, arguments);
}

static NOINLINE void *look_up_create(void *(*look_up)(void *, const char *), void *library)
{
	create_function *found = look_up(library, CREATE), *earlier = NULL;

	/* The shim's own must not pass for a JVM. */
	if (found == JNI_CreateJavaVM)
		found = look_up(RTLD_NEXT, CREATE);
	if (!found || (!swap_if(&looked_up, &earlier, found) && earlier != found))
		return found;
	return create_looked_up;
}

/*
 * For `java` and the other launchers that load a JVM. The last call must compile to a
 * jump, because the real function goes by its return address.
 */
EXPORT void *dlsym(void *library, const char *name)
{
	void *(*look_up)(void *, const char *) = lazy_find_anywhere(&real_dlsym);

	if (unlikely(text_equal(name, CREATE)) && library != RTLD_NEXT)
		return look_up_create(look_up, library);
	return look_up(library, name);
}
