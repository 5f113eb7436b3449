/* Leaks from three functions in turn, with a checkpoint after each. */
#include "common.h"

static void *freed_later;

LEAK(first, 100, 100)
LEAK(third, 300, 100)

static FRAME void second(void)
{
	for (int i = 0; i < 200; i++)
		freed_later = malloc(100);
}

int main(void)
{
	first();
	checkpoint();
	second();
	checkpoint();
	free(freed_later);
	third();
	checkpoint();
	return 0;
}
