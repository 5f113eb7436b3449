// Four processes share 100 MiB: "forked" from malloc, or "mapped" as shared memory. Once all have read it, the
// first runs the command in its further arguments, or else prints its pid and waits to be killed.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIZE = 100 << 20, CHILDREN = 3 };

__attribute__((noinline, noclone)) static char *hold_block(const char *how)
{
	char *block = strcmp(how, "mapped") ? malloc(SIZE) :
					      mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	memset(block, 1, SIZE);
	__asm__ volatile("" : : "r"(block) : "memory");
	return block;
}

int main(int count, char **arguments)
{
	volatile char *block = hold_block(arguments[1]);
	int ready[2], alive[2];
	char byte = 0;

	if (pipe(ready) || pipe(alive))
		return 1;
	for (int child = 0; child < CHILDREN; child++) {
		if (fork() == 0) {
			close(alive[1]);
			for (size_t i = 0; i < SIZE; i += 4096)
				byte += block[i];
			_exit(write(ready[1], &byte, 1) != 1 || read(alive[0], &byte, 1) != 0);
		}
		if (read(ready[0], &byte, 1) != 1)
			return 1;
	}
	if (count > 2) {
		// system would try clone3 first, and give up at EPERM.
		int status = 1;
		pid_t command = fork();

		if (command == 0)
			_exit(execv(arguments[2], arguments + 2));
		return waitpid(command, &status, 0) != command || status != 0;
	}
	printf("%d\n", getpid());
	fflush(stdout);
	pause();
}
