/*
 * sandboxed FILTER ROUTE WORK [COMMAND...]: installs a seccomp filter that kills, and then works.
 *
 * FILTER: strict, bare (allows little), nosocket, nobind, nomemfd, nowx (no writable code), or harmless.
 * ROUTE:  prctl, syscall, tsync, inline, or libseccomp if built with -DLIBSECCOMP.
 * WORK:   allocate, threads, coroutine, fork, or exec, which runs COMMAND.
 */
#define _GNU_SOURCE
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <pthread.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>
#ifdef LIBSECCOMP
#include <seccomp.h>
#endif

#define IS(word, text) (!strcmp(word, text))
#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_##action)
#define ON(name, action) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), RETURN(action)
#define PROGRAM(steps) ((struct sock_fprog){ sizeof(steps) / sizeof(*steps), steps })

static struct sock_filter bare[] = {
	LOAD(nr),	  ON(write, ALLOW), ON(exit, ALLOW),		ON(exit_group, ALLOW),
	ON(clone, ALLOW), ON(wait4, ALLOW), ON(set_robust_list, ALLOW), RETURN(KILL_PROCESS),
};
static struct sock_filter nosocket[] = { LOAD(nr), ON(socket, KILL_PROCESS), RETURN(ALLOW) };
static struct sock_filter nobind[] = { LOAD(nr), ON(bind, KILL_PROCESS), RETURN(ALLOW) };
static struct sock_filter nomemfd[] = { LOAD(nr), ON(memfd_create, KILL_PROCESS), RETURN(ALLOW) };
static struct sock_filter nowx[] = {
	LOAD(nr),
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 3),
	LOAD(args[2]),
	BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 0, 1),
	RETURN(KILL_PROCESS),
	RETURN(ALLOW),
};
static struct sock_filter harmless[] = { LOAD(nr), ON(reboot, KILL_PROCESS), RETURN(ALLOW) };

static void *volatile block;
static volatile int phase, finished;

static long inline_syscall(long number, long a, long b, long c)
{
#ifdef __x86_64__
	__asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
	return number;
#else
	register long x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c, x8 __asm__("x8") = number;
	__asm__ volatile("svc #0" : "+r"(x0) : "r"(x1), "r"(x2), "r"(x8) : "memory");
	return x0;
#endif
}

static long install(const char *name, const char *route)
{
	struct sock_fprog program = IS(name, "bare") ? PROGRAM(bare) :
				    IS(name, "nosocket") ? PROGRAM(nosocket) :
				    IS(name, "nobind") ? PROGRAM(nobind) :
				    IS(name, "nowx") ? PROGRAM(nowx) :
				    IS(name, "nomemfd") ? PROGRAM(nomemfd) : PROGRAM(harmless);
	struct sock_fprog *filter = IS(name, "strict") ? NULL : &program;
	int operation = filter ? SECCOMP_SET_MODE_FILTER : SECCOMP_SET_MODE_STRICT;

	/* Sandboxes ask like this whether the kernel has seccomp. */
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, NULL) != -1)
		return -1;
#ifdef LIBSECCOMP
	scmp_filter_ctx context = seccomp_init(SCMP_ACT_KILL_PROCESS);
	for (struct sock_filter *step = bare; step < bare + PROGRAM(bare).len; step++)
		if (BPF_CLASS(step->code) == BPF_JMP)
			seccomp_rule_add(context, SCMP_ACT_ALLOW, step->k, 0);
	return seccomp_load(context);
#endif
	if (IS(route, "prctl"))
		return prctl(PR_SET_SECCOMP, filter ? SECCOMP_MODE_FILTER : SECCOMP_MODE_STRICT, filter);
	if (IS(route, "inline"))
		return inline_syscall(SYS_seccomp, operation, 0, (long)filter);
	return syscall(SYS_seccomp, operation, IS(route, "tsync") ? SECCOMP_FILTER_FLAG_TSYNC : 0, filter);
}

/* Its frame spans pages, and at default settings its events fill the profiler's buffer several times. */
static __attribute__((noinline)) void in_sandbox(void)
{
	volatile char pages[12000];

	for (int i = 0; i < 60000; i++) {
		void *own = malloc(140000);
		block = own;
		free(own);
		pages[i % sizeof(pages)] = 0;
	}
}

/* Lets malloc work without system calls from here on. */
static void prepare_heap(void)
{
	mallopt(M_ARENA_MAX, 1);
	mallopt(M_MMAP_THRESHOLD, 16 << 20);
	mallopt(M_TRIM_THRESHOLD, 32 << 20);
	free(block = malloc(4 << 20));
}

/* It is the only thread that allocates, so libc needs no futex. */
static void *run_thread(void *unused)
{
	phase = 1;
	in_sandbox();
	while (phase != 2)
		;
	in_sandbox();
	finished = 1;
	for (;;)
		;
	return unused;
}

static void finish(void)
{
	syscall(write(1, "done\n", 5) == 5 ? SYS_exit : SYS_exit_group, 0);
}

static char **words;

static void restrict_and_allocate(void)
{
	if (install(words[1], words[2]))
		_exit(2);
	in_sandbox();
	finish();
}

static void on_coroutine(void)
{
	static char stack[64 << 10];
	ucontext_t context;

	getcontext(&context);
	context.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	makecontext(&context, restrict_and_allocate, 0);
	setcontext(&context);
}

int main(int argc, char **argv)
{
	const char *work = argv[3];
	pthread_t thread;
	int status = 0;

	words = argv;
	prepare_heap();
	if (IS(work, "allocate"))
		restrict_and_allocate();
	if (IS(work, "coroutine"))
		on_coroutine();
	if (IS(work, "threads") && !pthread_create(&thread, NULL, run_thread, NULL))
		while (!phase)
			;
	if (install(argv[1], argv[2]))
		return 2;
	phase = 2;
	if (IS(work, "exec") && argc > 4)
		return execvp(argv[4], argv + 4);
	while (IS(work, "threads") && !finished)
		;
	if (IS(work, "fork") && !fork()) {
		in_sandbox();
		_exit(0);
	}
	wait(&status);
	_exit(status || write(1, "done\n", 5) != 5);
}
