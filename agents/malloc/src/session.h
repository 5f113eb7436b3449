/* The link between this process and the collector, from exec through every fork. */
#pragma once

#include "connect.h"

struct session {
	struct arena *arena; /* NULL if nobody is listening */
	/* Kept here because anyone in the family can overwrite the arena. */
	uint64_t slot_count;
	uint64_t interval;
	uint64_t seed;
	uint32_t process; /* unique among the users of this arena */
	uint32_t pid;
	/* Lies on a page that the kernel clears in a forked child. */
	uint32_t *membership;
	struct span main_stack;
	uintptr_t main_thread; /* its thread pointer; 0 if another thread started the shim */
	bool is_loaded;	       /* the constructor has finished */
};

enum membership { STRANGER, JOINING, MEMBER };

INTERNAL struct session session;

/* Finds the real functions and, if the environment asks for it, opens the session. Runs once. */
void session_start(void);

/* Sets up all of a new session but its arena. No session may be open. */
bool session_prepare(const struct settings *settings, uintptr_t start_stack);

/* Returns the shim's static memory. */
struct span session_tables(void);

INLINE bool session_is_open(void)
{
	return likely(session.arena && !load(&session.arena->closed));
}

/* Introduces a forked child to the collector. */
bool session_join_as_child(void);

/* True if events may be published. */
INLINE bool session_join(void)
{
	return session_is_open() && (likely(load(session.membership) == MEMBER) || session_join_as_child());
}

INLINE bool session_is_paused(void)
{
	return load(&session.arena->paused[session.process % PROCESS_BUCKETS]) == session.process;
}

/* Says that the process is about to end. */
void session_leave(void);
