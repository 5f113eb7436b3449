/* Prints what a process inherits from whoever starts it. It writes to descriptor 3 if that is open. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

int main(void)
{
	int out = fcntl(3, F_GETFD) < 0 ? 1 : 3;
	char line[256];

	for (int fd = 0; fd < 16; fd++)
		if (fcntl(fd, F_GETFD) >= 0)
			dprintf(out, "descriptor %d flags %o\n", fd, fcntl(fd, F_GETFL));
	for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
		struct rlimit limit;
		getrlimit(resource, &limit);
		dprintf(out, "limit %d %ld %ld\n", resource, (long)limit.rlim_cur, (long)limit.rlim_max);
	}
	struct itimerval timer;
	getitimer(ITIMER_REAL, &timer);
	dprintf(out, "alarm %s\numask %o\n", timer.it_value.tv_sec ? "set" : "unset", umask(0));

	FILE *status = fopen("/proc/self/status", "r");
	while (fgets(line, sizeof(line), status))
		if (!strncmp(line, "SigIgn", 6) || !strncmp(line, "SigBlk", 6) || !strncmp(line, "ShdPnd", 6))
			dprintf(out, "%s", line);
	return 0;
}
