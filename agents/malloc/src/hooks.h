/* The shapes that the allocation hooks share. */
#pragma once

#include "real.h"
#include "record.h"
#include "sampler.h"

/* Each fast path fits in one cache line, if it starts one. */
#define HOT __attribute__((aligned(64)))

/* Evaluates a real call that may call other hooks in turn. */
#define UNSEEN(call)                                  \
	({                                            \
		uint64_t paused_ = sampler_suspend(); \
		__typeof__(call) result_ = (call);    \
		sampler_resume(paused_);              \
		result_;                              \
	})

/* Evaluates a real call that returns a new block of size bytes, or NULL. */
#define ALLOCATE(size, call)                                        \
	({                                                          \
		bool picked_ = sampler_picks(size);                 \
		void *block_ = UNSEEN(call);                        \
		picked_ ? record_allocation(block_, size) : block_; \
	})

/* Like ALLOCATE, for a call that replaces old. Only with size 0 does NULL mean that old is gone. */
#define REALLOCATE(old, size, call)                        \
	({                                                 \
		bool recorded_ = record_reallocating(old); \
		void *moved_ = ALLOCATE(size, call);       \
		if (recorded_ && !moved_ && (size))        \
			record_restore(old);               \
		moved_;                                    \
	})
