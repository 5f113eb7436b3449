/* The state of this process's link to the recorder, which all files share. lifecycle.c drives it. */
#pragma once

#include "wire.h"

enum presence { ABSENT, PRESENT, WITHDRAWING };

struct session {
	uint32_t presence;
	struct arena *arena;	/* its header stays mapped when the shim withdraws */
	struct span arena_span; /* what is mapped of it */
	const struct recorder_state *recorder;
	/* Kept here because any forked relative can overwrite the arena. */
	uint64_t slot_count;
	uint64_t interval;
	uint64_t seed;
	uint32_t process; /* unique among the users of this arena */
	uint32_t pid;
	struct span main_stack;
	uintptr_t main_thread; /* its thread pointer; 0 if another thread started the shim */
	bool is_loaded;	       /* the constructor has finished */
};

INTERNAL struct session session;

INLINE bool session_has_memory(void)
{
	return load(&session.presence) != ABSENT;
}

INLINE bool session_is_open(void)
{
	return likely(load(&session.presence) == PRESENT && !load(&session.arena->closed));
}

INLINE bool session_is_paused(void)
{
	return load(&session.arena->paused[session.process % PROCESS_BUCKETS]) == session.process;
}
