/* Helpers for programs that allocate known amounts from known functions. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define FRAME __attribute__((noinline, noipa))

#define CHECK(condition)                                                                 \
	do {                                                                             \
		if (!(condition)) {                                                      \
			fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition); \
			_exit(1);                                                        \
		}                                                                        \
	} while (0)

/* Keeps the compiler from removing an allocation, or from making it a tail call. */
static inline __attribute__((always_inline)) void *keep(void *block)
{
	__asm__ volatile("" : "+r"(block) : : "memory");
	return block;
}

/* Defines a function that allocates count blocks and never frees them. */
#define LEAK(name, count, size)                     \
	static FRAME void name(void)                \
	{                                           \
		for (int i = 0; i < (count); i++)   \
			keep(malloc(size));         \
	}

/* Tells the test that a step is done, and waits until it says to go on. */
static inline void checkpoint(void)
{
	char byte;

	CHECK(write(1, "\n", 1) == 1);
	CHECK(read(0, &byte, 1) == 1);
}

static inline void await_success(pid_t child)
{
	int status;

	CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

#define MODE(name) (argc > 1 && !strcmp(argv[1], name))
