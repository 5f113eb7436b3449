/* Creates the arena, and hands it to the recorder, without waiting for an answer. */
#pragma once

#include "wire.h"

struct settings {
	uint64_t interval, slot_count;
	const char *token; /* TOKEN_BYTES long */
	const char *socket_path;
};

/* Reads "INTERVAL,SLOTS,TOKEN,SOCKET". text may be NULL. */
bool parse_settings(const char *text, struct settings *settings);

INLINE size_t arena_bytes(uint64_t slot_count)
{
	return sizeof(struct arena) + slot_count * sizeof(struct slot);
}

/* Returns a descriptor, or a negated error number. size must be within the process's limit for files. */
long create_arena_file(size_t size);

/* Returns a connected socket, or a negative number. */
long connect_to_collector(const struct settings *settings);

/* Completes and sends hello. file is the arena's descriptor, or negative. */
bool send_hello(int link, const struct settings *settings, struct hello *hello, char **arguments, int file);
