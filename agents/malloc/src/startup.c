#include "startup.h"

#include "arch.h"
#include "loader.h"

#include <fcntl.h>
#include <linux/mman.h>
#include <linux/seccomp.h>

enum { SOCKET_PATH_BYTES = 108, LINE_BYTES = 48, KIB = 1024 };

struct filters {
	uint64_t mode, count; /* kernels before 5.9 give no count */
};

long open_as_loader(const char *path)
{
	const int flags = O_RDONLY | O_CLOEXEC;

	if (loader_is_glibc())
		return sys(openat, AT_FDCWD, path, flags);
#ifdef SYS_open
	return sys(open, path, flags | ARCH_LARGE_FILE);
#else
	return sys(openat, AT_FDCWD, path, flags | ARCH_LARGE_FILE);
#endif
}

static long open_recorder_state(const struct settings *settings)
{
	char path[SOCKET_PATH_BYTES + sizeof(STATE_SUFFIX)];
	size_t length = text_length(settings->socket_path, SOCKET_PATH_BYTES);

	copy_bytes(path, settings->socket_path, length);
	copy_bytes(path + length, STATE_SUFFIX, sizeof(STATE_SUFFIX));
	return open_as_loader(path);
}

static void read_number(const char *line, const char *key, uint64_t unit, uint64_t *value)
{
	const char *text = text_after(line, key);

	if (!text)
		return;
	while (*text == ' ' || *text == '\t')
		text++;
	text_number(text, value);
	*value *= unit;
}

static bool read_status(struct process_status *status, struct filters *filters)
{
	char text[2048], line[LINE_BYTES];
	long file = open_as_loader("/proc/self/status"), length;
	size_t used = 0;

	if (file < 0)
		return false;
	while ((length = sys(read, file, text, sizeof(text))) > 0) {
		for (long i = 0; i < length; i++) {
			if (text[i] != '\n') {
				line[used] = text[i];
				used += used < LINE_BYTES - 1;
				continue;
			}
			line[used] = 0;
			used = 0;
			read_number(line, "VmSize:", KIB, &status->mapped);
			read_number(line, "VmData:", KIB, &status->data);
			read_number(line, "Threads:", 1, &status->threads);
			read_number(line, "Seccomp:", 1, &filters->mode);
			read_number(line, "Seccomp_filters:", 1, &filters->count);
		}
	}
	sys(close, file);
	return length == 0;
}

bool startup_is_safe(const struct settings *settings, struct process_status *status)
{
	struct filters filters = { 0 };
	struct recorder_state recorder = { 0 };

	if (!read_status(status, &filters))
		return false;
	status->may_change_code = filters.mode == SECCOMP_MODE_DISABLED;
	if (filters.mode == SECCOMP_MODE_DISABLED)
		return true;
	long file = open_recorder_state(settings);
	if (file < 0)
		return false;
	sys(read, file, &recorder, sizeof(recorder));
	sys(close, file);
	status->may_change_code = recorder.may_change_code;
	/* Filters are inherited and never removed, so a descendant with as many as the recorder has the same. */
	return filters.count && filters.count == recorder.proven_filters;
}

const struct recorder_state *map_recorder_state(const struct settings *settings)
{
	struct recorder_state copy;
	long file = open_recorder_state(settings), state = -1;

	if (file < 0)
		return NULL;
	/* Reading past the end of a mapped file would fault. */
	if (sys(read, file, &copy, sizeof(copy)) == sizeof(copy))
		state = sys(mmap, 0, sizeof(copy), PROT_READ, MAP_SHARED, file, 0);
	sys(close, file);
	return sys_failed(state) ? NULL : (const struct recorder_state *)state;
}
