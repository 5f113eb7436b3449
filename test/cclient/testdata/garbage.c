/*
 * A client whose collected heap fills steadily within a fixed mapping, for 15 seconds.
 * With the argument "leak" full collections free nothing; without it there are only minor ones.
 */
#define MEMCENSUS_IMPLEMENTATION
#include "memcensus.h"

#include <sys/mman.h>
#include <unistd.h>

enum { STEP = 1 << 20, STEPS = 60, ARENA = STEPS * STEP, STEP_MICROSECONDS = 250 * 1000 };

static char *arena;
static uint64_t used;

static void report_heap(memcensus_report *report, void *context)
{
	(void)context;
	memcensus_declare_heap(report, "toy", NULL, 1, MEMCENSUS_USAGE_MANAGED);
	memcensus_declare_part(report, "objects", MEMCENSUS_ROLE_OBJECTS, MEMCENSUS_USAGE_DEFAULT);
	memcensus_node_at(memcensus_report_node(report, "toy", ARENA), arena, ARENA);
	memcensus_report_node(report, "toy/objects", __atomic_load_n(&used, __ATOMIC_RELAXED));
}

int main(int argc, char **argv)
{
	int leaks = argc > 1 && strcmp(argv[1], "leak") == 0;
	arena = (char *)mmap(NULL, ARENA, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memset(arena, 1, ARENA);
	memcensus_register("heap", report_heap, NULL);
	memcensus_start("interpreter");
	for (int i = 0; i < STEPS; i++) {
		__atomic_add_fetch(&used, STEP, __ATOMIC_RELAXED);
		memcensus_collection("sweep", 10, leaks);
		usleep(STEP_MICROSECONDS);
	}
	return 0;
}
