# Needs SQLite's headers: libsqlite3-dev on Debian.
CFLAGS ?= -O2 -g -Wall -Wextra -Wpedantic

orders: main.c sqlite_memory.c sqlite_memory.h ../../sdk/c/memcensus.h
	$(CC) -std=c99 $(CFLAGS) -I../../sdk/c -pthread -o $@ main.c sqlite_memory.c -lsqlite3
