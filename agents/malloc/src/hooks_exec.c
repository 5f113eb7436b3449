/*
 * Gives the programs that an attached process starts the environment that `run`
 * would. These may run in a child of vfork, so they write only to the stack.
 */
#include "arch.h"
#include "attach.h"
#include "session.h"

#include <fcntl.h>

IMPORT char **environ;

enum { READ_ACCESS = 4 };

struct environment {
	char *entries[512];
	char text[2048];
	size_t used;
};

static const char *find_value(char *const *entries, const char *prefix)
{
	const char *value = NULL;

	for (; *entries && !value; entries++)
		value = text_after(*entries, prefix);
	return value;
}

static void append(struct environment *environment, const char *text)
{
	size_t length = text_length(text, sizeof(environment->text) - environment->used);

	copy_bytes(environment->text + environment->used, text, length);
	environment->used += length;
}

/* Returns "NAME=OURS:THEIRS", or NULL if there is no room. */
static char *compose(struct environment *environment, const char *prefix, const char *ours, const char *theirs)
{
	char *entry = environment->text + environment->used;

	append(environment, prefix);
	append(environment, ours);
	if (theirs) {
		append(environment, ":");
		append(environment, theirs);
	}
	if (environment->used == sizeof(environment->text))
		return NULL;
	environment->text[environment->used++] = 0;
	return entry;
}

/* Returns given itself where it cannot be extended. The collector then attaches to the new program. */
static char *const *extend(char *const *given, struct environment *environment)
{
	static const char preload[] = "LD_PRELOAD=", sanitizer[] = "ASAN_OPTIONS=", settings[] = SETTINGS_VARIABLE "=";
	char **next = environment->entries;

	if (!given || !session_is_open() || sys(faccessat, AT_FDCWD, attachment.shim_path, READ_ACCESS))
		return given;
	environment->used = 0;
	if (!(*next++ = compose(environment, preload, attachment.shim_path, find_value(given, preload))) ||
	    !(*next++ = compose(environment, sanitizer, "verify_asan_link_order=0", find_value(given, sanitizer))) ||
	    !(*next++ = compose(environment, settings, attachment.settings, NULL)))
		return given;
	for (char *const *entry = given; *entry; entry++) {
		if (next == environment->entries + COUNT(environment->entries) - 1)
			return given;
		if (!text_after(*entry, preload) && !text_after(*entry, sanitizer) && !text_after(*entry, settings))
			*next++ = *entry;
	}
	*next = NULL;
	return environment->entries;
}

/* name takes an environment, and short_name passes the process's own. */
#define EXEC(name, short_name)                                                         \
	static int (*real_##name)(const char *, char *const *, char *const *);         \
	static int (*real_##short_name)(const char *, char *const *);                  \
	static int hook_##name(const char *file, char *const *argv, char *const *envp) \
	{                                                                              \
		struct environment environment;                                        \
		return real_##name(file, argv, extend(envp, &environment));            \
	}                                                                              \
	static int hook_##short_name(const char *file, char *const *argv)              \
	{                                                                              \
		return real_##name ? hook_##name(file, argv, environ) : real_##short_name(file, argv); \
	}

#define SPAWN(name)                                                                                          \
	static int (*real_##name)(int *, const char *, void *, void *, char *const *, char *const *);        \
	static int hook_##name(int *pid, const char *file, void *actions, void *attributes, char *const *argv, \
			       char *const *envp)                                                            \
	{                                                                                                    \
		struct environment environment;                                                              \
		return real_##name(pid, file, actions, attributes, argv, extend(envp, &environment));        \
	}

EXEC(execve, execv)
EXEC(execvpe, execvp)
SPAWN(posix_spawn)
SPAWN(posix_spawnp)

#define ENTRY(name) { #name, hook_##name, (void **)&real_##name }
const struct redirection exec_hooks[] = {
	ENTRY(execve), ENTRY(execv), ENTRY(execvpe), ENTRY(execvp), ENTRY(posix_spawn), ENTRY(posix_spawnp), { 0 },
};
