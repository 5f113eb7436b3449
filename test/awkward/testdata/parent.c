/* parent STATE COMMAND...: starts a command in an unusual state. */
#define _GNU_SOURCE
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* The C library would keep two of the signals to itself. */
static void ignore(uint64_t signals)
{
	for (int s = 1; s <= 64; s++) {
		uintptr_t action[4] = { (uintptr_t)(signals >> (s - 1) & 1 ? SIG_IGN : SIG_DFL) };

		syscall(SYS_rt_sigaction, s, action, NULL, sizeof(signals));
	}
}

static void block(uint64_t signals)
{
	syscall(SYS_rt_sigprocmask, SIG_BLOCK, &signals, NULL, sizeof(signals));
}

static void tell(int s)
{
	dprintf(1, "the parent got %d\n", s);
}

int main(int count, char **words)
{
	const uint64_t odd = 0x5555555555555555;
	int status;

	if (count < 3)
		return 2;
	if (!strcmp(words[1], "odd"))
		ignore(odd), block(~odd);
	if (!strcmp(words[1], "even"))
		ignore(~odd), block(odd);
	if (!strcmp(words[1], "alarm"))
		alarm(1000);
	if (!strcmp(words[1], "listening")) {
		signal(SIGUSR1, tell);
		if (fork())
			return wait(&status) < 0 || status;
	}
	execvp(words[2], words + 2);
	return 127;
}
