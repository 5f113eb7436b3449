/* Holds memory that is not live heap: its own mappings, and the gaps of a fragmented heap. */
#include "common.h"

#include <fcntl.h>

enum { MIB = 1 << 20, BLOCKS = 64 * 1024 };

static char *map(size_t size, int protection)
{
	char *start = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(start != MAP_FAILED);
	return start;
}

static FRAME void map_and_touch(void)
{
	keep(memset(map(16 * MIB, PROT_READ | PROT_WRITE), 1, 16 * MIB));
}

static FRAME void map_and_punch(void)
{
	char *start = map(8 * MIB, PROT_READ | PROT_WRITE);

	CHECK(munmap(start + MIB, 2 * MIB) == 0);
	CHECK(mmap(start + 4 * MIB, MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED);
}

static FRAME void map_and_grow(void)
{
	char *start = mremap(map(MIB, PROT_READ), MIB, 3 * MIB, MREMAP_MAYMOVE);

	CHECK(start != MAP_FAILED);
	CHECK(mremap(start, 3 * MIB, (size_t)1 << 46, 0) == MAP_FAILED);
}

static FRAME void map_no_memory(const char *file)
{
	keep(map(1024 * MIB, PROT_NONE));
	CHECK(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, open(file, O_RDONLY), 0) != MAP_FAILED);
}

/* 64 MiB in blocks of 1 KiB, of which one in four stays. */
static FRAME void fragment(void)
{
	static char *blocks[BLOCKS];

	for (int i = 0; i < BLOCKS; i++)
		blocks[i] = memset(keep(malloc(1024)), 1, 1024);
	for (int i = 0; i < BLOCKS; i++)
		if (i % 4 != 3)
			free(blocks[i]);
}

static FRAME void one_large_block(void)
{
	keep(memset(keep(malloc(8 * MIB)), 1, 8 * MIB));
}

int main(int argc, char **argv)
{
	map_and_touch();
	map_and_punch();
	map_and_grow();
	map_no_memory(argv[0]);
	fragment();
	one_large_block();
	if (MODE("wait"))
		checkpoint();
	return 0;
}
