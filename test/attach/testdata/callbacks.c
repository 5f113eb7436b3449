/* Waits for a line inside the callback that argv[1] names, and then for the end of input outside it. Links jemalloc. */
#define _GNU_SOURCE
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int mallctl(const char *name, void *old, size_t *old_size, void *new, size_t new_size);

/* The first member of jemalloc's extent_hooks_t, and room for the others. */
static struct hooks {
	void *(*allocate)(struct hooks *, void *, size_t, size_t, void *, void *, unsigned);
	void *others[8];
} *usual, ours;

static void wait_for_a_line(void)
{
	static int times;
	char line[16];

	if (!times++ && (write(1, "ready\n", 6) < 0 || read(0, line, sizeof(line)) < 0))
		_exit(1);
}

static int on_module(struct dl_phdr_info *module, size_t size, void *unused)
{
	wait_for_a_line();
	return module || size || unused;
}

static void *on_extent(struct hooks *self, void *at, size_t size, size_t alignment, void *zero, void *commit, unsigned arena)
{
	wait_for_a_line();
	return self->others[0] ? usual->allocate(usual, at, size, alignment, zero, commit, arena) : NULL;
}

/* Its buffer keeps what deeper calls have left on the stack. */
__attribute__((noipa)) static int idle(void)
{
	char untouched[16384];

	return write(1, "returned\n", 9) < 0 || read(0, untouched, 1) != 0;
}

int main(int argc, char **argv)
{
	size_t size = sizeof(usual);
	void *volatile block;

	if (!strcmp(argv[argc - 1], "fork")) {
		pthread_atfork(NULL, wait_for_a_line, NULL);
		if (!fork())
			_exit(0);
	} else if (!strcmp(argv[1], "dl_iterate_phdr")) {
		dl_iterate_phdr(on_module, NULL);
	} else if (!mallctl("arena.0.extent_hooks", &usual, &size, NULL, 0)) {
		ours = *usual;
		ours.allocate = on_extent;
		mallctl("arena.0.extent_hooks", NULL, NULL, &(struct hooks *){ &ours }, size);
		block = malloc(4 << 20);
		free(block);
	}
	return idle();
}
