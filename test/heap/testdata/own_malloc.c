/* A program with its own allocator: under the name malloc, or with -DRENAMED under mimalloc's. */
#include "common.h"

#ifdef RENAMED
#define allocate _mi_malloc_generic
#else
#define allocate malloc
void free(void *block)
{
	keep(block);
}
#endif

FRAME void *allocate(size_t size)
{
	static _Alignas(16) char pool[1 << 20];
	static size_t used;

#ifdef RENAMED
	/* By this mimalloc shows that it is in use. */
	keep(mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
#endif
	used += (size + 15) / 16 * 16;
	return pool + sizeof(pool) - used;
}

int main(void)
{
	keep(allocate(1000));
	checkpoint();
	return 0;
}
