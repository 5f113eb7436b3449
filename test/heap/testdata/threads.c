/* Threads that are named, that free each other's blocks, that fork, or that come and go. */
#include "common.h"

#include <stdatomic.h>
#include <sys/prctl.h>

LEAK(leak, 100, 100)
LEAK(in_child, 1, 4242)

static atomic_bool done;

static void *named_by_pthread(void *name)
{
	pthread_setname_np(pthread_self(), name);
	leak();
	return NULL;
}

static void *named_by_prctl(void *name)
{
	prctl(PR_SET_NAME, name);
	leak();
	return NULL;
}

static void *unnamed(void *unused)
{
	leak();
	return unused;
}

static FRAME void *trade(void *unused)
{
	static void *_Atomic shelf[64];

	for (int i = 0; i < 100000; i++)
		free(atomic_exchange(&shelf[i % 64], realloc(keep(malloc(40)), 60 + i % 2 * 80)));
	return unused;
}

static void *keep_busy(void *unused)
{
	while (!done) {
		for (int i = 0; i < 20; i++)
			free(keep(malloc(3000)));
		usleep(50);
	}
	return unused;
}

static void run(void *(*function)(void *), void *argument)
{
	pthread_t thread;

	CHECK(!pthread_create(&thread, NULL, function, argument) && !pthread_join(thread, NULL));
}

int main(int argc, char **argv)
{
	pthread_t threads[4];

	if (MODE("names")) {
		run(named_by_pthread, "reader");
		run(named_by_prctl, "writer");
		run(unnamed, NULL);
		leak();
		return 0;
	}
	if (MODE("many")) {
		for (int i = 0; i < 2000; i++)
			run(unnamed, NULL);
		return 0;
	}
	for (int i = 0; i < 4; i++)
		CHECK(!pthread_create(&threads[i], NULL, MODE("trade") ? trade : keep_busy, NULL));
	for (int i = 0; MODE("fork") && i < 1000; i++) {
		pid_t child = fork();
		if (child == 0) {
			in_child();
			_exit(0);
		}
		await_success(child);
	}
	done = 1;
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
