/* Leaks 4 MiB from each of four functions, in blocks on both sides of the sampling interval. */
#include "common.h"

LEAK(tiny, 65536, 64)
LEAK(middling, 256, 16384)
LEAK(near_interval, 64, 65536)
LEAK(large, 16, 262144)

int main(void)
{
	tiny();
	middling();
	near_interval();
	large();
	return 0;
}
