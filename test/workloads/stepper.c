// Follows commands on standard input, and answers each with "done":
//   cache N, orders N   allocate N MiB in 4 KiB blocks from the function of that name
//   drop                free what cache allocated
//   churn               replace each block of orders with a new one
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK = 4096, BLOCKS_PER_MIB = 256, MOST = 1024 * BLOCKS_PER_MIB };

struct pool {
	void *blocks[MOST];
	int count;
};
static struct pool cached, ordered;

__attribute__((noinline)) static void *fill_cache(void) { return memset(malloc(BLOCK), 1, BLOCK); }
__attribute__((noinline)) static void *take_order(void) { return memset(malloc(BLOCK), 2, BLOCK); }

static void grow(struct pool *pool, void *(*allocate)(void), int mib) {
	for (int i = 0; i < mib * BLOCKS_PER_MIB && pool->count < MOST; i++) pool->blocks[pool->count++] = allocate();
}

static void drop(struct pool *pool) {
	while (pool->count > 0) free(pool->blocks[--pool->count]);
}

int main(void) {
	char line[64];
	int mib;
	while (fgets(line, sizeof line, stdin)) {
		if (sscanf(line, "cache %d", &mib) == 1) grow(&cached, fill_cache, mib);
		if (sscanf(line, "orders %d", &mib) == 1) grow(&ordered, take_order, mib);
		if (strcmp(line, "drop\n") == 0) drop(&cached);
		if (strcmp(line, "churn\n") == 0) {
			mib = ordered.count / BLOCKS_PER_MIB;
			drop(&ordered);
			grow(&ordered, take_order, mib);
		}
		puts("done");
		fflush(stdout);
	}
	return 0;
}
