/*
 * Has Node preload its agent, unless that would change what the program does. The
 * option goes into NODE_OPTIONS of this process alone, and the agent takes it out again.
 */
#include "launch_node.h"

#include "allowance.h"
#include "arch.h"
#include "environment.h"
#include "loadable.h"
#include "loader.h"
#include "sandbox.h"
#include "session.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#define OPTIONS "NODE_OPTIONS"

IMPORT int setenv(const char *name, const char *value, int replace);

enum { MAX_SETTINGS_BYTES = 512, MAX_OPTIONS_BYTES = 32 << 10, FILE_PIECE_BYTES = 1024 };

/* MEMCENSUS_NODE holds these, and then what only the agent needs, with colons between. */
enum { AGENT, SOCKET, TOKEN, FIELDS };

/* Under these the agent may not be read, ends up in what is built or printed, or displaces options from a file. */
static const char forbidding_options[][40] = {
	"--permission", "--permission-audit", "--experimental-permission", "--experimental-policy",
	"--build-snapshot", "--build-snapshot-config", "--build-sea", "--experimental-sea-config",
	"--config-file", "--experimental-config-file", "--experimental-default-config-file",
	"--trace-sync-io", "--experimental-test-coverage",
};
/* With one of these set, the agent would show in the program's debug output or coverage. */
static const char forbidding_variables[][20] = { "NODE_DEBUG=", "NODE_V8_COVERAGE=" };

/* Node takes an underscore in an option's name for a hyphen. */
static const char *after_option(const char *word, const char *option)
{
	for (; *option; option++, word++)
		if (*word != *option && (*word != '_' || *option != '-'))
			return NULL;
	return word;
}

static const char *forbidding_option_at(const char *word)
{
	for (size_t i = 0; i < COUNT(forbidding_options); i++) {
		const char *rest = after_option(word, forbidding_options[i]);
		if (rest && !field_length(rest, "= \""))
			return forbidding_options[i];
	}
	return NULL;
}

/* True also for a pipe or the like, which cannot be read without taking from it. */
static bool may_set_options(const char *path)
{
	char piece[FILE_PIECE_BYTES + 1];
	long file = sys(openat, AT_FDCWD, path, O_PATH | O_CLOEXEC), size = 0;
	struct stat status = { 0 };
	bool found = false;

	if (file < 0)
		return false;
	sys(fstat, file, &status);
	sys(close, file);
	if ((status.st_mode & S_IFMT) != S_IFREG)
		return true;
	file = sys(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
	for (long at = 0; !found && at < status.st_size; at += FILE_PIECE_BYTES - sizeof(OPTIONS)) {
		if ((size = sys(pread64, file, piece, FILE_PIECE_BYTES, at)) <= 0)
			break;
		piece[size] = 0;
		for (long i = 0; i < size && !found; i++)
			found = text_after(piece + i, OPTIONS);
	}
	sys(close, file);
	return found;
}

/* Node's options end at the script. A word that follows an option may be that option's value. */
static bool ends_options(char **argument)
{
	const char *word = argument[0], *before = argument[-1];
	bool may_be_value = *before == '-' && !before[field_length(before, "=")];

	return !word || text_equal(word, "--") || (*word != '-' && !may_be_value);
}

static const char *find_forbidding_option(char **arguments, const char *options)
{
	const char *found = NULL;

	for (const char *word = options; word && *word && !found; word++)
		found = forbidding_option_at(word);
	for (arguments++; !found && !ends_options(arguments); arguments++)
		found = forbidding_option_at(*arguments);
	return found;
}

/* Node ignores the options in such a file if the variable is set. It takes this option even after the script. */
static bool has_options_in_file(char **arguments)
{
	for (; *arguments && !text_equal(*arguments, "--"); arguments++) {
		const char *path = *arguments + field_length(*arguments, "=");

		path = *path ? path + 1 : arguments[1];
		if (path && after_option(*arguments, "--env-file") && may_set_options(path))
			return true;
	}
	return false;
}

static const struct library *find_node(void)
{
	const struct library *library = loader_first();

	while (library && !library_symbol(library, "_ZN4node5StartEiPPc"))
		library = library->next;
	return library;
}

/* A packaged Electron program prints an error for NODE_OPTIONS. It is Node with Chromium's media library. */
static bool is_electron(void)
{
	for (const struct library *library = loader_first(); library; library = library->next)
		for (const char *rest = library->path; rest && *rest; rest++)
			if (text_equal(rest, "/libffmpeg.so"))
				return true;
	return false;
}

/* Tells the recorder why no agent will come, in the agent's own kind of hello. */
static void decline(char *const *settings, const char *cause)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	char line[MAX_SETTINGS_BYTES + 128];
	char *end = put_whole(put_whole(line, "{\"kind\":\"hello\",\"token\":\""), settings[TOKEN]);
	long link = sys(socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (link < 0)
		return;
	end = put_whole(put_whole(put_whole(end, "\",\"obstacle\":\""), cause), "\"}\n");
	struct msghdr message = { .msg_iov = &(struct iovec){ line, end - line }, .msg_iovlen = 1 };
	copy_bytes(address.sun_path, settings[SOCKET], text_length(settings[SOCKET], sizeof(address.sun_path) - 1));
	if (sys(connect, link, &address, sizeof(address)) == 0)
		sys(sendmsg, link, &message, MSG_NOSIGNAL);
	sys(close, link);
}

static NOINLINE void prepare(const char *given, char **arguments)
{
	const char *options = environment_value(environ, OPTIONS "=");
	char text[MAX_SETTINGS_BYTES], *settings[FIELDS], *rest = text;

	if (whole_length(given) >= sizeof(text) || whole_length(options) > MAX_OPTIONS_BYTES)
		return;
	put_whole(text, given);
	for (size_t i = 0; i < FIELDS; i++) {
		settings[i] = rest;
		rest += field_length(rest, ":");
		if (!*rest)
			return;
		*rest++ = 0;
	}
	const char *obstacle = is_electron() ? "electron" : find_forbidding_option(arguments, options);
	if (!obstacle && !options && has_options_in_file(arguments))
		obstacle = "--env-file";
	if (!obstacle && !file_is_visible(settings[AGENT], whole_length(settings[AGENT])))
		obstacle = "hidden";
	for (size_t i = 0; !obstacle && i < COUNT(forbidding_variables); i++)
		if (whole_length(environment_value(environ, forbidding_variables[i])))
			obstacle = forbidding_variables[i];
	if (!obstacle && !allowance_fits_agent())
		obstacle = "descriptors";
	if (obstacle)
		return decline(settings, obstacle);
	/* The agent goes first, so that it sees what other preloaded modules allocate. */
	char *value = __builtin_alloca(sizeof("--require= ") + whole_length(settings[AGENT]) + whole_length(options));
	put_whole(put_whole(put_whole(put_whole(value, "--require="), settings[AGENT]), options ? " " : ""), options);
	setenv(OPTIONS, value, true);
}

void prepare_node(char **arguments)
{
	const char *settings = environment_value(environ, "MEMCENSUS_NODE=");

	if (settings && *arguments && setenv && session_is_open() && !sandbox_has_own_filter() && find_node())
		prepare(settings, arguments);
}
