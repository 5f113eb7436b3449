// The socket to the recorder, and the batch that is being filled for it.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "wire.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

struct record {
	enum record_kind kind;
	const uint64_t *words;
	size_t word_count;
	const char *texts[3]; // up to the first NULL
};

uint64_t now(void);

bool channel_open(const char *path);
// Only the thread that receives may close.
void channel_close(void);
bool channel_is_open(void);

// How long a wait for the recorder goes on before it asks whether that has been suspended.
enum { LOOK_MS = 5 };
// It is false also where that cannot be seen, as from another pid namespace.
bool channel_recorder_is_stopped(void);

enum reception { RECEIVED, NOTHING_YET, HUNG_UP };
enum reception channel_receive(struct command *command, int timeout_ms);

// An event that finds no room is dropped and counted.
void channel_send(const struct record *record);
void channel_flush(void);
uint64_t channel_lost(void);

// Contexts are sent once. Their keys are never 0.
bool channel_knows(enum record_kind kind, uint64_t key);
void channel_define(const struct record *context);
