/* Opens the session at start-up, carries it through each fork, and ends it at exit. */
#pragma once

#include "startup.h"
#include "thread.h"

/* Finds the real functions and, if the environment asks for it, opens the session. Runs once. */
void session_start(void);

/* Calls session_start until this thread is set up. Allocation hooks can run before any constructor. */
INLINE void session_require(void)
{
	if (unlikely(!self.random))
		session_start();
}

/* Reports to the recorder as a program that has just started, with an arena or with the reason for having none. */
void session_open(const struct settings *settings, const struct process_status *status, uintptr_t *initial_stack);

/* What session_prepare has made. */
struct new_arena {
	long file;
	struct span span;
};

/* Sets up all of a new session, short of using its arena. No session may be open. */
enum aside session_prepare(const struct settings *settings, const struct process_status *status, uintptr_t start_stack,
			   struct new_arena *arena);

/* Starts to record. recorder may be NULL. */
void session_begin(struct span arena, const struct recorder_state *recorder);

/* Says that the process is about to end. */
void session_leave(void);
