/* Per-thread state. It is small, since a library loaded late has little static TLS to draw on. */
#pragma once

#include "base.h"

struct thread {
	/* Bytes until the sampler must be asked. 0 in a new thread. */
	uint64_t countdown;
	uint64_t beyond; /* the rest of the gap to the next sample */
	uint64_t random; /* 0 until the thread has been set up */
	struct span stack; /* empty for the main thread, and where libc does not tell */
	uint64_t buffer_bytes; /* the size of the ArrayBuffer that is being allocated, if any: see v8.h */
	uint32_t id;
	uint32_t child; /* the process id set aside for the fork under way */
	uint32_t seat;  /* the one that it tries first: see tables.h */
};

INTERNAL __thread struct thread self;

void thread_start(void);

/* Sets up the calling thread, once. The session must have been started. */
INLINE void thread_require(void)
{
	if (unlikely(!self.random))
		thread_start();
}

INLINE uint32_t thread_own_id(void)
{
	thread_require();
	return self.id;
}

/* Returns the id of a pthread_t without a system call. */
uint32_t thread_id(unsigned long handle);

/* Returns the calling thread's tid as libc remembers it, or 0. */
uint32_t thread_cached_tid(void);

/* Both are false where libc does not tell, and no other thread has allocated. */
bool thread_has_company(void);
bool thread_is_surely_alone(void);
