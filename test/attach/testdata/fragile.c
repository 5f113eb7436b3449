/*
 * Stays in the state that argv[1] names until SIGUSR1 comes, and says "intact" if
 * nothing disturbed it. With argv[2], another thread first loads that library.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

static volatile sig_atomic_t released;
static char alternate_stack[1 << 16];

static void release(int number) { released = number; }

static void announce(void)
{
	puts("ready");
	fflush(stdout);
}

#ifdef __aarch64__
#define EACH_VECTOR(text) ".irp n,0,1,2,3,4,5,6,7,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30\n" text "\n.endr\n"
#define EACH_SCRATCH(text) ".irp n,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18\n" text "\n.endr\n"
#ifdef __ARM_FEATURE_SVE
#define FILL_VECTORS "ptrue p1.d\n" EACH_VECTOR("dup z\\n\\().d, x3")
#define TEST_VECTORS "dup z31.d, x3; ptest p1, p1.b; cinc x0, x0, eq\n" \
	EACH_VECTOR("cmpne p0.d, p1/z, z\\n\\().d, z31.d; cinc x0, x0, ne")
#else
#define FILL_VECTORS EACH_VECTOR("dup v\\n\\().2d, x3")
#define TEST_VECTORS EACH_VECTOR("mov x2, v\\n\\().d[1]; cmp x2, x3; cinc x0, x0, ne")
#endif

/* Fills the vector and scratch registers and the flags, spins, and counts those that changed. */
long spin_on_registers(const long pattern[4], volatile sig_atomic_t *until);
__asm__(".text\nspin_on_registers:\n"
	"ldr x3, [x0]\n" FILL_VECTORS EACH_SCRATCH("mov x\\n, x3")
	"cmp x3, x3\n"
	"1: ldr w2, [x1]; cbz w2, 1b\n"
	"cset x0, ne\n"
	EACH_SCRATCH("cmp x\\n, x3; cinc x0, x0, ne") TEST_VECTORS
	"ret\n");
#else
#define EACH_VECTOR(text) ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n" text "\n.endr\n"
#define EACH_SCRATCH(text) ".irp r,rax,rcx,r8,r9,r10,r11\n" text "\n.endr\n"

/* Fills the vector and scratch registers and the red zone, spins, and counts the words that changed. */
long spin_on_registers(const long pattern[4], volatile sig_atomic_t *until);
__asm__(".text\nspin_on_registers:\n"
	EACH_VECTOR("vmovdqu (%rdi), %ymm\\n")
	EACH_SCRATCH("mov (%rdi), %\\r")
	EACH_VECTOR("mov %rax, -8-8*\\n(%rsp)")
	"std\n"
	"1: cmpl $0, (%rsi); je 1b\n"
	"xor %edx, %edx\n"
	EACH_SCRATCH("cmp (%rdi), %\\r; je 2f; inc %edx; 2:")
	EACH_VECTOR("cmp %rax, -8-8*\\n(%rsp); je 2f; inc %edx; 2:")
	EACH_VECTOR("vxorps (%rdi), %ymm\\n, %ymm\\n; vptest %ymm\\n, %ymm\\n; jz 2f; inc %edx; 2:")
	"pushf; pop %rax; cld; test $0x400, %eax; jnz 2f; inc %edx; 2:\n"
	"vzeroupper; mov %edx, %eax; ret\n");
#endif

static bool keeps_registers(void)
{
	errno = EDOM;
	return !spin_on_registers((long[]){ 0x1111, 0x2222, 0x3333, 0x4444 }, &released) && errno == EDOM;
}

static bool waits_through(const char *call)
{
	struct epoll_event event;
	sigset_t none;

	sigemptyset(&none);
	if (!strcmp(call, "epoll_wait"))
		epoll_wait(epoll_create1(0), &event, 1, -1);
	else if (!strcmp(call, "poll"))
		poll(NULL, 0, 1000000);
	else if (!strcmp(call, "nanosleep"))
		nanosleep(&(struct timespec){ .tv_sec = 1000 }, NULL);
	else
		sigsuspend(&none);
	return errno == EINTR && released;
}

/* Nothing tells this wait from one for the allocator's lock. */
static bool waits_for_a_lock(void)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

	signal(SIGUSR1, SIG_DFL);
	pthread_mutex_lock(&lock);
	announce();
	return pthread_mutex_lock(&lock);
}

static void *load(void *path) { return dlopen(path, RTLD_NOW); }

/* It accepts no signal, or else it would be borrowed in place of the main thread. */
static void start_loader(char *path)
{
	pthread_t loader;
	sigset_t all, before;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &before);
	pthread_create(&loader, NULL, load, path);
	sigprocmask(SIG_SETMASK, &before, NULL);
}

int main(int argc, char **argv)
{
	stack_t stack = { .ss_sp = alternate_stack, .ss_size = sizeof(alternate_stack) };
	sigset_t mask;

	sigaltstack(&stack, NULL);
	signal(SIGUSR1, release);
	sigemptyset(&mask);
	sigaddset(&mask, SIGUSR2);
	sigprocmask(SIG_SETMASK, &mask, NULL);
	if (!strcmp(argv[1], "lock"))
		return waits_for_a_lock();
	if (argc > 2)
		start_loader(argv[2]);
	else
		announce();
	bool intact = strcmp(argv[1], "registers") ? waits_through(argv[1]) : keeps_registers();

	sigaltstack(NULL, &stack);
	sigprocmask(SIG_SETMASK, NULL, &mask);
	intact &= stack.ss_sp == alternate_stack && sigismember(&mask, SIGUSR2) && !sigismember(&mask, SIGTERM);
	puts(intact ? "intact" : "disturbed");
	return 0;
}
