/* The link between this process and the collector, from exec through every fork. */
#pragma once

#include "startup.h"
#include "tables.h"

enum presence { ABSENT, PRESENT, WITHDRAWING };

struct session {
	uint32_t presence;
	struct arena *arena;	/* its header stays mapped when the shim withdraws */
	struct span arena_span; /* what is mapped of it */
	const struct recorder_state *recorder;
	/* Kept here because anyone in the family can overwrite the arena. */
	uint64_t slot_count;
	uint64_t interval;
	uint64_t seed;
	uint32_t process; /* unique among the users of this arena */
	uint32_t pid;
	struct span main_stack;
	uintptr_t main_thread; /* its thread pointer; 0 if another thread started the shim */
	bool is_loaded;	       /* the constructor has finished */
};

enum membership { STRANGER, JOINING, MEMBER };

INTERNAL struct session session;

/* Finds the real functions and, if the environment asks for it, opens the session. Runs once. */
void session_start(void);

/* Reports to the collector as a program that has just started, with an arena or with the reason for having none. */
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

/* Ends the recording of this process, tells the collector why, and unmaps the shim's memory. */
void session_stand_aside(enum aside reason);

INLINE bool session_has_memory(void)
{
	return load(&session.presence) != ABSENT;
}

INLINE bool session_is_open(void)
{
	return likely(load(&session.presence) == PRESENT && !load(&session.arena->closed));
}

/* Introduces a forked child to the collector. */
bool session_join_as_child(void);

/* If this returns true, the tables may be used and events published until session_exit. */
INLINE bool session_enter(int *seat)
{
	if (!session_is_open())
		return false;
	*seat = tables_enter();
	if (likely(load(&session.presence) == PRESENT) &&
	    (likely(load(&tables.roster->membership) == MEMBER) || session_join_as_child()))
		return true;
	tables_leave(*seat);
	return false;
}

INLINE void session_exit(int seat)
{
	tables_leave(seat);
}

INLINE bool session_is_paused(void)
{
	return load(&session.arena->paused[session.process % PROCESS_BUCKETS]) == session.process;
}

/* Says that the process is about to end. */
void session_leave(void);
