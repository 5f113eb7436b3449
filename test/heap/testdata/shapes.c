/*
 * Allocates 54,321 bytes below one kind of frame, and prints the return addresses
 * that libgcc finds there as offsets into their files, or 0 for one in no file.
 */
#include "common.h"

#include <alloca.h>
#include <dlfcn.h>
#include <execinfo.h>

static FRAME void allocate(void)
{
	void *frames[64];
	Dl_info info;

	keep(malloc(54321));
	for (int count = backtrace(frames, 64), i = 1; i < count; i++)
		printf("%ld\n", dladdr(frames[i], &info) ? (char *)frames[i] - (char *)info.dli_fbase : 0);
}

static FRAME void variable_frame(int size)
{
	keep(alloca(size));
	allocate();
	keep(NULL);
}

/* More than six arguments make the compiler keep the old stack pointer in the frame. */
static FRAME void realigned_frame(int size, int b, int c, int d, int e, int f, int g)
{
	_Alignas(256) char aligned[256];

	keep(aligned);
	keep(alloca(size + b + c + d + e + f));
	variable_frame(g);
	keep(aligned + g);
}

static int compare(const void *a, const void *b)
{
	allocate();
	return a < b;
}

static void on_signal(int number)
{
	variable_frame(number);
	keep(NULL);
}

static void on_fault(int number)
{
	variable_frame(number);
	fflush(stdout);
	_exit(0);
}

/* It calls nothing, so on arm64 its return address is only in a register. */
static FRAME int faulting_leaf(volatile int *nowhere)
{
	volatile int local[40];

	local[0] = 1;
	return *nowhere + local[0];
}

static FRAME void large_frame(void)
{
	char large[200000];

	keep(large);
	allocate();
	keep(large);
}

static void *in_thread(void *argument)
{
	keep(alloca(100000));
	allocate();
	return keep(argument);
}

int main(int argc, char **argv)
{
	static char other_stack[1 << 16];
	pthread_t thread;

	if (MODE("alloca"))
		variable_frame(argc);
	if (MODE("realigned"))
		realigned_frame(argc, 1, 2, 3, 4, 5, 6);
	if (MODE("large"))
		large_frame();
	if (MODE("fault")) {
		signal(SIGSEGV, on_fault);
		CHECK(faulting_leaf(NULL));
	}
	if (MODE("callback"))
		qsort((int[]){ 2, 1 }, 2, sizeof(int), compare);
	if (MODE("thread"))
		CHECK(!pthread_create(&thread, NULL, in_thread, NULL) && !pthread_join(thread, NULL));
	if (MODE("signal-stack"))
		CHECK(!sigaltstack(&(stack_t){ .ss_sp = other_stack, .ss_size = sizeof(other_stack) }, NULL));
	if (MODE("signal") || MODE("signal-stack")) {
		sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_signal, .sa_flags = SA_ONSTACK }, NULL);
		raise(SIGUSR1);
	}
	return 0;
}
