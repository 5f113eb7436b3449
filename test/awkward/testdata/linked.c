/* Allocates from a jemalloc that is linked in. With -DOWN_MALLOC it has a malloc that libc must never see blocks of. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef OWN_MALLOC
static _Alignas(16) char pool[1 << 20];
static size_t used;

void *malloc(size_t size)
{
	memset(pool + used, 0xff, 16);
	used += 16 + (size + 15) / 16 * 16;
	return pool + used - (size + 15) / 16 * 16;
}

void *realloc(void *old, size_t size)
{
	return old ? memmove(malloc(size), old, size) : malloc(size);
}

void free(void *block __attribute__((unused)))
{
}
#endif

static void *volatile block;

static __attribute__((noinline)) void from_linked(void)
{
	for (int i = 0; i < 3; i++)
		block = malloc(140000);
}

int main(void)
{
	from_linked();
	block = reallocarray(block, 100, 10);
	puts("done");
	return 0;
}
