/*
 * What the shim must know before it may make a system call of its own choice. It finds out
 * with the calls by which the loader has just read the shim's file, which every filter of
 * the process therefore allows: open, with the same flags, read and close.
 */
#pragma once

#include "connect.h"

struct process_status {
	uint64_t mapped, data; /* in bytes, as the limits count them */
	uint64_t threads;
	bool may_change_code; /* no seccomp filter stands against it */
};

long open_as_loader(const char *path);

/* Returns false unless the process has no seccomp filter, or just those that the recorder has tried out. */
bool startup_is_safe(const struct settings *settings, struct process_status *status);

/* Maps the recorder's state, or returns NULL. */
const struct recorder_state *map_recorder_state(const struct settings *settings);
