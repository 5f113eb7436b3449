/*
 * A client with two heaps of its own: "toy" in a mapping of 100 MiB, and "pool" in a
 * malloc block of 20 MiB. Beside them it has 80 MiB of plain malloc. All of it is touched.
 * It reports two collections, prints its pid, and ends with its input.
 */
#define MEMCENSUS_IMPLEMENTATION
#include "memcensus.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MIB = 1 << 20, ARENA = 100 * MIB, POOL = 20 * MIB, BLOCK = 64 << 10, BLOCKS = 80 * MIB / BLOCK };

static char *arena;
static void *volatile held;

static void report_heaps(memcensus_report *report, void *context)
{
	(void)context;
	memcensus_declare_heap(report, "toy", NULL, 1, MEMCENSUS_USAGE_MANAGED);
	memcensus_declare_part(report, "objects", MEMCENSUS_ROLE_OBJECTS, MEMCENSUS_USAGE_DEFAULT);
	memcensus_declare_part(report, "spare", MEMCENSUS_ROLE_FREE, MEMCENSUS_USAGE_DEFAULT);
	memcensus_declare_part(report, "compiled", MEMCENSUS_ROLE_METADATA, MEMCENSUS_USAGE_CODE);
	memcensus_node_at(memcensus_report_node(report, "toy", ARENA), arena, ARENA);
	memcensus_report_node(report, "toy/objects", 70 * MIB);
	memcensus_report_node(report, "toy/spare", 12 * MIB);
	memcensus_report_node(report, "toy/compiled", 8 * MIB);

	memcensus_declare_heap(report, "pool", "malloc", 0, MEMCENSUS_USAGE_DEFAULT);
	memcensus_report_node(report, "pool/used", 15 * MIB);
	memcensus_report_node(report, "pool/spare", 5 * MIB);

	/* Chromium has a node at this path too, and other rules for all of its nodes. */
	memcensus_report_node(report, "malloc/partitions/a", 4096);
}

static void hold(size_t size)
{
	held = malloc(size);
	memset(held, 1, size);
}

int main(void)
{
	arena = (char *)mmap(NULL, ARENA, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memset(arena, 1, ARENA);
	hold(POOL);
	for (int i = 0; i < BLOCKS; i++)
		hold(BLOCK);
	memcensus_register("heaps", report_heaps, NULL);
	if (memcensus_start("interpreter") != 0)
		return 1;
	memcensus_collection("mark and sweep", 1500, 0);
	memcensus_collection("young and old", 1500, 1);
	printf("%ld\n", (long)getpid());
	fflush(stdout);
	while (getchar() != EOF)
		;
	return 0;
}
