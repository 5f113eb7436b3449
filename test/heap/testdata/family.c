/* Starts a child in one of many ways. Each child leaks 1,000 blocks of 100 bytes. */
#include "common.h"

#include <sched.h>
#include <sys/syscall.h>

LEAK(in_parent, 10, 1000)
LEAK(in_child, 1000, 100)

static void *blocks[100];

static FRAME void before_fork(void)
{
	for (int i = 0; i < 100; i++)
		blocks[i] = malloc(10000);
}

static void free_blocks(int count)
{
	for (int i = 0; i < count; i++)
		free(blocks[i]);
}

int main(int argc, char **argv)
{
	if (MODE("child")) {
		in_child();
		return 0;
	}
	in_parent();
	before_fork();
	if (MODE("namespace"))
		CHECK(unshare(CLONE_NEWPID) == 0);

	pid_t child = MODE("clone") ? syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) : MODE("vfork") ? vfork() : fork();
	if (child == 0) {
		if (MODE("drop") || MODE("drop-exec"))
			CHECK(setgid(65534) == 0 && setuid(65534) == 0);
		if (MODE("exec") || MODE("vfork") || MODE("drop-exec"))
			execl(argv[0], argv[0], "child", NULL);
		in_child();
		free_blocks(30);
		if (MODE("wait") || MODE("namespace"))
			checkpoint();
		_exit(0);
	}
	/* The child's inheritance must not depend on what the parent does next. */
	free_blocks(90);
	printf("%d\n", child);
	fflush(stdout);
	await_success(child);
	return 0;
}
