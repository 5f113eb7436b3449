#include "thread.h"

#include "arch.h"
#include "loader.h"
#include "session.h"
#include "wire.h"

IMPORT unsigned long pthread_self(void);
IMPORT int pthread_getcpuclockid(unsigned long handle, int *clock);
IMPORT char __libc_single_threaded; /* glibc 2.32 and later */

__thread struct thread self;
static uint64_t started_threads;

static uint32_t cached_tid(unsigned long handle)
{
	int clock;

	if (!pthread_getcpuclockid || pthread_getcpuclockid(handle, &clock))
		return 0;
	/* The kernel's name for a thread's CPU clock is made of its tid. */
	return ~(clock >> 3);
}

uint32_t thread_cached_tid(void)
{
	return pthread_self ? cached_tid(pthread_self()) : 0;
}

uint32_t thread_id(unsigned long handle)
{
	/* Without libpthread there is only one thread, and this is 0. */
	uint32_t tid = cached_tid(handle);

	return tid == session.pid ? MAIN_THREAD : tid & ID_MASK;
}

bool thread_has_company(void)
{
	return &__libc_single_threaded ? !__libc_single_threaded : load(&started_threads) > 1;
}

bool thread_is_surely_alone(void)
{
	return &__libc_single_threaded && __libc_single_threaded;
}

/*
 * pthread_getattr_np allocates, locks and makes a system call. But a thread's descriptor lies
 * at the top of its stack's mapping, and holds the start and size of that side by side. No
 * other pair of its words describes a range that ends just above the descriptor.
 */
static struct span find_own_stack(uintptr_t descriptor)
{
	const uintptr_t *words = (const uintptr_t *)descriptor, most_above = 16 << 20;
	/* The words that every version of the descriptor has, and how far after the start comes the guard's size. */
	const size_t count = loader_is_glibc() ? 220 : 20, to_guard = loader_is_glibc() ? 2 : 4;

	for (size_t i = 0; i + to_guard < count; i++) {
		uintptr_t start = words[i], size = words[i + 1], guard = words[i + to_guard];

		if (start < descriptor && size < start && start + size - descriptor - 1 < most_above &&
		    guard < descriptor - start)
			return (struct span){ start + guard, descriptor - start - guard };
	}
	return (struct span){ 0 };
}

void thread_start(void)
{
	bool is_main = arch_thread_pointer() == session.main_thread || !pthread_self;
	uint64_t number = add(&started_threads, 1);

	self.id = is_main ? MAIN_THREAD : thread_id(pthread_self());
	self.seat = number - 1;
	self.random = hash_word(session.seed, number) | 1;
	if (!is_main)
		self.stack = find_own_stack(pthread_self());
}
