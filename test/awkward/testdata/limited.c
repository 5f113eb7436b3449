/* limited MODE [MIB]: allocates near or under a limit. MIB is how much it needs. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MODE(name) (!strcmp(argv[1], name))

enum { MIB = 1 << 20, BLOCK = 256 << 10 };

static void *volatile block;

static __attribute__((noinline)) int hold(long bytes)
{
	for (; bytes > 0; bytes -= BLOCK)
		if (!(block = malloc(BLOCK)))
			return puts("out of memory");
	return 0;
}

static void *churn(void *unused)
{
	for (;;) {
		void *own = malloc(20000);
		block = own;
		free(own);
	}
	return unused;
}

static void start_churning(void)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 128 << 10);
	for (int i = 0; i < 4; i++)
		pthread_create(&thread, &attributes, churn, NULL);
	usleep(20000);
}

int main(int argc, char **argv)
{
	long need = argc > 2 ? atol(argv[2]) * MIB : 0;
	/* The limit leaves the program itself a few MiB more than it needs. */
	struct rlimit limit = { need + 4 * MIB, need + 4 * MIB };
	int failed = hold(BLOCK);

	if (MODE("mlockall"))
		failed = mlockall(MCL_CURRENT | MCL_FUTURE);
	else if (MODE("setrlimit"))
		failed = setrlimit(RLIMIT_AS, &limit);
	else if (MODE("prlimit"))
		failed = prlimit(getpid(), RLIMIT_DATA, &limit, NULL);
	else if (MODE("syscall"))
		failed = syscall(SYS_prlimit64, 0, RLIMIT_AS, &limit, NULL);
	else if (MODE("threads"))
		failed = (start_churning(), setrlimit(RLIMIT_DATA, &limit));
	if (failed || hold(need))
		return 1;
	return puts("done") < 0;
}
