/* Reports SQLite's memory to memcensus. */
#ifndef SQLITE_MEMORY_H
#define SQLITE_MEMORY_H

#include <sqlite3.h>

typedef struct sqlite_memory sqlite_memory;

/*
 * Reports a connection under sqlite/NAME, and lets --minimize empty its cache. The
 * connection must be serialized, as it is by default. name must outlive the result.
 */
sqlite_memory *sqlite_memory_watch(sqlite3 *connection, const char *name);

/* Call it before closing the connection. */
void sqlite_memory_forget(sqlite_memory *memory);

#endif
