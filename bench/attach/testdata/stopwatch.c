/*
 * Loads the libraries that its arguments name, then allocates and reads the clock
 * without pause. The gap in which malloc's address changes is the attach, which
 * is all that the one thread of a program can notice of it. Prints that in ns.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static void *(*volatile allocate)(size_t) = malloc;

static long nanoseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

int main(int argc, char **argv)
{
	void *(*original)(size_t) = allocate;

	for (int i = 1; i < argc; i++) {
		if (!dlopen(argv[i], RTLD_NOW)) {
			fprintf(stderr, "%s\n", dlerror());
			return 1;
		}
	}
	puts("ready");
	fflush(stdout);
	/* before is the last reading that is known to precede the change. */
	long before = nanoseconds();
	for (long now = before; allocate == original; now = nanoseconds()) {
		before = now;
		free(allocate(64));
		for (volatile int i = 0; i < 100; i++)
			;
	}
	printf("%ld\n", nanoseconds() - before);
	fflush(stdout);
	return pause();
}
