// Holds 3 MiB from one function until it ends.
#include <stdlib.h>
#include <string.h>

void *volatile kept[3];

__attribute__((noinline)) void hoard(void)
{
	for (int i = 0; i < 3; i++)
		kept[i] = memset(malloc(1 << 20), 1, 1 << 20);
}

int main(void)
{
	hoard();
	return 0;
}
