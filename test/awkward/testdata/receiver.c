/* Prints each signal that it gets, with the value that came with it. */
#include <signal.h>
#include <stdio.h>

int main(void)
{
	sigset_t all;
	siginfo_t info;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	dprintf(1, "ready\n");
	while (sigwaitinfo(&all, &info) > 0)
		dprintf(1, "%d %d\n", info.si_signo, info.si_code == SI_QUEUE ? info.si_value.sival_int : 0);
	return 1;
}
