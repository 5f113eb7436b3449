// Holds 100 MiB and 60,000 mappings. At a line of input it lets go of 40 MiB and its child
// "worker" takes 30, so that the total is lower than usual. The next line undoes that.
// It prints a line when it is ready, and after each step.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MIB = 1 << 20, MAPPINGS = 60000 };

static char *map(size_t size) {
	char *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (start == MAP_FAILED) exit(1);
	return start;
}

// toggle frees what is held, or else fills size bytes.
static char *toggle(char *held, size_t size) {
	if (held == NULL) return memset(map(size), 1, size);
	munmap(held, size);
	return NULL;
}

int main(void) {
	int orders[2], replies[2];
	char byte = 0, line[16];
	if (pipe(orders) != 0 || pipe(replies) != 0) return 1;
	if (fork() == 0) {
		prctl(PR_SET_NAME, "worker");
		close(orders[1]);
		for (char *held = NULL; read(orders[0], &byte, 1) == 1;) {
			held = toggle(held, 30 * MIB);
			if (write(replies[1], &byte, 1) != 1) return 1;
		}
		return 0;
	}
	size_t page = (size_t)getpagesize();
	char *pages = map(MAPPINGS * page);
	for (size_t i = 1; i < MAPPINGS; i += 2) mprotect(pages + i * page, page, PROT_READ);
	toggle(NULL, 60 * MIB);
	char *spare = toggle(NULL, 40 * MIB);
	while (puts("done"), fflush(stdout), fgets(line, sizeof line, stdin)) {
		int lends = spare != NULL;
		if (lends) spare = toggle(spare, 40 * MIB);
		if (write(orders[1], &byte, 1) != 1 || read(replies[0], &byte, 1) != 1) return 1;
		if (!lends) spare = toggle(spare, 40 * MIB);
	}
	close(orders[1]);
	wait(NULL);
}
