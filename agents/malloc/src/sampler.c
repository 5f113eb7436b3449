#include "sampler.h"

#include "real.h"
#include "session.h"
#include "wire.h"

enum { FRACTION_BITS = 24 };

static uint64_t next_random(void)
{
	self.random += 0x9e3779b97f4a7c16u; /* even, so the state stays odd and never 0 */
	return hash_word(hash_word(0, self.random ^ self.random >> 32), 0);
}

/*
 * Returns -log2(value / 2^64) in fixed point. Floating point would disturb the
 * program's status flags, or trap.
 */
static uint64_t negative_log2(uint64_t value)
{
	int zeros = __builtin_clzl(value);
	uint64_t mantissa = value << zeros >> 32; /* in [1, 2), with 31 fraction bits */
	uint64_t fraction = 0;

	for (int i = 0; i < FRACTION_BITS; i++) {
		mantissa = mantissa * mantissa >> 31;
		uint64_t bit = mantissa >> 32;
		fraction = fraction << 1 | bit;
		mantissa >>= bit;
	}
	return ((uint64_t)(zeros + 1) << FRACTION_BITS) - fraction;
}

/* Gaps are exponential, so the chance of a sample does not depend on what came before. */
static uint64_t draw_gap(void)
{
	const uint64_t ln2 = 0xb17217f8; /* 32 fraction bits */
	uint64_t scale = negative_log2(next_random() | 1) * ln2 >> 32;

	return ((unsigned __int128)scale * session.interval >> FRACTION_BITS) + 1;
}

/* Capping the countdown brings every large block to sampler_decide at no cost to the fast path. */
static void set_gap(uint64_t gap)
{
	uint64_t certain = CERTAIN_INTERVALS * session.interval;

	self.countdown = gap < certain ? gap : certain;
	self.beyond = gap - self.countdown;
}

void sampler_restart(void)
{
	set_gap(session.interval ? draw_gap() : 0);
}

bool sampler_decide(size_t size)
{
	/* A sanitizer wraps the functions that describe a thread, and may not be ready. */
	if (unlikely(!self.random) && !is_checked())
		thread_start();
	if (unlikely(!session_is_open())) {
		/* Ask again, in case a session has been opened since. After an attach, one is about to be. */
		self.countdown = late_shim ? 0 : 1 << 20;
		self.beyond = 0;
		return false;
	}
	if (!session.interval) {
		self.countdown = 0;
		return true;
	}
	uint64_t gap = self.countdown + self.beyond;
	if (unlikely(!gap))
		gap = draw_gap();
	if (size < gap && size < CERTAIN_INTERVALS * session.interval) {
		set_gap(gap - size);
		return false;
	}
	sampler_restart();
	return true;
}
