#include "thread.h"

#include "arch.h"
#include "sampler.h"
#include "session.h"
#include "wire.h"

IMPORT unsigned long pthread_self(void);
IMPORT int pthread_getcpuclockid(unsigned long handle, int *clock);

__thread struct thread self;

uint32_t thread_id(unsigned long handle)
{
	int clock;

	/* Without libpthread there is only one thread. */
	if (!pthread_getcpuclockid || pthread_getcpuclockid(handle, &clock))
		return MAIN_THREAD;
	/* The kernel's name for a thread's CPU clock is made of its tid. */
	uint32_t tid = ~(clock >> 3);
	return tid == session.pid ? MAIN_THREAD : tid & ID_MASK;
}

void thread_start(void)
{
	static uint64_t threads;
	/* The main thread may be here before a sanitizer that wraps the pthread functions is ready. */
	bool is_main = arch_thread_pointer() == session.main_thread || !pthread_self;

	self.id = is_main ? MAIN_THREAD : thread_id(pthread_self());
	self.random = hash_word(session.seed, add(&threads, 1)) | 1;
	sampler_restart();
	if (self.id != MAIN_THREAD) {
		self.stack_high = arch_thread_pointer();
		self.stack_low = page_floor(self.stack_high);
		self.stack_can_grow = true;
	}
}
