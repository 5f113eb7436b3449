/*
 * Allocates without pause in argv[1] threads, under a rain of signals whose
 * handler takes its time. SIGTERM ends it, with 0 if every block was intact.
 */
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>

enum { BLOCKS = 256 };

static volatile sig_atomic_t ending;

static void on_signal(int number)
{
	if (number == SIGTERM)
		ending = 1;
	for (volatile int i = 0; i < 100000; i++)
		;
}

static void *churn(void *seed)
{
	uintptr_t random = (uintptr_t)seed, *blocks[BLOCKS] = { 0 };

	while (!ending) {
		random = random * 6364136223846793005u + 1442695040888963407u;
		uintptr_t **block = &blocks[random >> 56];
		if (*block && **block != (uintptr_t)block)
			abort();
		free(*block);
		/* Mostly too large for the thread's cache, so that the arena gets locked. */
		*block = malloc(8 + (random >> 32) % 8000);
		**block = (uintptr_t)block;
	}
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[16];
	intptr_t count = argc > 1 ? atoi(argv[1]) : 1;

	signal(SIGTERM, on_signal);
	signal(SIGPROF, on_signal);
	setitimer(ITIMER_PROF, &(struct itimerval){ { 0, 1000 }, { 0, 1000 } }, NULL);
	for (intptr_t i = 1; i < count; i++)
		pthread_create(&threads[i], NULL, churn, (void *)i);
	puts("ready");
	fflush(stdout);
	churn(NULL);
	for (intptr_t i = 1; i < count; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
