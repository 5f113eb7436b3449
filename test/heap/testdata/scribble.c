/* Overwrites part of the profiler's buffer with bytes drawn from a seed, and goes on allocating. */
#include "common.h"

LEAK(before, 100, 100)
LEAK(after, 20000, 100)

int main(int argc, char **argv)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	unsigned char *start = NULL, *end = NULL;
	char line[512];

	CHECK(argc == 3);
	while (fgets(line, sizeof(line), maps))
		if (strstr(line, "memfd:memcensus-heap"))
			sscanf(line, "%p-%p", (void **)&start, (void **)&end);
	CHECK(start);
	before();
	checkpoint();
	srand(atoi(argv[2]));
	if (MODE("all"))
		for (unsigned char *byte = start; byte < end; byte++)
			*byte = rand();
	for (int round = 0; round < 5; round++) {
		after();
		for (int i = 0; MODE("slots") && i < 500; i++)
			start[4096 + rand() % (end - start - 4096)] = rand();
	}
	return 0;
}
