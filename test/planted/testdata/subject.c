/* Leaks 1 MiB. With an argument, it calls 64 GiB of untouched memory its command line and
 * its environment, says "ready" and waits for the end of its input. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

void *volatile kept;

__attribute__((noinline)) static void leak(void) { kept = malloc(1 << 20); }

static int become_vast(void)
{
	const unsigned long size = 64UL << 30;
	void *memory = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	unsigned long start = (unsigned long)memory, end = start + size, heap = (unsigned long)sbrk(0);
	struct prctl_mm_map map = {
		.start_code = (unsigned long)leak, .end_code = (unsigned long)leak + 1,
		.start_data = heap, .end_data = heap, .start_brk = heap, .brk = heap, .start_stack = (unsigned long)&start,
		.arg_start = start, .arg_end = end, .env_start = start, .env_end = end, .exe_fd = -1,
	};
	return memory != MAP_FAILED && prctl(PR_SET_MM, PR_SET_MM_MAP, &map, sizeof map, 0) == 0;
}

int main(int argc, char **argv)
{
	(void)argv;
	leak();
	if (argc > 1) {
		puts(become_vast() ? "ready" : "refused");
		fflush(stdout);
		getchar();
	}
	return 0;
}
