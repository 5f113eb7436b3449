// The program of the real recordings: it holds three blocks of 1 MiB until it is killed.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void *volatile kept[3];

int main(void)
{
	for (int i = 0; i < 3; i++)
		kept[i] = memset(malloc(1 << 20), 1, 1 << 20);
	pause();
}
