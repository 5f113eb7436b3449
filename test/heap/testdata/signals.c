/* Allocates from a 1 kHz timer's handler, or under a filter that kills on unexpected system calls. */
#include "common.h"

#include <dirent.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>

LEAK(in_handler, 1, 300)
LEAK(in_sandbox, 10000, 100)

static volatile sig_atomic_t ticks;

static void on_tick(int number)
{
	in_handler();
	ticks += number == SIGALRM;
}

/* libc's malloc must not be interrupted, but libc's munmap may be, and the shim's work around it. */
static void run_timer(void)
{
	signal(SIGALRM, on_tick);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 1000 }, { 0, 1000 } }, NULL);
	while (ticks < 200)
		munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
	signal(SIGALRM, SIG_IGN);
	printf("%d\n", ticks);
}

#define ALLOW(name) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

static void enter_sandbox(void)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		ALLOW(brk), ALLOW(mmap), ALLOW(getrandom), ALLOW(exit_group),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
	};

	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ sizeof(filter) / sizeof(*filter), filter }) == 0);
}

static void check_untouched(void)
{
	DIR *threads = opendir("/proc/self/task");
	struct sigaction action;
	int entries = 0;

	while (readdir(threads))
		entries++;
	CHECK(entries == 3); /* ".", ".." and this one */
	for (int number = 1; number < 32; number++)
		CHECK(sigaction(number, NULL, &action) == 0 && (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN));
}

int main(int argc, char **argv)
{
	if (MODE("timer")) {
		check_untouched();
		run_timer();
	} else {
		enter_sandbox();
		in_sandbox();
	}
	return 0;
}
