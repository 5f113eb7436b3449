/* Code generated from the parts in sdk/c/src. DO NOT EDIT. */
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

/* ---- The process ---- */

/*
 * Lets recorders of the same user, and root, find this process. type is its role,
 * such as "worker", or NULL. Returns 0 or an errno value, EALREADY if it has been
 * started. The program can carry on either way.
 *
 * A child of fork keeps the providers, but is no client until it calls this itself.
 */
int memcensus_start(const char *type);

/*
 * Sends the last events and disconnects, within a second. exit() calls it. The
 * providers are kept for another start.
 */
void memcensus_stop(void);

/* ---- Providers and hooks ---- */

typedef struct memcensus_report memcensus_report;
typedef struct memcensus_registration memcensus_registration;

/*
 * A provider describes a part of the program's memory. It is called for each dump
 * on one of the client's threads, perhaps beside other providers but never beside
 * itself. The report and its nodes last until it returns, and are for one thread
 * at a time.
 */
typedef void memcensus_provider(memcensus_report *report, void *context);

/* A hook drops what the program can do without. It runs as a provider does. */
typedef void memcensus_hook(void *context);

/*
 * These work before and after memcensus_start. The name appears in messages; one
 * that is taken gets a number. They return NULL if nothing was registered.
 */
memcensus_registration *memcensus_register(const char *name, memcensus_provider *provider, void *context);
memcensus_registration *memcensus_on_minimize(const char *name, memcensus_hook *hook, void *context);

/*
 * Waits for a call that is under way, so that its context can then be freed: do
 * not hold a lock that the call takes. A provider may unregister itself. NULL is ignored.
 */
void memcensus_unregister(memcensus_registration *registration);

/* ---- Reports ---- */

typedef enum memcensus_detail {
	MEMCENSUS_BACKGROUND, /* only counters that are at hand */
	MEMCENSUS_LIGHT,      /* totals; asked about once a second */
	MEMCENSUS_DETAILED    /* whole trees, which may take time */
} memcensus_detail;

/* An amount in a report. Pass it by value, and leave its members alone. */
typedef struct memcensus_node {
	memcensus_report *report;
	size_t index;
} memcensus_node;

/* Shared memory. device and inode are as stat gives them, so the same in every process. */
typedef struct memcensus_segment {
	uint64_t device, inode, size;
} memcensus_segment;

memcensus_detail memcensus_report_detail(const memcensus_report *report);

/* Whether the recording is meant for other eyes. With memcensus_private there is no need to ask. */
int memcensus_report_anonymize(const memcensus_report *report);

/* Throws the report away. The recorder names the provider, with the reason. */
void memcensus_report_fail(memcensus_report *report, const char *reason);

/*
 * Each of these reports a node. A path is elements joined by "/". Parents are
 * implied, and reporting a path again adds to it.
 */

/* Bytes from malloc or new. */
memcensus_node memcensus_report_heap(memcensus_report *report, const char *path, uint64_t size);
/* Other bytes. Say where they are with memcensus_node_from, _at, _in or _owns. */
memcensus_node memcensus_report_node(memcensus_report *report, const char *path, uint64_t size);
/* A node that takes its size from its children or its owners. */
memcensus_node memcensus_report_group(memcensus_report *report, const char *path);
/* The process maps this segment, without saying what for. */
memcensus_node memcensus_report_segment(memcensus_report *report, memcensus_segment segment);

/* ---- Nodes ---- */

/*
 * Adds size bytes to the node, and names the block that holds them, so that
 * `memcensus run --heap` can show which blocks nobody reports. block is what malloc
 * returned, and size what it was asked for, or 0 if the node's size has that already.
 * A NULL block is ignored.
 */
void memcensus_node_block(memcensus_node node, const void *block, uint64_t size);

/* Its bytes lie here, and the recorder measures how many are resident. May be repeated. */
void memcensus_node_at(memcensus_node node, const void *address, uint64_t size);

/* A node has one edge at most, which covers its children too. A heap node has its own already. */

/* Its bytes were allocated from the node at this path, such as an arena of the program's own. */
void memcensus_node_from(memcensus_node node, const char *allocator);
/* Its bytes are a segment's. Over all processes, the most important claim is charged, and equals share. */
void memcensus_node_in(memcensus_node node, memcensus_segment segment, int32_t importance);
/* Its bytes are those of another node that this process reports, on the same terms. */
void memcensus_node_owns(memcensus_node node, const char *target, int32_t importance);
/* The same, unless a provider gives this path another edge. */
void memcensus_node_owns_by_default(memcensus_node node, const char *target, int32_t importance);

/* It vanishes unless another provider or process reports it too, and not as weak. */
void memcensus_node_weak(memcensus_node node);

/* Entries. Parents sum the numbers. */
void memcensus_node_count(memcensus_node node, const char *name, int64_t count);
void memcensus_node_number(memcensus_node node, const char *name, int64_t value, const char *unit);
void memcensus_node_text(memcensus_node node, const char *name, const char *value);

/*
 * Identifies the shared memory behind a mapping. Returns 0 or an errno value, EINVAL
 * if the address is in no MAP_SHARED mapping. Keep the result: finding it is slow.
 */
int memcensus_segment_of(const void *mapping, uint64_t size, memcensus_segment *segment);

/*
 * Copies text to buffer, marked so that anonymizing replaces it, and returns buffer.
 * The result is for a path, where it stays one element, a text entry, or the name of
 * a mark or span. The mark takes 3 bytes, and so does each "/"; what does not fit is cut.
 */
char *memcensus_private(char *buffer, size_t size, const char *text);

/* ---- Heaps of the program's own ---- */

/* A column of the usage table. MEMCENSUS_USAGE_MANAGED is the column "java". */
typedef enum memcensus_usage {
	MEMCENSUS_USAGE_DEFAULT, /* "others" for a heap, and the heap's for a part */
	MEMCENSUS_USAGE_MANAGED,
	MEMCENSUS_USAGE_NATIVE,
	MEMCENSUS_USAGE_STACK,
	MEMCENSUS_USAGE_GRAPHICS,
	MEMCENSUS_USAGE_CODE,
	MEMCENSUS_USAGE_OTHERS
} memcensus_usage;

/* What the bytes of a heap's part are. */
typedef enum memcensus_role {
	MEMCENSUS_ROLE_LIVE,    /* memory that the program uses, as are nodes in no part */
	MEMCENSUS_ROLE_OBJECTS, /* the program's objects, where a leak is looked for */
	MEMCENSUS_ROLE_YOUNG,   /* new objects, most of which the next minor collection frees */
	MEMCENSUS_ROLE_FREE,    /* memory that the heap keeps, with nothing in it */
	MEMCENSUS_ROLE_METADATA /* the heap's own tables and compiled code */
} memcensus_role;

/*
 * Declares that the nodes below name are those of an allocator or a runtime. Call it in
 * every report. parent is the heap that it takes its memory from, such as "malloc", or
 * NULL if it maps its own. collected says that its objects include garbage until a full
 * collection.
 */
void memcensus_declare_heap(memcensus_report *report, const char *name, const char *parent, int collected,
                            memcensus_usage usage);

/* Gives a role to a node of the heap declared last, and to all below it. path is below the heap's name. */
void memcensus_declare_part(memcensus_report *report, const char *path, memcensus_role role, memcensus_usage usage);

/* ---- The timeline ---- */

/* The span 0 stands for none. */
typedef uint64_t memcensus_span;

/* With no recorder connected, these cost one load. With one, they wait at most 50 ms. */
void memcensus_mark(const char *name);
memcensus_span memcensus_begin(const char *name);
void memcensus_end(memcensus_span span);

/* A declared heap has just been collected, with a pause of so many microseconds. A full collection leaves no garbage. */
void memcensus_collection(const char *name, uint64_t pause, int full);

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

/* ---- Buffers ---- */

/*
 * They stay out of the heap that is being measured. Where it is simple they also
 * bypass libc, whose mmap a heap profiler watches. ThreadSanitizer must see them.
 */
#if defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define MCS_THREAD_SANITIZER
#endif
#endif

#if !defined(MCS_ENABLED)
static void *mcs_map(size_t size) { (void)size; return NULL; }
static void mcs_unmap(void *memory, size_t size) { (void)memory, (void)size; }
#elif (defined(__x86_64__) || defined(__aarch64__)) && !defined(__SANITIZE_THREAD__) && !defined(MCS_THREAD_SANITIZER)
static void *mcs_map(size_t size)
{
	long address = syscall(SYS_mmap, 0L, size, (long)(PROT_READ | PROT_WRITE), (long)(MAP_PRIVATE | MAP_ANONYMOUS), -1L, 0L);
	return address == -1 ? NULL : (void *)address;
}
static void mcs_unmap(void *memory, size_t size) { syscall(SYS_munmap, memory, size); }
#else
static void *mcs_map(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	return memory == MAP_FAILED ? NULL : memory;
}
static void mcs_unmap(void *memory, size_t size) { munmap(memory, size); }
#endif

/* A buffer that could not grow is spoiled, and ignores all that follows. */
typedef struct {
	char *bytes;
	size_t length, capacity;
	bool spoiled;
} mcs_buffer;

static void mcs_release(mcs_buffer *buffer)
{
	if (buffer->bytes)
		mcs_unmap(buffer->bytes, buffer->capacity);
	memset(buffer, 0, sizeof *buffer);
}

static bool mcs_reserve(mcs_buffer *buffer, size_t more)
{
	if (buffer->spoiled || more <= buffer->capacity - buffer->length)
		return !buffer->spoiled;
	size_t length = buffer->length, capacity = MCS_MIN_BUFFER;
	while (capacity < length + more)
		capacity *= 2;
	char *bytes = capacity <= MCS_MAX_BUFFER ? (char *)mcs_map(capacity) : NULL;
	if (!bytes) {
		buffer->spoiled = true;
		return false;
	}
	if (length)
		memcpy(bytes, buffer->bytes, length);
	mcs_release(buffer);
	buffer->bytes = bytes;
	buffer->length = length;
	buffer->capacity = capacity;
	return true;
}

static void mcs_append(mcs_buffer *buffer, const void *bytes, size_t length)
{
	if (length && mcs_reserve(buffer, length)) {
		memcpy(buffer->bytes + buffer->length, bytes, length);
		buffer->length += length;
	}
}

/* ---- Fields. Each is written after the words that lead up to it. ---- */

/* Unicode reserves these noncharacters for a program's own use. They never leave the process. */
static const char mcs_private_mark[] = "\xEF\xB7\x90", mcs_quoted_slash[] = "\xEF\xB7\x91";
enum { MCS_MARK_BYTES = 3 };

static void mcs_put(mcs_buffer *out, const char *words)
{
	mcs_append(out, words, strlen(words));
}

/* Returns how many digits it wrote. */
static size_t mcs_format(char *digits, uint64_t value)
{
	size_t count = 1;
	for (uint64_t rest = value; rest >= 10; rest /= 10)
		count++;
	for (size_t i = count; i--; value /= 10)
		digits[i] = (char)('0' + value % 10);
	return count;
}

static void mcs_put_unsigned(mcs_buffer *out, const char *words, uint64_t value)
{
	char digits[MCS_MAX_DIGITS];
	mcs_put(out, words);
	mcs_append(out, digits, mcs_format(digits, value));
}

static void mcs_put_signed(mcs_buffer *out, const char *words, int64_t value)
{
	mcs_put(out, words);
	mcs_put_unsigned(out, value < 0 ? "-" : "", value < 0 ? 0 - (uint64_t)value : (uint64_t)value);
}

static void mcs_escape(mcs_buffer *out, const char *text, size_t length)
{
	const char *mark = strstr(text, mcs_private_mark), *end = text + length;
	if (mark && mark < end)
		mcs_put(out, "!");
	while (text < end) {
		unsigned char byte = (unsigned char)*text;
		if (strncmp(text, mcs_private_mark, MCS_MARK_BYTES) == 0) {
			text += MCS_MARK_BYTES;
		} else if (strncmp(text, mcs_quoted_slash, MCS_MARK_BYTES) == 0) {
			mcs_put(out, "%2F");
			text += MCS_MARK_BYTES;
		} else if (byte <= ' ' || byte == '%' || byte == '!') {
			const char hex[] = "0123456789ABCDEF", escaped[] = { '%', hex[byte >> 4], hex[byte & 15] };
			mcs_append(out, escaped, sizeof escaped);
			text++;
		} else {
			mcs_append(out, text++, 1);
		}
	}
}

static void mcs_put_text(mcs_buffer *out, const char *words, const char *text)
{
	size_t length = text ? strlen(text) : 0;
	mcs_put(out, words);
	if (length)
		mcs_escape(out, text, length < MCS_MAX_TEXT ? length : (size_t)MCS_MAX_TEXT);
}

char *memcensus_private(char *buffer, size_t size, const char *text)
{
	size_t length = 0;
	if (size > MCS_MARK_BYTES) {
		memcpy(buffer, mcs_private_mark, length = MCS_MARK_BYTES);
		for (; text && *text; text++) {
			size_t needed = *text == '/' ? MCS_MARK_BYTES : 1;
			if (length + needed >= size)
				break;
			memcpy(buffer + length, *text == '/' ? mcs_quoted_slash : text, needed);
			length += needed;
		}
	}
	if (size)
		buffer[length] = '\0';
	return buffer;
}

/* ---- Building a report ---- */

typedef struct {
	size_t path_start, path_length; /* in the report's records */
	uint64_t block_bytes;
} mcs_node;

/*
 * A "blocks" record in the making. Nodes take the batches in turn, so a provider may
 * add to many of them at once, and a block costs only the few bytes of its step.
 */
typedef struct {
	size_t node, length;
	uint64_t last_address;
	char steps[488];
} mcs_batch;

struct memcensus_report {
	memcensus_detail detail;
	bool anonymize, wants_blocks, failed;
	mcs_buffer records, nodes, batches, failure;
	size_t latest; /* the node to which a record would now apply */
};

memcensus_detail memcensus_report_detail(const memcensus_report *report)
{
	return report->detail;
}

int memcensus_report_anonymize(const memcensus_report *report)
{
	return report->anonymize;
}

void memcensus_report_fail(memcensus_report *report, const char *reason)
{
	if (!report->failed)
		mcs_put_text(&report->failure, "", reason && *reason ? reason : "no reason was given");
	report->failed = report->records.spoiled = true;
}

static void mcs_put_path(memcensus_report *report, const char *words, const char *path)
{
	if (!path || strlen(path) > MCS_MAX_PATH) {
		memcensus_report_fail(report, path ? "a path is longer than 4096 bytes" : "a path is NULL");
		return;
	}
	for (;; words = "/") {
		size_t length = strcspn(path, "/");
		mcs_put(&report->records, words);
		mcs_escape(&report->records, path, length);
		if (!path[length])
			return;
		path += length + 1;
	}
}

static void mcs_put_segment_path(mcs_buffer *out, const char *words, memcensus_segment segment)
{
	mcs_put(out, words);
	mcs_put_unsigned(out, "shared_memory/", segment.device);
	mcs_put_unsigned(out, "-", segment.inode);
}

static void mcs_end_record(memcensus_report *report)
{
	mcs_put(&report->records, "\n");
	if (report->records.length > MCS_MAX_SECTION)
		memcensus_report_fail(report, "the report is larger than 32 MiB; report fewer nodes and blocks");
}

/* Makes a node of the record that was begun at start, and now ends with its path. */
static memcensus_node mcs_declare(memcensus_report *report, size_t start)
{
	mcs_node entry = { start, report->records.length - start, 0 };
	memcensus_node node = { report, report->nodes.length / sizeof entry };
	mcs_append(&report->nodes, &entry, sizeof entry);
	report->latest = node.index;
	return node;
}

/* Returns NULL once nothing more is worth adding. */
static mcs_node *mcs_entry(memcensus_node node)
{
	const memcensus_report *report = node.report;
	if (!report || report->records.spoiled || node.index >= report->nodes.length / sizeof(mcs_node))
		return NULL;
	return (mcs_node *)(void *)report->nodes.bytes + node.index;
}

static void mcs_redeclare(memcensus_node node, const mcs_node *entry)
{
	mcs_buffer *records = &node.report->records;
	if (mcs_reserve(records, entry->path_length))
		mcs_append(records, records->bytes + entry->path_start, entry->path_length);
	node.report->latest = node.index;
}

/* Returns the buffer for a record about the node, or NULL. */
static mcs_buffer *mcs_describe(memcensus_node node)
{
	const mcs_node *entry = mcs_entry(node);
	if (!entry)
		return NULL;
	if (node.report->latest != node.index) {
		mcs_redeclare(node, entry);
		mcs_end_record(node.report);
	}
	return &node.report->records;
}

memcensus_node memcensus_report_group(memcensus_report *report, const char *path)
{
	size_t start = report->records.length;
	mcs_put_path(report, "node ", path);
	memcensus_node node = mcs_declare(report, start);
	mcs_end_record(report);
	return node;
}

memcensus_node memcensus_report_node(memcensus_report *report, const char *path, uint64_t size)
{
	size_t start = report->records.length;
	mcs_put_path(report, "node ", path);
	memcensus_node node = mcs_declare(report, start);
	mcs_put_unsigned(&report->records, " size=", size);
	mcs_end_record(report);
	return node;
}

memcensus_node memcensus_report_heap(memcensus_report *report, const char *path, uint64_t size)
{
	memcensus_node node = memcensus_report_node(report, path, size);
	memcensus_node_from(node, "malloc");
	return node;
}

memcensus_node memcensus_report_segment(memcensus_report *report, memcensus_segment segment)
{
	mcs_put_unsigned(&report->records, "segment ", segment.device);
	mcs_put_unsigned(&report->records, " ", segment.inode);
	mcs_put_unsigned(&report->records, " ", segment.size);
	mcs_end_record(report);

	size_t start = report->records.length;
	mcs_put_segment_path(&report->records, "node ", segment);
	memcensus_node node = mcs_declare(report, start);
	mcs_end_record(report);
	return node;
}

static void mcs_close_batch(memcensus_report *report, mcs_batch *batch)
{
	memcensus_node node = { report, batch->node };
	if (batch->length && mcs_describe(node)) {
		mcs_put(&report->records, "blocks");
		mcs_append(&report->records, batch->steps, batch->length);
		mcs_end_record(report);
	}
	batch->length = 0;
	batch->last_address = 0;
}

static void mcs_name_block(memcensus_node node, uint64_t address)
{
	if (!mcs_reserve(&node.report->batches, MCS_BATCHES * sizeof(mcs_batch)))
		return;
	mcs_batch *batch = (mcs_batch *)(void *)node.report->batches.bytes + node.index % MCS_BATCHES;
	if (batch->node != node.index || batch->length + sizeof " -" + MCS_MAX_DIGITS > sizeof batch->steps)
		mcs_close_batch(node.report, batch);
	uint64_t step = address - batch->last_address;
	batch->steps[batch->length++] = ' ';
	if (step > INT64_MAX) {
		batch->steps[batch->length++] = '-';
		step = 0 - step;
	}
	batch->length += mcs_format(batch->steps + batch->length, step);
	batch->node = node.index;
	batch->last_address = address;
}

void memcensus_node_block(memcensus_node node, const void *block, uint64_t size)
{
	mcs_node *entry = mcs_entry(node);
	if (!entry || !block)
		return;
	entry->block_bytes += size;
	if (node.report->wants_blocks)
		mcs_name_block(node, (uintptr_t)block);
}

void memcensus_node_at(memcensus_node node, const void *address, uint64_t size)
{
	mcs_buffer *out = mcs_describe(node);
	if (!out)
		return;
	mcs_put_unsigned(out, "range ", (uintptr_t)address);
	mcs_put_unsigned(out, " ", size);
	mcs_end_record(node.report);
}

void memcensus_node_from(memcensus_node node, const char *allocator)
{
	if (!mcs_describe(node))
		return;
	mcs_put_path(node.report, "from ", allocator);
	mcs_end_record(node.report);
}

void memcensus_node_in(memcensus_node node, memcensus_segment segment, int32_t importance)
{
	mcs_buffer *out = mcs_describe(node);
	if (!out)
		return;
	mcs_put_segment_path(out, "owns ", segment);
	mcs_put_signed(out, " importance=", importance);
	mcs_end_record(node.report);
	memcensus_report_segment(node.report, segment);
}

static void mcs_own(memcensus_node node, const char *target, int32_t importance, const char *options)
{
	mcs_buffer *out = mcs_describe(node);
	if (!out)
		return;
	mcs_put_path(node.report, "owns ", target);
	mcs_put_signed(out, " importance=", importance);
	mcs_put(out, options);
	mcs_end_record(node.report);
}

void memcensus_node_owns(memcensus_node node, const char *target, int32_t importance)
{
	mcs_own(node, target, importance, "");
}

void memcensus_node_owns_by_default(memcensus_node node, const char *target, int32_t importance)
{
	mcs_own(node, target, importance, " overridable=1");
}

void memcensus_node_weak(memcensus_node node)
{
	mcs_buffer *out = mcs_describe(node);
	if (!out)
		return;
	mcs_put(out, "weak");
	mcs_end_record(node.report);
}

void memcensus_node_count(memcensus_node node, const char *name, int64_t count)
{
	memcensus_node_number(node, name, count, "objects");
}

void memcensus_node_number(memcensus_node node, const char *name, int64_t value, const char *unit)
{
	mcs_buffer *out = mcs_describe(node);
	if (!out)
		return;
	mcs_put_text(out, "number ", name);
	mcs_put_signed(out, " ", value);
	mcs_put_text(out, " ", unit);
	mcs_end_record(node.report);
}

void memcensus_node_text(memcensus_node node, const char *name, const char *value)
{
	mcs_buffer *out = mcs_describe(node);
	if (!out)
		return;
	mcs_put_text(out, "text ", name);
	mcs_put_text(out, " ", value);
	mcs_end_record(node.report);
}

/* ---- Declaring a heap ---- */

static void mcs_end_with_usage(memcensus_report *report, memcensus_usage usage)
{
	static const char *const words[] = { "", "managed", "native", "stack", "graphics", "code", "others" };
	if (usage != MEMCENSUS_USAGE_DEFAULT && (size_t)usage < sizeof words / sizeof *words)
		mcs_put_text(&report->records, " usage=", words[usage]);
	mcs_end_record(report);
}

void memcensus_declare_heap(memcensus_report *report, const char *name, const char *parent, int collected,
                            memcensus_usage usage)
{
	mcs_put_text(&report->records, "heap ", name);
	if (parent)
		mcs_put_text(&report->records, " parent=", parent);
	if (collected)
		mcs_put(&report->records, " collected=1");
	mcs_end_with_usage(report, usage);
}

void memcensus_declare_part(memcensus_report *report, const char *path, memcensus_role role, memcensus_usage usage)
{
	static const char *const words[] = { "live", "objects", "young", "free", "metadata" };
	mcs_put_path(report, "part ", path);
	mcs_put_text(&report->records, " ", words[(size_t)role < sizeof words / sizeof *words ? (size_t)role : 0]);
	mcs_end_with_usage(report, usage);
}

#ifdef MCS_ENABLED

/* ---- The parts of reporting that need Linux ---- */

/* Turns the report into the records that follow "provider", up to "ok" or "failed". */
static void mcs_conclude(memcensus_report *report)
{
	const mcs_node *entry;
	for (memcensus_node node = { report, 0 }; (entry = mcs_entry(node)) != NULL; node.index++) {
		if (entry->block_bytes) {
			mcs_redeclare(node, entry);
			mcs_put_unsigned(&report->records, " size=", entry->block_bytes);
			mcs_end_record(report);
		}
		if (report->batches.bytes && node.index < MCS_BATCHES)
			mcs_close_batch(report, (mcs_batch *)(void *)report->batches.bytes + node.index);
	}
	mcs_put(&report->records, "ok\n");
	if (report->records.spoiled || report->nodes.spoiled || report->batches.spoiled) {
		memcensus_report_fail(report, "there was no room for the report; report fewer nodes and blocks");
		mcs_release(&report->records);
		mcs_put(&report->records, "failed ");
		mcs_append(&report->records, report->failure.bytes, report->failure.length);
		mcs_put(&report->records, "\n");
	}
	mcs_release(&report->nodes);
	mcs_release(&report->batches);
	mcs_release(&report->failure);
}

int memcensus_segment_of(const void *mapping, uint64_t size, memcensus_segment *segment)
{
	unsigned long long address = (uintptr_t)mapping, start, end, inode;
	unsigned device_major, device_minor;
	char permissions[5];
	int error = EINVAL;

	memset(segment, 0, sizeof *segment);
	FILE *maps = fopen("/proc/self/maps", "re");
	if (!maps)
		return errno;
	while (error && fscanf(maps, "%llx-%llx %4s %*s %x:%x %llu%*[^\n]", &start, &end, permissions, &device_major, &device_minor, &inode) == 6) {
		if (start <= address && address < end && permissions[3] == 's') {
			segment->device = makedev(device_major, device_minor);
			segment->inode = inode;
			segment->size = size;
			error = 0;
		}
	}
	fclose(maps);
	return error;
}

/* ---- Shared state ---- */

enum {
	MCS_MAX_SESSIONS = 16,
	MCS_MAX_NAME = 200,
	MCS_MAX_REQUEST = 16 << 10,
	MCS_MAX_INBOX = 64 * MCS_MAX_REQUEST,
	MCS_MAX_QUEUED_EVENTS = 512 << 10,
	MCS_EVENT_BURST = 10000,

	/* Times are in microseconds. */
	MCS_MILLISECOND = 1000,
	MCS_SECOND = 1000000,
	MCS_ANSWER_TIMEOUT = 60 * MCS_SECOND, /* unless the request gives one */
	MCS_EVENT_PERIOD = MCS_MILLISECOND,
	MCS_EVENT_TIMEOUT = 50 * MCS_MILLISECOND,
	MCS_NEXT_WORKER_DELAY = 20 * MCS_MILLISECOND
};

/* A connection to one recorder. */
typedef struct {
	bool open;
	bool stalled; /* an event waited for it in vain, so none waits until it catches up */
	int socket;
	mcs_buffer inbox, outbox;
	size_t sent, queued_events; /* bytes of the outbox */
	uint64_t dropped_events;
} mcs_session;

struct memcensus_registration {
	memcensus_registration *next;
	memcensus_provider *provider; /* NULL for a hook */
	memcensus_hook *hook;
	void *context;
	bool owed;    /* the current answer lacks its section */
	bool running; /* since started, on worker */
	bool removed, orphaned;
	int64_t started;
	pthread_t worker;
	char name[MCS_MAX_NAME + 16];
};

/* One request is answered at a time. */
typedef struct {
	bool active, minimize, anonymize, wants_blocks;
	memcensus_detail detail;
	mcs_session *session; /* NULL if the recorder has gone */
	int64_t deadline;
	int64_t next_worker; /* when the calls that have not begun get another worker */
} mcs_answer;

enum { MCS_WAKER, MCS_NAMED_LISTENER, MCS_HIDDEN_LISTENER, MCS_SLOT, MCS_DESCRIPTORS };
enum { MCS_STOPPED, MCS_RUNNING, MCS_STOPPING };

static pthread_mutex_t mcs_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t mcs_once = PTHREAD_ONCE_INIT;

static struct {
	/* Announces that a call has returned, an outbox has emptied or a fork is over. */
	pthread_cond_t progress;
	int state, forks;
	pid_t pid;
	pthread_t server;
	int descriptors[MCS_DESCRIPTORS]; /* 0 for none */
	struct stat waker;
	int64_t accept_after; /* the end of the back-off after accept has failed */
	char type[MCS_MAX_NAME];

	mcs_session sessions[MCS_MAX_SESSIONS];
	int session_count; /* also read without the lock */
	int last_served;
	mcs_answer answer;
	memcensus_registration *registrations;

	mcs_buffer line; /* being composed */
	memcensus_span last_span;
	int64_t events_paid_at; /* when the allowance of events is whole again */
} mcs;

#define MCS_EACH_SESSION(s) for (mcs_session *s = mcs.sessions; s < mcs.sessions + MCS_MAX_SESSIONS; s++)
#define MCS_EACH_REGISTRATION(r) for (memcensus_registration *r = mcs.registrations; r; r = r->next)

static int64_t mcs_clock(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return (int64_t)now.tv_sec * MCS_SECOND + now.tv_nsec / 1000;
}

static int64_t mcs_now(void)
{
	return mcs_clock(CLOCK_MONOTONIC);
}

static struct timespec mcs_timespec(int64_t time)
{
	struct timespec converted;
	converted.tv_sec = (time_t)(time / MCS_SECOND);
	converted.tv_nsec = (long)(time % MCS_SECOND * 1000);
	return converted;
}

/* Returns false once the deadline has passed. */
static bool mcs_await_progress(int64_t deadline)
{
	struct timespec until = mcs_timespec(deadline);
	return pthread_cond_timedwait(&mcs.progress, &mcs_mutex, &until) == 0;
}

/* A program that closes all its descriptors takes ours too, and may then open its own in their places. */
static bool mcs_owns_descriptors(void)
{
	struct stat now;
	return mcs.descriptors[MCS_WAKER] && fstat(mcs.descriptors[MCS_WAKER], &now) == 0 &&
	       now.st_dev == mcs.waker.st_dev && now.st_ino == mcs.waker.st_ino;
}

static void mcs_close(int descriptor)
{
	if (descriptor && mcs_owns_descriptors())
		close(descriptor);
}

static bool mcs_wake_server(void)
{
	return mcs_owns_descriptors() && eventfd_write(mcs.descriptors[MCS_WAKER], 1) == 0;
}

/* ---- Sessions ---- */

static void mcs_empty_outbox(mcs_session *session)
{
	mcs_release(&session->outbox);
	session->sent = session->queued_events = 0;
	session->stalled = false;
	pthread_cond_broadcast(&mcs.progress);
}

/* Part of a line may have gone out, so nothing may follow. The server will see the end. */
static void mcs_hang_up(mcs_session *session)
{
	shutdown(session->socket, SHUT_RDWR);
	mcs_empty_outbox(session);
}

/* Returns how many bytes are dealt with. */
static size_t mcs_transmit(mcs_session *session, const char *bytes, size_t length)
{
	if (!mcs_owns_descriptors())
		return length;
	ssize_t sent = send(session->socket, bytes, length, MSG_NOSIGNAL | MSG_DONTWAIT);
	if (sent >= 0 || errno == EAGAIN)
		return sent < 0 ? 0 : (size_t)sent;
	shutdown(session->socket, SHUT_RDWR);
	return length;
}

/* Never waits: what the socket does not take is left to the server. */
static void mcs_send(mcs_session *session, const mcs_buffer *lines)
{
	if (!session)
		return;
	if (lines->spoiled) {
		mcs_hang_up(session);
		return;
	}
	size_t sent = session->outbox.length ? 0 : mcs_transmit(session, lines->bytes, lines->length);
	if (sent == lines->length)
		return;
	mcs_append(&session->outbox, lines->bytes + sent, lines->length - sent);
	if (session->outbox.spoiled)
		mcs_hang_up(session);
	mcs_wake_server();
}

static void mcs_flush(mcs_session *session)
{
	session->sent += mcs_transmit(session, session->outbox.bytes + session->sent, session->outbox.length - session->sent);
	if (session->sent == session->outbox.length)
		mcs_empty_outbox(session);
}

static mcs_buffer *mcs_new_line(void)
{
	mcs.line.length = 0;
	mcs.line.spoiled = false;
	return &mcs.line;
}

static void mcs_send_line(mcs_session *session)
{
	mcs_put(&mcs.line, "\n");
	mcs_send(session, &mcs.line);
}

static void mcs_send_dropped_count(mcs_session *session)
{
	if (session->dropped_events) {
		mcs_put_unsigned(mcs_new_line(), "dropped ", session->dropped_events);
		mcs_send_line(session);
		session->dropped_events = 0;
	}
}

static void mcs_refuse(int socket, const char *reason)
{
	mcs_put_text(mcs_new_line(), "refused ", reason);
	mcs_put(&mcs.line, "\n");
	send(socket, mcs.line.bytes, mcs.line.length, MSG_NOSIGNAL | MSG_DONTWAIT);
	close(socket);
}

static void mcs_open_session(int socket)
{
	MCS_EACH_SESSION(session) {
		if (session->open)
			continue;
		session->open = true;
		session->socket = socket;
		__atomic_add_fetch(&mcs.session_count, 1, __ATOMIC_RELAXED);
		mcs_put_text(mcs_new_line(), "memcensus 1 type=", mcs.type);
		mcs_send_line(session);
		return;
	}
	mcs_refuse(socket, "too many recorders watch it; end one of them");
}

/* Only the server closes a session while it runs, since it polls without the lock. */
static void mcs_close_session(mcs_session *session)
{
	if (mcs.answer.session == session)
		mcs.answer.session = NULL;
	mcs_close(session->socket);
	mcs_release(&session->inbox);
	mcs_empty_outbox(session);
	memset(session, 0, sizeof *session);
	__atomic_sub_fetch(&mcs.session_count, 1, __ATOMIC_RELAXED);
}

static void mcs_receive(mcs_session *session)
{
	mcs_buffer *inbox = &session->inbox;
	ssize_t received = 0;
	/* Requests pile up only if the recorder reads no answers. */
	if (inbox->length < MCS_MAX_INBOX && mcs_reserve(inbox, MCS_MAX_REQUEST))
		received = recv(session->socket, inbox->bytes + inbox->length, MCS_MAX_REQUEST, MSG_DONTWAIT);
	if (received > 0)
		inbox->length += (size_t)received;
	else if (received == 0 || errno != EAGAIN)
		mcs_close_session(session);
}

/* ---- Sockets ---- */

/* O_PATH needs _GNU_SOURCE, which is the program's to choose. */
#if defined(O_PATH)
#define MCS_O_PATH O_PATH
#else
#define MCS_O_PATH __O_PATH
#endif

static void mcs_close_keeping_errno(int descriptor)
{
	int error = errno;
	close(descriptor);
	errno = error;
}

/* A daemon that has closed its standard streams may yet write to them, or replace them. */
static int mcs_above_streams(int descriptor)
{
	if (descriptor < 0 || descriptor > STDERR_FILENO)
		return descriptor;
	int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	mcs_close_keeping_errno(descriptor);
	return moved;
}

static bool mcs_in_user_namespace(void)
{
	char map[128] = "";
	int file = open("/proc/self/uid_map", O_RDONLY | O_CLOEXEC);
	bool readable = file >= 0 && read(file, map, sizeof map - 1) > 0;
	if (file >= 0)
		close(file);
	return !readable || !strstr(map, " 4294967295\n");
}

static bool mcs_is_trusted(int socket, bool hidden)
{
	const uid_t nobody = 65534;
	struct { pid_t pid; uid_t uid; gid_t gid; } peer;
	socklen_t size = sizeof peer;
	if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
		return false;
	/* All outsiders look like this. The kernel lets them reach the hidden socket only if they may inspect us. */
	if (peer.uid == nobody && mcs_in_user_namespace())
		return hidden;
	return peer.uid == 0 || peer.uid == geteuid();
}

/* Returns a socket that connect or bind has given a name, or -1. A leading "@" makes the name abstract. */
static int mcs_socket(const char *name, bool dial)
{
	struct sockaddr_un address;
	size_t length = strlen(name);
	if (length >= sizeof address.sun_path) {
		errno = ENAMETOOLONG;
		return -1;
	}
	memset(&address, 0, sizeof address);
	address.sun_family = AF_UNIX;
	memcpy(address.sun_path, name, length);
	if (name[0] == '@')
		address.sun_path[0] = '\0';
	const struct sockaddr *generic = (const struct sockaddr *)&address;
	socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);

	int result = mcs_above_streams(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
	if (result < 0)
		return -1;
	/* A socket's file takes its mode from the socket. */
	if (dial ? connect(result, generic, size) == 0
	         : fchmod(result, 0600) == 0 && bind(result, generic, size) == 0 && listen(result, MCS_MAX_SESSIONS) == 0)
		return result;
	mcs_close_keeping_errno(result);
	return -1;
}

/* Failure is silent: the recorder that launched us may have gone long ago. */
static void mcs_dial_launchers(void)
{
	for (const char *names = getenv("MEMCENSUS_DIAL"); names && *names; names += *names == ':') {
		char name[128];
		int length = (int)strcspn(names, ":");
		snprintf(name, sizeof name, "@%.*s", length, names);
		names += length;
		int socket = length ? mcs_socket(name, true) : -1;
		if (socket >= 0 && mcs_is_trusted(socket, false))
			mcs_open_session(socket);
		else if (socket >= 0)
			close(socket);
	}
}

static int mcs_listen_by_name(void)
{
	char name[32];
	snprintf(name, sizeof name, "@memcensus/%ld", (long)mcs.pid);
	int listener = mcs_socket(name, false);
	if (listener < 0)
		return errno;
	mcs.descriptors[MCS_NAMED_LISTENER] = listener;
	return 0;
}

/* Recorders look at a few fixed descriptors. Unlike dup2, this cannot close one that is in use. */
static bool mcs_take_slot(int file)
{
	const int slots[] = { 57, 1017, 16377, 65529 };
	for (size_t i = 0; i < sizeof slots / sizeof *slots; i++) {
		int copy = fcntl(file, F_DUPFD_CLOEXEC, slots[i]);
		if (copy == slots[i]) {
			mcs.descriptors[MCS_SLOT] = copy;
			return true;
		}
		if (copy >= 0)
			close(copy);
	}
	return false;
}

/* Recorders in other namespaces reach this socket through /proc/PID/fd. It leaves no file behind. */
static bool mcs_listen_hidden(const char *directory)
{
	char path[256];
	if (!directory || directory[0] != '/')
		return false;
	snprintf(path, sizeof path, "%.128s/%ld-%lld.memcensus", directory, (long)mcs.pid, (long long)mcs_now());
	int listener = mcs_socket(path, false);
	if (listener < 0)
		return false;
	int file = open(path, MCS_O_PATH | O_NOFOLLOW | O_CLOEXEC);
	unlink(path);
	bool reachable = file >= 0 && mcs_take_slot(file);
	if (file >= 0)
		close(file);
	if (reachable)
		mcs.descriptors[MCS_HIDDEN_LISTENER] = listener;
	else
		close(listener);
	return reachable;
}

static void mcs_accept(int which)
{
	int socket = mcs_above_streams((int)syscall(SYS_accept4, mcs.descriptors[which], NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
	if (socket >= 0 && mcs_is_trusted(socket, which == MCS_HIDDEN_LISTENER))
		mcs_open_session(socket);
	else if (socket >= 0)
		mcs_refuse(socket, "it belongs to another user; run memcensus as that user or as root");
	else if (errno != EAGAIN)
		mcs.accept_after = mcs_now() + MCS_SECOND; /* most likely out of descriptors */
}

/* ---- Workers ---- */

static void mcs_begin_section(memcensus_registration *registration)
{
	registration->owed = false;
	mcs_put_text(mcs_new_line(), "provider ", registration->name);
}

static void mcs_send_failure(memcensus_registration *registration, const char *reason)
{
	mcs_begin_section(registration);
	mcs_put_text(&mcs.line, "\nfailed ", reason);
	mcs_send_line(mcs.answer.session);
}

static void mcs_discard(memcensus_registration *registration)
{
	memcensus_registration **link = &mcs.registrations;
	while (*link != registration)
		link = &(*link)->next;
	*link = registration->next;
	free(registration);
}

static void mcs_invoke(const memcensus_registration *registration, memcensus_report *report)
{
#ifdef __cpp_exceptions
	try {
#endif
		if (registration->provider)
			registration->provider(report, registration->context);
		else
			registration->hook(registration->context);
#ifdef __cpp_exceptions
	} catch (...) {
		memcensus_report_fail(report, "it threw an exception");
	}
#endif
}

static void mcs_call(memcensus_registration *registration)
{
	memcensus_report report;
	memset(&report, 0, sizeof report);
	report.detail = mcs.answer.detail;
	report.anonymize = mcs.answer.anonymize;
	report.wants_blocks = mcs.answer.wants_blocks;
	registration->running = true;
	registration->worker = pthread_self();
	registration->started = mcs_now();
	mcs.answer.next_worker = registration->started + MCS_NEXT_WORKER_DELAY;

	pthread_mutex_unlock(&mcs_mutex);
	mcs_invoke(registration, &report);
	mcs_conclude(&report);
	pthread_mutex_lock(&mcs_mutex);

	registration->running = false;
	if (registration->owed) {
		mcs_begin_section(registration);
		mcs_send_line(mcs.answer.session);
		mcs_send(mcs.answer.session, &report.records);
	}
	mcs_release(&report.records);
	if (registration->orphaned)
		mcs_discard(registration);
	pthread_cond_broadcast(&mcs.progress);
}

static memcensus_registration *mcs_next_call(void)
{
	MCS_EACH_REGISTRATION(registration)
		if (registration->owed && !registration->running)
			return registration;
	return NULL;
}

static void *mcs_work(void *unused)
{
	/* A provider's own faults belong to the program's crash handler. */
	const int faults[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS };
	sigset_t unblocked;
	sigemptyset(&unblocked);
	for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
		sigaddset(&unblocked, faults[i]);
	pthread_sigmask(SIG_UNBLOCK, &unblocked, NULL);

	pthread_mutex_lock(&mcs_mutex);
	for (memcensus_registration *next; (next = mcs_next_call()) != NULL;) {
		if (mcs.forks)
			pthread_cond_wait(&mcs.progress, &mcs_mutex);
		else
			mcs_call(next);
	}
	mcs_wake_server();
	pthread_mutex_unlock(&mcs_mutex);
	return unused;
}

/* ---- Answers ---- */

static void mcs_unescape(char *field)
{
	for (const char *in = field; (*field = *in) != '\0'; field++, in++) {
		if (in[0] == '%' && in[1] && in[2]) {
			const char hex[] = { in[1], in[2], '\0' };
			*field = (char)strtol(hex, NULL, 16);
			in += 2;
		}
	}
}

static void mcs_read_option(char *option, int64_t now)
{
	mcs_answer *answer = &mcs.answer;
	if (strcmp(option, "detail=background") == 0) {
		answer->detail = MEMCENSUS_BACKGROUND;
	} else if (strcmp(option, "detail=detailed") == 0) {
		answer->detail = MEMCENSUS_DETAILED;
	} else if (strcmp(option, "anonymize=1") == 0) {
		answer->anonymize = true;
	} else if (strcmp(option, "blocks=1") == 0) {
		answer->wants_blocks = true;
	} else if (strncmp(option, "timeout=", 8) == 0) {
		unsigned long long milliseconds = strtoull(option + 8, NULL, 10);
		answer->deadline = now + (int64_t)(milliseconds < INT32_MAX ? milliseconds : INT32_MAX) * MCS_MILLISECOND;
	} else if (strncmp(option, "skip=", 5) == 0) {
		mcs_unescape(option);
		MCS_EACH_REGISTRATION(registration)
			if (registration->owed && strcmp(registration->name, option + 5) == 0)
				mcs_send_failure(registration, "skipped");
	}
}

/* The requests and options of later releases are passed over. */
static void mcs_begin_answer(mcs_session *session, char *request, int64_t now)
{
	const char *verb = strsep(&request, " "), *generation = strsep(&request, " ");
	bool minimize = strcmp(verb, "minimize") == 0;
	if (!generation || (!minimize && strcmp(verb, "dump") != 0))
		return;
	mcs_answer answer = { true, minimize, false, false, MEMCENSUS_LIGHT, session, now + MCS_ANSWER_TIMEOUT, now };
	mcs.answer = answer;
	mcs_send_dropped_count(session);
	mcs_put_text(mcs_new_line(), "answer ", generation);
	mcs_send_line(session);

	MCS_EACH_REGISTRATION(registration)
		registration->owed = !registration->removed && (registration->hook != NULL) == minimize;
	while (request)
		mcs_read_option(strsep(&request, " "), now);
	/* One that is still stuck in an earlier answer costs this one no time and no thread. */
	MCS_EACH_REGISTRATION(registration)
		if (registration->owed && registration->running)
			mcs_send_failure(registration, "timeout");
}

/* A recorder that has asked again no longer wants the earlier answers. */
static void mcs_take_request(mcs_session *session, int64_t now)
{
	mcs_buffer *inbox = &session->inbox;
	size_t end = inbox->length;
	while (end && inbox->bytes[end - 1] != '\n')
		end--;
	if (!end)
		return;
	size_t start = end - 1;
	while (start && inbox->bytes[start - 1] != '\n')
		start--;
	inbox->bytes[end - 1] = '\0';
	mcs_begin_answer(session, inbox->bytes + start, now);
	inbox->length -= end;
	memmove(inbox->bytes, inbox->bytes + end, inbox->length);
}

static void mcs_fail_the_rest(const char *reason)
{
	MCS_EACH_REGISTRATION(registration)
		if (registration->owed)
			mcs_send_failure(registration, reason);
}

static void mcs_finish_answer(void)
{
#ifdef __GLIBC__
	if (mcs.answer.minimize) {
		pthread_mutex_unlock(&mcs_mutex);
		malloc_trim(0);
		pthread_mutex_lock(&mcs_mutex);
	}
#endif
	mcs_put(mcs_new_line(), "done");
	mcs_send_line(mcs.answer.session);
	memset(&mcs.answer, 0, sizeof mcs.answer);
}

static void mcs_advance_answer(int64_t now)
{
	if (now >= mcs.answer.deadline) {
		mcs_fail_the_rest("timeout");
	} else if (now >= mcs.answer.next_worker && !mcs.forks && mcs_next_call()) {
		pthread_t worker;
		if (pthread_create(&worker, NULL, mcs_work, NULL) == 0)
			pthread_detach(worker);
		else
			mcs_fail_the_rest("no thread could be started for it; raise the limit on processes");
	}
	if (now >= mcs.answer.next_worker)
		mcs.answer.next_worker = now + MCS_NEXT_WORKER_DELAY;
	MCS_EACH_REGISTRATION(registration)
		if (registration->owed)
			return;
	mcs_finish_answer();
}

/* Recorders take turns. One that has not read its last answer waits, so answers never pile up. */
static void mcs_answer_requests(void)
{
	if (mcs.answer.active)
		mcs_advance_answer(mcs_now());
	for (int tried = 0; tried < MCS_MAX_SESSIONS && !mcs.answer.active && mcs.state == MCS_RUNNING; tried++) {
		mcs.last_served = (mcs.last_served + 1) % MCS_MAX_SESSIONS;
		mcs_session *session = &mcs.sessions[mcs.last_served];
		if (!session->outbox.length)
			mcs_take_request(session, mcs_now());
		if (mcs.answer.active)
			mcs_advance_answer(mcs_now());
	}
}

/* ---- The server ---- */

/* Returns milliseconds, or -1 if only a descriptor can bring news. */
static int mcs_sleep_limit(int64_t now)
{
	int64_t until = mcs.accept_after;
	if (mcs.answer.active)
		until = mcs_next_call() && mcs.answer.next_worker < mcs.answer.deadline ? mcs.answer.next_worker : mcs.answer.deadline;
	else if (until <= now)
		return -1;
	return until <= now ? 0 : (int)((until - now + MCS_MILLISECOND - 1) / MCS_MILLISECOND);
}

static void mcs_watch(struct pollfd *entry, int descriptor, bool has_output)
{
	entry->fd = descriptor ? descriptor : -1;
	entry->events = has_output ? POLLIN | POLLOUT : POLLIN;
	entry->revents = 0;
}

/* Returns false if the server is to end. */
static bool mcs_poll(void)
{
	struct pollfd own[(int)MCS_SLOT + MCS_MAX_SESSIONS], *const sessions = own + MCS_SLOT;
	int64_t now = mcs_now();
	int limit = mcs_sleep_limit(now), used = 0;
	for (int i = 0; i < MCS_SLOT; i++)
		mcs_watch(&own[i], i == MCS_WAKER || now >= mcs.accept_after ? mcs.descriptors[i] : 0, false);
	for (int i = 0; i < MCS_MAX_SESSIONS; i++) {
		mcs_watch(&sessions[i], mcs.sessions[i].socket, mcs.sessions[i].outbox.length > 0);
		used = mcs.sessions[i].open ? i + 1 : used;
	}

	pthread_mutex_unlock(&mcs_mutex);
	if (poll(own, (nfds_t)(MCS_SLOT + used), limit) < 0 && errno != EINTR)
		sleep(1); /* a sandbox or a limit forbids it, and must not make us spin */
	pthread_mutex_lock(&mcs_mutex);
	if (mcs.state != MCS_RUNNING || !pthread_equal(mcs.server, pthread_self()) || !mcs_owns_descriptors())
		return false;

	for (int i = 0; i < used; i++) {
		if (sessions[i].revents & POLLOUT && mcs.sessions[i].outbox.length)
			mcs_flush(&mcs.sessions[i]);
		if (sessions[i].revents & ~POLLOUT)
			mcs_receive(&mcs.sessions[i]);
	}
	for (int i = 0; i < MCS_SLOT; i++) {
		eventfd_t count;
		if (own[i].revents & POLLNVAL)
			mcs.descriptors[i] = 0; /* the program has closed it */
		else if (own[i].revents && i == MCS_WAKER)
			eventfd_read(own[i].fd, &count);
		else if (own[i].revents)
			mcs_accept(i);
	}
	return true;
}

static void *mcs_serve(void *unused)
{
	prctl(PR_SET_NAME, "memcensus", 0UL, 0UL, 0UL);
	pthread_mutex_lock(&mcs_mutex);
	while (mcs.state == MCS_RUNNING && mcs_poll())
		mcs_answer_requests();
	pthread_mutex_unlock(&mcs_mutex);
	return unused;
}

/* ---- Calls from the program's threads ---- */

static void mcs_prepare(void);

/* What a call must leave as it found it. It may not be cancelled with the lock held. */
typedef struct {
	int error, cancel_state;
} mcs_caller;

static mcs_caller mcs_enter(void)
{
	mcs_caller caller = { errno, 0 };
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &caller.cancel_state);
	pthread_once(&mcs_once, mcs_prepare);
	pthread_mutex_lock(&mcs_mutex);
	return caller;
}

static void mcs_leave(mcs_caller caller)
{
	pthread_mutex_unlock(&mcs_mutex);
	pthread_setcancelstate(caller.cancel_state, &caller.cancel_state);
	errno = caller.error;
}

static bool mcs_runs_elsewhere(const memcensus_registration *registration)
{
	return registration->running && !pthread_equal(registration->worker, pthread_self());
}

/* Waits for the calls under way. One that has run for a second is taken to be stuck. */
static void mcs_await_calls(void)
{
	for (;;) {
		int64_t deadline = 0;
		MCS_EACH_REGISTRATION(registration)
			if (mcs_runs_elsewhere(registration) && registration->started + MCS_SECOND > deadline)
				deadline = registration->started + MCS_SECOND;
		if (deadline <= mcs_now())
			return;
		mcs_await_progress(deadline);
	}
}

static void mcs_abandon_answer(void)
{
	memset(&mcs.answer, 0, sizeof mcs.answer);
	MCS_EACH_REGISTRATION(registration)
		registration->owed = false;
}

static void mcs_close_all(void)
{
	MCS_EACH_SESSION(session)
		if (session->open)
			mcs_close_session(session);
	for (int i = MCS_DESCRIPTORS - 1; i >= MCS_WAKER; i--)
		mcs_close(mcs.descriptors[i]);
	memset(mcs.descriptors, 0, sizeof mcs.descriptors);
	mcs_release(&mcs.line);
	mcs.state = MCS_STOPPED;
}

static void mcs_at_exit(void)
{
	/* The lock may be held by the very thread whose signal handler calls exit. */
	struct timespec until = mcs_timespec(mcs_clock(CLOCK_REALTIME) + MCS_SECOND);
	if (mcs.pid == getpid() && pthread_mutex_timedlock(&mcs_mutex, &until) == 0) {
		pthread_mutex_unlock(&mcs_mutex);
		memcensus_stop();
	}
}

static int mcs_start_server(void)
{
	sigset_t all, before;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int error = pthread_create(&mcs.server, NULL, mcs_serve, NULL);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return error;
}

/* A recorder relies on the order, dial and then listen, to avoid connecting twice. */
static int mcs_open(void)
{
	int waker = mcs_above_streams(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC));
	if (waker < 0 || fstat(waker, &mcs.waker) != 0)
		return errno;
	mcs.descriptors[MCS_WAKER] = waker;
	mcs_dial_launchers();
	int error = mcs_listen_by_name();
	bool hidden = mcs_listen_hidden("/dev/shm") || mcs_listen_hidden(getenv("TMPDIR")) || mcs_listen_hidden("/tmp") || mcs_listen_hidden("/run");
	return error && !hidden && !mcs.session_count ? error : mcs_start_server();
}

int memcensus_start(const char *type)
{
	mcs_caller caller = mcs_enter();
	int error = EALREADY;
	if (mcs.state == MCS_STOPPED) {
		/* Stopping at exit keeps providers away from the destructors of static objects. */
		if (!mcs.pid)
			atexit(mcs_at_exit);
		mcs.state = MCS_RUNNING;
		mcs.pid = getpid();
		snprintf(mcs.type, sizeof mcs.type, "%s", type ? type : "");
		error = mcs_open();
		if (error)
			mcs_close_all();
	}
	mcs_leave(caller);
	return error;
}

void memcensus_stop(void)
{
	mcs_caller caller = mcs_enter();
	if (mcs.state == MCS_RUNNING) {
		int64_t deadline = mcs_now() + MCS_SECOND;
		mcs.state = MCS_STOPPING;
		mcs_abandon_answer();
		bool woken = mcs_wake_server();
		pthread_mutex_unlock(&mcs_mutex);
		if (woken)
			pthread_join(mcs.server, NULL);
		else
			pthread_detach(mcs.server);
		pthread_mutex_lock(&mcs_mutex);

		MCS_EACH_SESSION(session) {
			struct pollfd room = { session->socket, POLLOUT, 0 };
			mcs_send_dropped_count(session);
			for (int64_t now; session->outbox.length && (now = mcs_now()) < deadline; mcs_flush(session))
				poll(&room, 1, (int)((deadline - now) / MCS_MILLISECOND) + 1);
		}
		mcs_close_all();
		mcs_await_calls();
	}
	mcs_leave(caller);
}

static bool mcs_name_is_taken(const memcensus_registration *candidate)
{
	MCS_EACH_REGISTRATION(other)
		if (!other->removed && !other->hook == !candidate->hook && strcmp(other->name, candidate->name) == 0)
			return true;
	return false;
}

static memcensus_registration *mcs_register(const char *name, memcensus_provider *provider, memcensus_hook *hook, void *context)
{
	memcensus_registration *added = NULL;
	if (name && (provider || hook))
		added = (memcensus_registration *)calloc(1, sizeof *added);
	if (!added)
		return NULL;
	added->provider = provider;
	added->hook = hook;
	added->context = context;
	snprintf(added->name, sizeof added->name, "%.*s", (int)MCS_MAX_NAME, name);

	mcs_caller caller = mcs_enter();
	/* A recorder disables a provider by its name, so no two may share one. */
	for (int number = 2; mcs_name_is_taken(added); number++)
		snprintf(added->name, sizeof added->name, "%.*s#%d", (int)MCS_MAX_NAME, name, number);
	memcensus_registration **last = &mcs.registrations;
	while (*last)
		last = &(*last)->next;
	*last = added;
	mcs_leave(caller);
	return added;
}

memcensus_registration *memcensus_register(const char *name, memcensus_provider *provider, void *context)
{
	return mcs_register(name, provider, NULL, context);
}

memcensus_registration *memcensus_on_minimize(const char *name, memcensus_hook *hook, void *context)
{
	return mcs_register(name, NULL, hook, context);
}

void memcensus_unregister(memcensus_registration *registration)
{
	if (!registration)
		return;
	mcs_caller caller = mcs_enter();
	registration->removed = true;
	while (mcs_runs_elsewhere(registration))
		pthread_cond_wait(&mcs.progress, &mcs_mutex);
	if (registration->running)
		registration->orphaned = true; /* its worker discards it */
	else
		mcs_discard(registration);
	if (mcs.answer.active)
		mcs_wake_server();
	mcs_leave(caller);
}

/* ---- Events ---- */

static bool mcs_is_watched(void)
{
	return __atomic_load_n(&mcs.session_count, __ATOMIC_RELAXED) > 0;
}

/* Limits the rate of events, so that a mark in a hot loop does not slow the program down. */
static bool mcs_admit_event(void)
{
	int64_t now = mcs_now();
	if (mcs.events_paid_at < now)
		mcs.events_paid_at = now;
	if (mcs.events_paid_at - now < (int64_t)MCS_EVENT_BURST * MCS_EVENT_PERIOD) {
		mcs.events_paid_at += MCS_EVENT_PERIOD;
		return true;
	}
	MCS_EACH_SESSION(session)
		session->dropped_events += session->open;
	return false;
}

/* Sends the line to every recorder, and gives it a moment to leave the process, so that it survives a kill. */
static void mcs_publish(size_t queue_limit)
{
	mcs_put(&mcs.line, "\n");
	MCS_EACH_SESSION(session) {
		if (session->queued_events > queue_limit)
			session->dropped_events++;
		else if (session->open)
			mcs_send(session, &mcs.line);
		if (session->outbox.length && session->queued_events <= queue_limit)
			session->queued_events += mcs.line.length;
	}
	int64_t deadline = mcs_now() + MCS_EVENT_TIMEOUT;
	MCS_EACH_SESSION(session)
		while (session->outbox.length && !session->stalled)
			if (!mcs_await_progress(deadline))
				session->stalled = session->outbox.length > 0;
}

void memcensus_mark(const char *name)
{
	if (!mcs_is_watched())
		return;
	mcs_caller caller = mcs_enter();
	if (mcs_admit_event()) {
		mcs_put_signed(mcs_new_line(), "mark ", mcs_clock(CLOCK_REALTIME));
		mcs_put_text(&mcs.line, " ", name);
		mcs_publish(MCS_MAX_QUEUED_EVENTS);
	}
	mcs_leave(caller);
}

void memcensus_collection(const char *name, uint64_t pause, int full)
{
	if (!mcs_is_watched())
		return;
	mcs_caller caller = mcs_enter();
	if (mcs_admit_event()) {
		uint64_t now = (uint64_t)mcs_clock(CLOCK_REALTIME), length = pause < now ? pause : now;
		mcs_put_unsigned(mcs_new_line(), "gc ", length);
		mcs_put_unsigned(&mcs.line, " ", now - length);
		mcs_put_text(&mcs.line, " ", name);
		mcs_put(&mcs.line, full ? " full=1" : " full=0");
		mcs_publish(MCS_MAX_QUEUED_EVENTS);
	}
	mcs_leave(caller);
}

memcensus_span memcensus_begin(const char *name)
{
	memcensus_span span = 0;
	if (!mcs_is_watched())
		return span;
	mcs_caller caller = mcs_enter();
	if (mcs_admit_event()) {
		span = ++mcs.last_span;
		mcs_put_unsigned(mcs_new_line(), "begin ", span);
		mcs_put_signed(&mcs.line, " ", mcs_clock(CLOCK_REALTIME));
		mcs_put_text(&mcs.line, " ", name);
		mcs_publish(MCS_MAX_QUEUED_EVENTS);
	}
	mcs_leave(caller);
	return span;
}

void memcensus_end(memcensus_span span)
{
	if (!span || !mcs_is_watched())
		return;
	mcs_caller caller = mcs_enter();
	mcs_put_unsigned(mcs_new_line(), "end ", span);
	mcs_put_signed(&mcs.line, " ", mcs_clock(CLOCK_REALTIME));
	mcs_publish(2 * MCS_MAX_QUEUED_EVENTS); /* without it the span would seem to go on */
	mcs_leave(caller);
}

/* ---- Fork ---- */

static void mcs_init_progress(void)
{
	pthread_condattr_t attributes;
	pthread_condattr_init(&attributes);
	pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
	pthread_cond_init(&mcs.progress, &attributes);
	pthread_condattr_destroy(&attributes);
}

/* A provider may hold one of the program's locks, which nobody would release in the child. */
static void mcs_before_fork(void)
{
	int cancel_state;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	pthread_mutex_lock(&mcs_mutex);
	mcs.forks++;
	mcs_await_calls();
	pthread_setcancelstate(cancel_state, &cancel_state);
}

static void mcs_in_parent(void)
{
	mcs.forks--;
	pthread_cond_broadcast(&mcs.progress);
	pthread_mutex_unlock(&mcs_mutex);
}

/* None of our threads came along, and the sockets are the parent's. */
static void mcs_in_child(void)
{
	mcs_init_progress();
	mcs.forks = 0;
	MCS_EACH_REGISTRATION(registration)
		registration->running = false;
	mcs_abandon_answer();
	mcs_close_all();
	pthread_mutex_unlock(&mcs_mutex);
}

static void mcs_prepare(void)
{
	mcs_init_progress();
	pthread_atfork(mcs_before_fork, mcs_in_parent, mcs_in_child);
}

#else

/* ---- Stand-ins. With no recorder to talk to, no provider is ever called. ---- */

int memcensus_start(const char *type) { (void)type; return 0; }
void memcensus_stop(void) {}
void memcensus_unregister(memcensus_registration *registration) { (void)registration; }
void memcensus_mark(const char *name) { (void)name; }
void memcensus_collection(const char *name, uint64_t pause, int full) { (void)name, (void)pause, (void)full; }
memcensus_span memcensus_begin(const char *name) { (void)name; return 0; }
void memcensus_end(memcensus_span span) { (void)span; }

memcensus_registration *memcensus_register(const char *name, memcensus_provider *provider, void *context)
{
	(void)name, (void)provider, (void)context;
	return NULL;
}

memcensus_registration *memcensus_on_minimize(const char *name, memcensus_hook *hook, void *context)
{
	(void)name, (void)hook, (void)context;
	return NULL;
}

int memcensus_segment_of(const void *mapping, uint64_t size, memcensus_segment *segment)
{
	memcensus_segment unknown = { 0, 0, size };
	(void)mapping;
	*segment = unknown;
	return 0;
}

#endif /* MCS_ENABLED */
#endif /* MEMCENSUS_IMPLEMENTATION */
