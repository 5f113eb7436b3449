/* Holds 32 MiB from the start, then does what each line of input says and answers "done". */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __GLIBC__ /* musl-gcc lacks the kernel's headers */
#include <linux/filter.h>
#include <linux/seccomp.h>
#endif

#define SITE __attribute__((noipa))

enum { OLD_BLOCKS = 32768 };

static void *old[OLD_BLOCKS], *volatile kept;
static void *(*volatile allocate)(size_t) = malloc;
static pthread_barrier_t turn;
static sem_t filtered __attribute__((unused));

static void require(int holds, const char *what)
{
	if (!holds) {
		perror(what);
		exit(1);
	}
}

SITE static void older(void)
{
	for (int i = 0; i < OLD_BLOCKS; i++)
		old[i] = memset(malloc(1016), 1, 1016);
}

SITE static void later(void)
{
	for (int i = 0; i < 100; i++) {
		kept = malloc(1000);
		free(old[i]);
		old[i] = NULL;
	}
}

SITE static void through_libc(void) { kept = strdup("eleven byte"); }
SITE static void through_pointer(void) { kept = allocate(300); }
SITE static void first_use(void) { kept = calloc(7, 100); }
SITE static void in_forked(void) { kept = malloc(5000); }
SITE static void in_new_program(void) { kept = malloc(6000); }
SITE static void in_shell_child(void) { kept = malloc(7000); }

SITE static void passing(void)
{
	kept = malloc(900);
	free(kept);
}

/* Apart from the loop, before which a compiler might read the address of malloc once and for all. */
SITE static void one_turn(void) { kept = malloc(800); }

SITE static void *in_thread(void *unused)
{
	for (pthread_barrier_wait(&turn);; pthread_barrier_wait(&turn)) {
		pthread_barrier_wait(&turn);
		one_turn();
	}
	return unused;
}

#ifdef __GLIBC__
static void forbid(int number, unsigned punishment, unsigned flags)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ, number, 0, 1),
		BPF_STMT(BPF_RET, punishment),
		BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { 4, steps };

	require(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
		!syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program), "seccomp");
}

static void *forbid_in_thread(void *unused)
{
	forbid(SYS_mprotect, SECCOMP_RET_KILL_PROCESS, 0);
	for (sem_post(&filtered);;)
		pause();
	return unused;
}
#endif

static void obey(const char *order, char *self)
{
	pid_t child;
	int number __attribute__((unused));

	if (!strcmp(order, "allocate")) {
		later();
		through_libc();
		through_pointer();
		first_use();
		passing();
		pthread_barrier_wait(&turn);
		pthread_barrier_wait(&turn);
	} else if (!strcmp(order, "load")) {
#ifndef STATIC
		/* Only the program's own search path has it. */
		require(dlopen("libplugin.so", RTLD_NOW) != NULL, "dlopen");
#endif
	} else if (!strcmp(order, "fork") && !fork()) {
		in_forked();
		_exit(0);
	} else if (!strcmp(order, "spawn")) {
		require(!posix_spawn(&child, self, NULL, NULL, (char *[]){ self, "once", NULL }, (char *[]){ NULL }), "spawn");
	} else if (!strcmp(order, "exec") && !fork()) {
		execv(self, (char *[]){ self, "once", NULL });
	} else if (!strcmp(order, "shell")) {
		setenv("SELF", self, 1);
		require(popen("exec \"$SELF\" forever", "r") != NULL, "popen");
		return;
	} else if (!strcmp(order, "hide")) {
		/* Leaves nothing of the file system but /proc. */
		require(!mount("none", "/tmp", "tmpfs", 0, NULL) && !chdir("/tmp") && !mkdir("proc", 0755) &&
				!mount("/proc", "proc", NULL, MS_BIND | MS_REC, NULL) && !chroot("."), "hide");
	} else if (!strcmp(order, "hide /proc")) {
		require(!umount2("/proc", MNT_DETACH), "umount");
	} else if (!strcmp(order, "sleep")) {
		require(!sleep(2), "sleep");
	} else if (!strcmp(order, "drop root")) {
		require(!setgid(65534) && !setuid(65534), "setuid");
#ifdef __GLIBC__
	} else if (sscanf(order, "forbid %d", &number) == 1) {
		forbid(number, SECCOMP_RET_KILL_PROCESS, SECCOMP_FILTER_FLAG_TSYNC);
	} else if (sscanf(order, "fail %d", &number) == 1) {
		forbid(number, SECCOMP_RET_ERRNO | 1, SECCOMP_FILTER_FLAG_TSYNC);
	} else if (!strcmp(order, "forbid mprotect in one thread")) {
		sem_init(&filtered, 0, 0);
		pthread_create(&(pthread_t){ 0 }, NULL, forbid_in_thread, NULL);
		sem_wait(&filtered);
#endif
	}
	while (wait(NULL) > 0)
		;
}

int main(int argc, char **argv)
{
	char order[64];
	pthread_t thread;

	if (argc > 1) {
		in_new_program();
		while (!strcmp(argv[1], "forever")) {
			usleep(10000);
			in_shell_child();
		}
		return 0;
	}
	older();
	pthread_barrier_init(&turn, NULL, 2);
	pthread_create(&thread, NULL, in_thread, NULL);
	pthread_setname_np(thread, "sidekick");
	pthread_barrier_wait(&turn);
	for (;;) {
		puts("done");
		fflush(stdout);
		if (!fgets(order, sizeof(order), stdin))
			return 0;
		order[strcspn(order, "\n")] = 0;
		obey(order, argv[0]);
	}
}
