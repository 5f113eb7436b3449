/* starter [ROOT] PROGRAM: starts a program in each way that libc has, after a chroot if ROOT is given. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WAYS = 15 };

static int start(int way, char *path)
{
	char *args[] = { path, "one", NULL };
	pid_t pid;

	switch (way) {
	case 0: return execve(path, args, environ);
	case 1: return execv(path, args);
	case 2: return execvp(path, args);
	case 3: return execvpe(path, args, environ);
	case 4: return execl(path, path, "one", NULL);
	case 5: return execlp(path, path, "one", NULL);
	case 6: return execle(path, path, "one", NULL, environ);
	case 7: return fexecve(open(path, O_RDONLY), args, environ);
	case 8: return posix_spawn(&pid, path, NULL, NULL, args, environ) || wait(NULL) < 0;
	case 9: return posix_spawnp(&pid, path, NULL, NULL, args, environ) || wait(NULL) < 0;
	case 10: return system(path);
	case 11: return syscall(SYS_execve, path, args, environ);
	case 12: return execveat(AT_FDCWD, path, args, environ, 0);
	case 13: return syscall(SYS_execveat, open(path, O_RDONLY), "", args, environ, AT_EMPTY_PATH);
	default: return pclose(popen(path, "w"));
	}
}

int main(int count, char **words)
{
	int status;

	if (count == 3 && (chroot(words[1]) || chdir("/")))
		return 2;
	for (int way = 0; way < WAYS; way++) {
		if (!fork())
			_exit(start(way, words[count - 1]) != 0);
		if (wait(&status) < 0 || status)
			return 1;
	}
	return puts("every way worked") < 0;
}
