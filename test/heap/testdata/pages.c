/* Maps one byte, which takes a page, and prints the size of a page. */
#include "common.h"

static FRAME void map_one_byte(void)
{
	CHECK(mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
}

LEAK(large_blocks, 10, 1 << 20)

int main(void)
{
	map_one_byte();
	large_blocks();
	printf("%d", getpagesize());
	return 0;
}
