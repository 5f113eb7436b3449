/*
 * memcensus.h lets a C or C++ program describe its memory to memcensus.
 * docs/c-client.md is the manual.
 *
 * Include it anywhere. In one file of the program, before any other header, write
 *
 *     #define MEMCENSUS_IMPLEMENTATION
 *     #include "memcensus.h"
 *
 * and link with -pthread. On systems other than Linux, or if that file also
 * defines MEMCENSUS_DISABLE, every call does nothing.
 *
 * Strings are UTF-8, and are copied. No function may be called from a signal handler.
 */
#if defined(MEMCENSUS_IMPLEMENTATION) && defined(__linux__) && !defined(_DEFAULT_SOURCE)
#define _DEFAULT_SOURCE 1
#endif

#ifndef MEMCENSUS_H
#define MEMCENSUS_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#include "api.h"

#ifdef __cplusplus
}
#endif

#endif /* MEMCENSUS_H */

/*
 * The implementation. docs/protocol.md defines what it says.
 *
 * One thread, the server, sleeps in poll. For each answer it starts a worker, which
 * calls the providers in turn and ends. If one of them is slow, another worker takes
 * over the rest. One lock guards all shared state, and no provider runs under it.
 */
#if defined(MEMCENSUS_IMPLEMENTATION) && !defined(MEMCENSUS_IMPLEMENTED)
#define MEMCENSUS_IMPLEMENTED

#if defined(__linux__) && !defined(MEMCENSUS_DISABLE)
#define MCS_ENABLED
#endif

#include <stdbool.h>
#include <string.h>

#ifdef MCS_ENABLED
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#if !defined(F_DUPFD_CLOEXEC) || !defined(SO_PEERCRED) || !defined(CLOCK_MONOTONIC)
#error "memcensus.h lacks POSIX declarations: where MEMCENSUS_IMPLEMENTATION is defined, include it before any other header"
#endif
#endif

enum {
	MCS_MAX_PATH = 4096,
	MCS_MAX_TEXT = 2048,
	MCS_MAX_SECTION = 32 << 20,
	MCS_MIN_BUFFER = 64 << 10,
	MCS_MAX_BUFFER = 128 << 20,
	MCS_MAX_DIGITS = 20,
	MCS_BATCHES = 512
};

#include "buffer.h"

#include "fields.h"

#include "report.h"

#include "heaps.h"

#ifdef MCS_ENABLED

#include "report_linux.h"

#include "state.h"

#include "sessions.h"

#include "sockets.h"

#include "workers.h"

#include "answers.h"

#include "server.h"

#include "calls.h"

#include "events.h"

#include "fork.h"

#else

#include "disabled.h"

#endif /* MCS_ENABLED */
#endif /* MEMCENSUS_IMPLEMENTATION */
