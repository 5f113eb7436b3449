/* small_stack MODE: allocates on stacks that have little room, each with a guard below it. */
#define _GNU_SOURCE
#include <alloca.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define MODE(name) (!strcmp(argv[1], name))

enum { ROOM = 1024, GUARD = 64 << 10, THREADS = 50, BLOCKS = 200 };

static void *volatile block;
static char *alternate;
static volatile int ticks;

/* Every block is large enough to be sampled. */
static __attribute__((noinline)) void on_small_stack(void)
{
	for (int i = 0; i < BLOCKS; i++) {
		void *own = malloc(140000);
		block = own;
		free(own);
	}
}

static char *guarded(size_t size)
{
	char *start = mmap(NULL, GUARD + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	mprotect(start, GUARD, PROT_NONE);
	return start + GUARD;
}

static void run_coroutine(char *stack, size_t size)
{
	ucontext_t caller, coroutine;

	getcontext(&coroutine);
	coroutine.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = size };
	coroutine.uc_link = &caller;
	makecontext(&coroutine, on_small_stack, 0);
	swapcontext(&caller, &coroutine);
}

static void *run_guarded_coroutine(void *unused)
{
	free(block = malloc(1));
	run_coroutine(guarded(ROOM), ROOM);
	return unused;
}

/* The coroutine's stack is part of the main stack, so only the bytes below it can tell of an overflow. */
static int run_within_main_stack(void)
{
	char memory[8192 + 2 * ROOM];

	memset(memory, 'x', sizeof(memory));
	run_coroutine(memory + 8192, 2 * ROOM);
	return memory[0] != 'x' || memcmp(memory, memory + 1, 8191);
}

static __attribute__((noinline)) void work_just_above(char *bottom)
{
	block = alloca((char *)__builtin_frame_address(0) - bottom - ROOM);
	on_small_stack();
	block = NULL;
}

static void *run_at_end_of_stack(void *unused)
{
	pthread_attr_t attributes;
	void *bottom;
	size_t size;

	pthread_getattr_np(pthread_self(), &attributes);
	pthread_attr_getstack(&attributes, &bottom, &size);
	work_just_above(bottom);
	return unused;
}

static void run_threads(void *(*function)(void *))
{
	pthread_t threads[THREADS];
	pthread_attr_t attributes;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN);
	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], &attributes, function, NULL);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

static void work_in_handler(int number)
{
	(void)number;
	work_just_above(alternate);
}

/* As a garbage collector's does, this handler relies on being on the stack that it interrupted. */
static void expect_own_stack(int number)
{
	char *here = __builtin_frame_address(0);

	if (here < alternate || here > alternate + GUARD)
		_exit(number);
	ticks++;
}

static void work_under_timer(int number)
{
	(void)number;
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 200 }, { 0, 200 } }, NULL);
	while (ticks < 500)
		on_small_stack();
	signal(SIGALRM, SIG_IGN);
}

static void run_on_alternate_stack(void (*handler)(int))
{
	alternate = guarded(GUARD);
	sigaltstack(&(stack_t){ .ss_sp = alternate, .ss_size = GUARD }, NULL);
	signal(SIGALRM, expect_own_stack);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_ONSTACK }, NULL);
	raise(SIGUSR1);
}

int main(int argc, char **argv)
{
	int status = argc < 2;

	if (MODE("fork") && fork())
		wait(&status);
	else if (MODE("coroutine") || MODE("fork"))
		run_guarded_coroutine(NULL);
	else if (MODE("array"))
		status = run_within_main_stack();
	else if (MODE("coroutines"))
		run_threads(run_guarded_coroutine);
	else if (MODE("threads"))
		run_threads(run_at_end_of_stack);
	else
		run_on_alternate_stack(MODE("timer") ? work_under_timer : work_in_handler);
	return status || puts("done") < 0;
}
