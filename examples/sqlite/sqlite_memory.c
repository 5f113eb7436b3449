#include "sqlite_memory.h"

#include "memcensus.h"

#include <stdio.h>
#include <stdlib.h>

struct sqlite_memory {
	sqlite3 *connection;
	const char *name;
	memcensus_registration *provider, *hook;
};

static int status(const sqlite_memory *memory, int counter)
{
	int current = 0, highest = 0;
	sqlite3_db_status(memory->connection, counter, &current, &highest, 0);
	return current;
}

static memcensus_node report_part(memcensus_report *report, const sqlite_memory *memory, const char *part, int counter)
{
	char path[256];
	snprintf(path, sizeof path, "sqlite/%s/%s", memory->name, part);
	return memcensus_report_heap(report, path, (uint64_t)status(memory, counter));
}

/* SQLite takes the connection's mutex, so this waits for the step that is under way. */
static void report_connection(memcensus_report *report, void *context)
{
	const sqlite_memory *memory = context;

	memcensus_node cache = report_part(report, memory, "page-cache", SQLITE_DBSTATUS_CACHE_USED);
	memcensus_node_number(cache, "hits", status(memory, SQLITE_DBSTATUS_CACHE_HIT), "lookups");
	memcensus_node_number(cache, "misses", status(memory, SQLITE_DBSTATUS_CACHE_MISS), "lookups");

	/* These two walk their structures. */
	if (memcensus_report_detail(report) >= MEMCENSUS_LIGHT) {
		report_part(report, memory, "schema", SQLITE_DBSTATUS_SCHEMA_USED);
		report_part(report, memory, "statements", SQLITE_DBSTATUS_STMT_USED);
	}
}

static void empty_cache(void *context)
{
	const sqlite_memory *memory = context;
	sqlite3_db_release_memory(memory->connection);
}

sqlite_memory *sqlite_memory_watch(sqlite3 *connection, const char *name)
{
	sqlite_memory *memory = malloc(sizeof *memory);
	if (!memory)
		return NULL;
	memory->connection = connection;
	memory->name = name;
	memory->provider = memcensus_register(name, report_connection, memory);
	memory->hook = memcensus_on_minimize(name, empty_cache, memory);
	return memory;
}

void sqlite_memory_forget(sqlite_memory *memory)
{
	if (!memory)
		return;
	memcensus_unregister(memory->provider);
	memcensus_unregister(memory->hook);
	free(memory);
}
