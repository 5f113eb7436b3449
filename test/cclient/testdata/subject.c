/*
 * A client in the common ground of C and C++. It prints its pid, and then obeys one
 * command a line, answering each with a line.
 */
#define MEMCENSUS_IMPLEMENTATION
#include "memcensus.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MIB = 1 << 20, CACHE_BLOCKS = 64, CACHE_BLOCK = 64 << 10 };

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), abort()))

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static void *cache[CACHE_BLOCKS];
static char *arena;
static memcensus_segment catalog;

static void report_cache(memcensus_report *report, void *context)
{
	memcensus_node even = memcensus_report_heap(report, "cache/even", 0);
	memcensus_node odd = memcensus_report_heap(report, "cache/odd", 0);
	CHECK(context == cache);
	pthread_mutex_lock(&cache_lock);
	for (int i = 0; i < CACHE_BLOCKS; i++)
		memcensus_node_block(i % 2 ? odd : even, cache[i], CACHE_BLOCK);
	pthread_mutex_unlock(&cache_lock);
	memcensus_node_count(even, "images", CACHE_BLOCKS / 2);
	memcensus_node_number(odd, "debt", -5, "bytes");
	memcensus_node_text(even, "policy", "!100% least recently\nused");
	memcensus_node_count(even, "detail", memcensus_report_detail(report));
	memcensus_node_count(even, "anonymize", memcensus_report_anonymize(report));
}

static void empty_cache(void *context)
{
	void **blocks = (void **)context;
	pthread_mutex_lock(&cache_lock);
	for (int i = 0; i < CACHE_BLOCKS; i++) {
		free(blocks[i]);
		blocks[i] = NULL;
	}
	pthread_mutex_unlock(&cache_lock);
}

static void report_graph(memcensus_report *report, void *context)
{
	char secret[64], path[128];
	(void)context;
	memcensus_node_at(memcensus_report_node(report, "arena", 8 * MIB), arena, 8 * MIB);
	memcensus_node_from(memcensus_report_node(report, "parser/tokens", MIB), "arena");

	memcensus_report_node(report, "texture", 4096);
	memcensus_node_owns(memcensus_report_node(report, "scene", 4096), "texture", 2);
	memcensus_node_owns(memcensus_report_node(report, "preview", 4096), "texture", 1);
	memcensus_node sprite = memcensus_report_node(report, "sprite", 512);
	memcensus_node_owns_by_default(sprite, "texture", 9);
	memcensus_node_from(sprite, "arena");
	memcensus_node_weak(memcensus_report_node(report, "global/gone", 100));

	memcensus_node_in(memcensus_report_group(report, "catalog"), catalog, 0);
	memcensus_report_node(report, "catalog/photos", 2 * MIB);

	snprintf(path, sizeof path, "pages/%s", memcensus_private(secret, sizeof secret, "wiki/Zanzibar"));
	memcensus_node_text(memcensus_report_heap(report, path, 10), "user", memcensus_private(secret, sizeof secret, "Quentin"));
}

static void report_failure(memcensus_report *report, void *context)
{
	memcensus_node half = memcensus_report_node(report, "half", 1);
	memcensus_report_fail(report, (const char *)context);
	memcensus_node_block(half, report, 1);
}

static void report_long_path(memcensus_report *report, void *context)
{
	static char path[5000];
	(void)context;
	memset(path, 'x', sizeof path - 1);
	memcensus_node_weak(memcensus_report_node(report, path, 1));
}

static void report_many(memcensus_report *report, void *context)
{
	char path[64];
	(void)context;
	for (int i = 0; i < 15000; i++) {
		snprintf(path, sizeof path, "many/%d", i);
		memcensus_report_heap(report, path, 2);
	}
}

static memcensus_registration *once;

static void report_once(memcensus_report *report, void *context)
{
	(void)context;
	pthread_mutex_lock(&cache_lock);
	memcensus_unregister(once);
	pthread_mutex_unlock(&cache_lock);
	memcensus_report_node(report, "once", 1);
}

static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;

static void report_through_gate(memcensus_report *report, void *context)
{
	pthread_mutex_lock(&gate);
	memcensus_report_node(report, (const char *)context, 1);
	pthread_mutex_unlock(&gate);
}

static void report_next(memcensus_report *report, void *context)
{
	(void)context;
	memcensus_report_node(report, "next", 1);
}

/* Holds a lock for most of its time, as a provider that a fork interrupts would. */
static void report_slowly(memcensus_report *report, void *context)
{
	pthread_mutex_lock(&cache_lock);
	usleep(3000);
	__atomic_add_fetch((int *)context, 1, __ATOMIC_RELAXED);
	memcensus_report_node(report, "slow", 1);
	pthread_mutex_unlock(&cache_lock);
}

#ifdef __cplusplus
static void report_exception(memcensus_report *, void *) { throw 1; }
#endif

static void map_memory(void)
{
	for (int i = 0; i < CACHE_BLOCKS; i++)
		cache[i] = memset(malloc(CACHE_BLOCK), 1, CACHE_BLOCK);
	arena = (char *)mmap(NULL, 8 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	madvise(arena, 8 * MIB, MADV_NOHUGEPAGE);
	memset(arena, 1, 4 * MIB);
	void *shared = mmap(NULL, 2 * MIB, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	CHECK(memcensus_segment_of(arena, 8 * MIB, &catalog) == EINVAL);
	CHECK(memcensus_segment_of(memset(shared, 1, 2 * MIB), 2 * MIB, &catalog) == 0);
}

/* The child prints its pid, and lives until the parent ends. */
static void fork_child(bool as_client)
{
	int lifeline[2];
	char byte;
	CHECK(pipe(lifeline) == 0);
	if (fork() != 0)
		return;
	close(lifeline[1]);
	memcensus_mark("unheard");
	CHECK(!as_client || memcensus_start("child") == 0);
	printf("%ld\n", (long)getpid());
	fflush(stdout);
	_exit(read(lifeline[0], &byte, 1) != 0);
}

static bool storm_is_over;

static void *use_the_client(void *context)
{
	while (!__atomic_load_n(&storm_is_over, __ATOMIC_RELAXED)) {
		memcensus_registration *passing = memcensus_register("passing", report_through_gate, context);
		memcensus_end(memcensus_begin("busy"));
		usleep(500);
		memcensus_unregister(passing);
	}
	return NULL;
}

/* Forks while other threads use the client, until a recorder has asked often enough. */
static void fork_in_a_storm(void)
{
	static char path[] = "passing";
	int calls = 0, status;
	pthread_t threads[2];
	memcensus_registration *slow = memcensus_register("slow", report_slowly, &calls);
	for (int i = 0; i < 2; i++)
		CHECK(pthread_create(&threads[i], NULL, use_the_client, path) == 0);
	for (int forks = 0; forks < 200 || __atomic_load_n(&calls, __ATOMIC_RELAXED) < 20; forks++) {
		pid_t child = fork();
		if (child == 0) {
			CHECK(pthread_mutex_trylock(&cache_lock) == 0 && pthread_mutex_unlock(&cache_lock) == 0);
			CHECK(memcensus_start("child") == 0);
			memcensus_mark("born");
			memcensus_stop();
			_exit(0);
		}
		CHECK(waitpid(child, &status, 0) == child && status == 0);
	}
	__atomic_store_n(&storm_is_over, true, __ATOMIC_RELAXED);
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
	memcensus_unregister(slow);
}

/* As a careless daemon does. The files that take the client's numbers must be left alone. */
static void reuse_descriptors(void)
{
	FILE *files[64];
	for (int descriptor = 3; descriptor < 64; descriptor++)
		close(descriptor);
	for (int i = 3; i < 64; i++)
		CHECK((files[i] = tmpfile()) != NULL);
	memcensus_mark("astray");
	memcensus_stop();
	for (int i = 3; i < 64; i++)
		CHECK(lseek(fileno(files[i]), 0, SEEK_END) == 0 && fclose(files[i]) == 0);
}

static void register_faulty(void)
{
	static char reason[] = "the index is locked";
	memcensus_register("cache", report_failure, reason);
	memcensus_register("verbose", report_long_path, NULL);
#ifdef __cplusplus
	memcensus_register("throwing", report_exception, NULL);
#endif
}

static void obey(const char *command)
{
	static char late[] = "late";
	char secret[32];
	if (strcmp(command, "faulty") == 0) {
		register_faulty();
	} else if (strcmp(command, "many") == 0) {
		memcensus_register("many", report_many, NULL);
	} else if (strcmp(command, "once") == 0) {
		pthread_mutex_lock(&cache_lock);
		once = memcensus_register("once", report_once, NULL);
		pthread_mutex_unlock(&cache_lock);
	} else if (strcmp(command, "stick") == 0) {
		pthread_mutex_lock(&gate);
		memcensus_register("stuck", report_through_gate, late);
		memcensus_register("next", report_next, NULL);
	} else if (strcmp(command, "unstick") == 0) {
		pthread_mutex_unlock(&gate);
	} else if (strcmp(command, "events") == 0) {
		memcensus_span load = memcensus_begin("load");
		for (int i = 0; i < 3000; i++)
			memcensus_mark("tick");
		memcensus_mark(memcensus_private(secret, sizeof secret, "a/b"));
		memcensus_end(load);
	} else if (strcmp(command, "die") == 0) {
		memcensus_begin("last words");
		raise(SIGKILL);
	} else if (strcmp(command, "flood") == 0) {
		for (int i = 0; i < 200000; i++)
			memcensus_mark("flood");
	} else if (strcmp(command, "storm") == 0) {
		fork_in_a_storm();
	} else if (strcmp(command, "reuse") == 0) {
		reuse_descriptors();
	} else if (strcmp(command, "stop") == 0) {
		memcensus_stop();
	} else {
		CHECK(strcmp(command, "start") == 0 && memcensus_start("again") == 0);
	}
}

int main(void)
{
	char command[32];
	map_memory();
	memcensus_register("cache", report_cache, cache);
	CHECK(memcensus_start("subject") == 0);
	CHECK(memcensus_start("subject") == EALREADY);
	memcensus_register("graph", report_graph, NULL);
	memcensus_on_minimize("cache", empty_cache, cache);

	setvbuf(stdout, NULL, _IOLBF, 0);
	printf("%ld\n", (long)getpid());
	while (scanf("%31s", command) == 1) {
		if (strncmp(command, "fork", 4) == 0) {
			fork_child(strcmp(command, "fork-client") == 0);
		} else {
			obey(command);
			puts("done");
		}
	}
	return 0;
}
