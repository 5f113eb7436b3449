/* Holds 32 MiB for a moment; with "turns", two children leak 24 MiB one after the other. */
#include "common.h"

LEAK(before, 1, 1 << 20)
LEAK(after, 1, 2 << 20)
LEAK(in_child, 24, 1 << 20)

static FRAME void spike(void)
{
	void *blocks[32];

	for (int i = 0; i < 32; i++)
		blocks[i] = keep(malloc(1 << 20));
	for (int i = 0; i < 32; i++)
		free(blocks[i]);
}

int main(int argc, char **argv)
{
	before();
	spike();
	after();
	for (int i = 0; MODE("turns") && i < 2; i++) {
		pid_t child = fork();
		if (child == 0) {
			in_child();
			_exit(0);
		}
		await_success(child);
	}
	if (MODE("wait"))
		checkpoint();
	return 0;
}
