/*
 * Keeps the shim from a new program that could not load it, and gives the programs
 * that an attached process starts the environment that `run` would. These may run in
 * a child of vfork, so they build that environment on the stack.
 */
#include "hooks_exec.h"

#include "allowance.h"
#include "attach.h"
#include "environment.h"
#include "loadable.h"
#include "real.h"
#include "record.h"
#include "sandbox.h"
#include "session.h"

#include <fcntl.h>
#include <stdarg.h>

#define PRELOAD "LD_PRELOAD="
#define SANITIZER "ASAN_OPTIONS="
/* Without this AddressSanitizer ends a program in which its library is not the first. */
#define ANY_LINK_ORDER "verify_asan_link_order=0"
#define SETTINGS SETTINGS_VARIABLE "="
#define SHIM_PREFIX "memcensus-malloc-"

/* A larger environment is passed on as it is, since its copy might not fit on the stack. */
enum { MAX_ENTRIES = 4096, MAX_VALUE_BYTES = 4096, MAX_ARGUMENTS = 6 };

/* A call of the real function. All of them take only integers and pointers. */
struct exec_call {
	struct lazy *real;
	struct program program;
	uintptr_t arguments[MAX_ARGUMENTS];
	int environment_at;
	bool spawns; /* the first argument is then where the child's pid goes */
};

static int make_call(struct exec_call *call, char *const *entries)
{
	int (*function)(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t) = lazy_find(call->real);
	uintptr_t *a = call->arguments;

	a[call->environment_at] = (uintptr_t)entries;
	return function(a[0], a[1], a[2], a[3], a[4], a[5]);
}

/* Returns the shim's path within a list of libraries, or an empty span. */
static struct span find_shim(const char *list)
{
	while (list && *list) {
		size_t length = field_length(list, ": ");
		for (size_t i = 0; i < length; i++)
			if (list[i] == '/' && text_after(list + i + 1, SHIM_PREFIX))
				return (struct span){ (uintptr_t)list, length };
		list += length ?: 1;
	}
	return (struct span){ 0 };
}

static void remove_shim(char *list)
{
	struct span shim = find_shim(list);
	char *start = (char *)shim.start, *rest = start + shim.size;

	if (*rest)
		rest++;
	else if (start > list)
		start--;
	put_whole(start, rest);
}

static enum aside find_obstacle(const struct exec_call *call, struct span shim)
{
	if (!file_is_visible((const char *)shim.start, shim.size))
		return ASIDE_HIDDEN;
	return allowance_obstacle() ?: program_mismatch(&call->program);
}

/* Makes the call with some variables replaced. Of those, one with no value is left out. */
static NOINLINE int call_with(struct exec_call *call, char *const *given, char *const *changes, size_t change_count)
{
	size_t count = 0;

	while (given[count])
		count++;
	if (count > MAX_ENTRIES)
		return make_call(call, given);
	char **entries = __builtin_alloca((count + change_count + 1) * sizeof(*entries)), **next = entries;
	for (; *given; given++) {
		size_t name_length = field_length(*given, "="), same = 0;
		for (size_t i = 0; i < change_count && same <= name_length; i++)
			for (same = 0; same <= name_length && changes[i][same] == (*given)[same];)
				same++;
		if (same <= name_length)
			*next++ = *given;
	}
	for (size_t i = 0; i < change_count; i++)
		if (changes[i][field_length(changes[i], "=") + 1])
			*next++ = changes[i];
	*next = NULL;
	return make_call(call, entries);
}

static NOINLINE int call_without_shim(struct exec_call *call, char *const *given, const char *list)
{
	if (whole_length(list) > MAX_VALUE_BYTES)
		return make_call(call, given);
	char *entry = __builtin_alloca(sizeof(PRELOAD) + whole_length(list)), *value = put_whole(entry, PRELOAD);
	put_whole(value, list);
	remove_shim(value);
	return call_with(call, given, &entry, 1);
}

/* The new program cannot say why it has no shim, so this one does. */
static NOINLINE int call_and_explain(struct exec_call *call, char *const *given, const char *list, enum aside reason)
{
	const char *name = call->program.path ? base_name(call->program.path) : "";
	const int *child = (const int *)call->arguments[0];

	if (!call->spawns && session_is_open() && program_exists(&call->program)) {
		long pid = sys_if_allowed(CALL_GETPID, getpid);
		if (pid > 0)
			record_kept_out(reason, pid, name);
	}
	int result = call_without_shim(call, given, list);
	if (call->spawns && !result && child)
		record_kept_out(reason, *child, name);
	return result;
}

/*
 * Adds the sanitizer's option, and for an attached process the shim and its settings.
 * Where the environment cannot be extended, the recorder attaches to the new program.
 */
static NOINLINE int call_with_additions(struct exec_call *call, char *const *given, bool adds_shim)
{
	const char *const parts[][3] = {
		{ SANITIZER, ANY_LINK_ORDER, environment_value(given, SANITIZER) },
		{ PRELOAD, attachment.shim_path, environment_value(given, PRELOAD) },
		{ SETTINGS, attachment.settings, NULL },
	};
	const size_t count = adds_shim ? COUNT(parts) : 1;
	char *changes[COUNT(parts)];

	for (size_t i = 0; i < count; i++) {
		const char *name = parts[i][0], *ours = parts[i][1], *theirs = parts[i][2];
		size_t size = whole_length(name) + whole_length(ours) + whole_length(theirs) + sizeof(":");
		if (size > MAX_VALUE_BYTES)
			return make_call(call, given);
		changes[i] = __builtin_alloca(size);
		put_whole(put_whole(put_whole(put_whole(changes[i], name), ours), theirs ? ":" : ""), theirs);
	}
	return call_with(call, given, changes, count);
}

static bool allows_any_link_order(char *const *entries)
{
	for (const char *rest = environment_value(entries, SANITIZER); rest && *rest; rest++)
		if (text_after(rest, ANY_LINK_ORDER))
			return true;
	return false;
}

/* This serves a program that was started by no hook, unless it has defaults of its own. */
EXPORT const char *__asan_default_options(void)
{
	return ANY_LINK_ORDER;
}

static int launch(struct exec_call *call, char *const *given)
{
	const char *list = environment_value(given, PRELOAD);
	struct span listed = find_shim(list);
	struct span attached = { (uintptr_t)attachment.shim_path, whole_length(attachment.shim_path) };

	/* ldd sets this, and would list the shim as one of the program's libraries. */
	if (environment_value(given, "LD_TRACE_LOADED_OBJECTS="))
		return listed.size ? call_without_shim(call, given, list) : make_call(call, given);
	if (given && attached.size && session_is_open() && !find_obstacle(call, attached))
		return call_with_additions(call, given, true);
	if (!listed.size)
		return make_call(call, given);
	enum aside reason = find_obstacle(call, listed);
	if (reason)
		return call_and_explain(call, given, list, reason);
	return allows_any_link_order(given) ? make_call(call, given) : call_with_additions(call, given, false);
}

#define CALL(function, spawns, program, entries, environment_at, ...) \
	static struct lazy original = { .name = #function };          \
	return launch(&(struct exec_call){ &original, program, { __VA_ARGS__ }, environment_at, spawns }, entries)
#define LAUNCH(function, ...) CALL(function, false, __VA_ARGS__)
#define SPAWN(function, ...) CALL(function, true, __VA_ARGS__)
#define WORD(value) ((uintptr_t)(value))
#define AT_PATH(name) ((struct program){ .path = name })
#define SEARCHED(name) ((struct program){ .path = name, .is_searched = true })

EXPORT int execve(const char *path, char *const *argv, char *const *envp)
{
	LAUNCH(execve, AT_PATH(path), envp, 2, WORD(path), WORD(argv));
}

EXPORT int execvpe(const char *name, char *const *argv, char *const *envp)
{
	LAUNCH(execvpe, SEARCHED(name), envp, 2, WORD(name), WORD(argv));
}

EXPORT int fexecve(int file, char *const *argv, char *const *envp)
{
	LAUNCH(fexecve, ((struct program){ .file = file }), envp, 2, file, WORD(argv));
}

EXPORT int posix_spawn(int *pid, const char *path, void *actions, void *attributes, char *const *argv, char *const *envp)
{
	SPAWN(posix_spawn, AT_PATH(path), envp, 5, WORD(pid), WORD(path), WORD(actions), WORD(attributes), WORD(argv));
}

EXPORT int posix_spawnp(int *pid, const char *name, void *actions, void *attributes, char *const *argv, char *const *envp)
{
	SPAWN(posix_spawnp, SEARCHED(name), envp, 5, WORD(pid), WORD(name), WORD(actions), WORD(attributes), WORD(argv));
}

long exec_by_number(long number, long a, long b, long c, long d, long e)
{
	if (number == SYS_execve) {
		LAUNCH(syscall, AT_PATH((char *)a), (char **)c, 3, number, a, b);
	}
	const char *path = (const char *)b;
	/* With a path that starts from another folder, reading the folder fails, and the program is taken to fit. */
	bool is_whole = path && *path && (*path == '/' || (int)a == AT_FDCWD);
	LAUNCH(syscall, ((struct program){ .path = is_whole ? path : NULL, .file = a }), (char **)d, 4, number, a, b, c, 0, e);
}

EXPORT int execveat(int folder, const char *path, char *const *argv, char *const *envp, int flags)
{
	return exec_by_number(SYS_execveat, folder, WORD(path), WORD(argv), WORD(envp), flags);
}

/* libc builds the rest on those above, in a way that no hook would see. */

EXPORT int execv(const char *path, char *const *argv)
{
	return execve(path, argv, environ);
}

EXPORT int execvp(const char *name, char *const *argv)
{
	return execvpe(name, argv, environ);
}

#define EXEC_LIST(function, base, entries)                                           \
	EXPORT int function(const char *path, const char *first, ...)                \
	{                                                                            \
		va_list list;                                                        \
		size_t count = 1;                                                    \
		va_start(list, first);                                               \
		while (va_arg(list, char *))                                         \
			count++;                                                     \
		char *const *envp = entries;                                         \
		va_end(list);                                                        \
		char **argv = __builtin_alloca((count + 1) * sizeof(*argv));         \
		argv[0] = (char *)first;                                             \
		va_start(list, first);                                               \
		for (size_t i = 1; i <= count; i++)                                  \
			argv[i] = va_arg(list, char *);                              \
		va_end(list);                                                        \
		return base(path, argv, envp);                                       \
	}

EXEC_LIST(execl, execve, environ)
EXEC_LIST(execlp, execvpe, environ)
EXEC_LIST(execle, execve, va_arg(list, char *const *))

/* system and popen pass on the process's own environment, so a shim that could not load has to leave that. */
static void forget_unloadable_shim(void)
{
	char *list = environment_value(environ, PRELOAD);
	struct span shim = find_shim(list);

	if (shim.size && (allowance_obstacle() || !file_is_visible((const char *)shim.start, shim.size)))
		remove_shim(list);
}

EXPORT int system(const char *command)
{
	static struct lazy original = { .name = "system" };
	int (*function)(const char *) = lazy_find(&original);

	forget_unloadable_shim();
	return function(command);
}

EXPORT void *popen(const char *command, const char *mode)
{
	static struct lazy original = { .name = "popen" };
	void *(*function)(const char *, const char *) = lazy_find(&original);

	forget_unloadable_shim();
	return function(command, mode);
}
