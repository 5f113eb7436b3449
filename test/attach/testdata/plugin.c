/* Allocates as it is loaded. With HOLD, it then keeps the loader's lock until a line of input comes. */
#include <stdio.h>
#include <stdlib.h>

static void *volatile kept;

__attribute__((constructor)) static void in_plugin(void)
{
	kept = malloc(4000);
#ifdef HOLD
	puts("holding");
	fflush(stdout);
	getchar();
#endif
}
