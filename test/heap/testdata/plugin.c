/* A library whose function NAME leaks 100 blocks of 1,000 bytes. It has thread-local storage. */
#include "common.h"

static __thread char scratch[4096];

FRAME void NAME(void)
{
	keep(scratch);
	for (int i = 0; i < 100; i++)
		keep(malloc(1000));
}

int run(void)
{
	NAME();
	return 0;
}

/* Preloaded after the shim, this runs before the shim's own constructor. */
__attribute__((constructor)) static void earliest(void)
{
	keep(malloc(77));
}
