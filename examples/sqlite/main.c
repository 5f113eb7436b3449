/* Fills a temporary database with orders, and waits for a line or the end of its input. */
#define MEMCENSUS_IMPLEMENTATION
#include "memcensus.h"

#include "sqlite_memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void execute(sqlite3 *connection, const char *step, const char *sql)
{
	memcensus_span span = memcensus_begin(step);
	if (sqlite3_exec(connection, sql, NULL, NULL, NULL) != SQLITE_OK) {
		fprintf(stderr, "orders: %s: %s\n", step, sqlite3_errmsg(connection));
		exit(EXIT_FAILURE);
	}
	memcensus_end(span);
}

int main(void)
{
	int error = memcensus_start("database");
	if (error)
		fprintf(stderr, "orders: memcensus will not find this process: %s\n", strerror(error));

	char path[] = "/tmp/orders-XXXXXX";
	int file = mkstemp(path);
	if (file < 0) {
		perror("orders: create a file in /tmp");
		return EXIT_FAILURE;
	}
	close(file);

	sqlite3 *connection;
	if (sqlite3_open_v2(path, &connection, SQLITE_OPEN_READWRITE | SQLITE_OPEN_FULLMUTEX, NULL) != SQLITE_OK) {
		fprintf(stderr, "orders: open %s: %s\n", path, sqlite3_errmsg(connection));
		return EXIT_FAILURE;
	}
	unlink(path);
	sqlite_memory *memory = sqlite_memory_watch(connection, "orders");

	execute(connection, "create",
		"PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -65536;"
		"CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INTEGER, note TEXT);"
		"CREATE INDEX by_customer ON orders (customer);");
	for (int batch = 0; batch < 20; batch++)
		execute(connection, "insert",
			"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10000)"
			"INSERT INTO orders (customer, note) SELECT i % 977, printf('%0120d', i) FROM n;");
	memcensus_mark("filled");

	printf("SQLite holds %lld bytes. Press Enter to end.\n", (long long)sqlite3_memory_used());
	fflush(stdout);
	getchar();

	sqlite_memory_forget(memory);
	return sqlite3_close(connection) == SQLITE_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
