/*
 * A program whose providers miss one allocation site and count another twice. The
 * arguments choose how it behaves. It prints its pid, and ends with its input.
 */
#define MEMCENSUS_IMPLEMENTATION
#include "memcensus.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SITE __attribute__((noinline, noclone))

enum {
	IMAGES = 20000, IMAGE_BYTES = 1000,
	SESSIONS = 3000, SESSION_BYTES = 4001,
	FONTS = 50, FONT_BYTES = 100000,
	ROWS = 1000, ROW_BYTES = 200,
	CARTS = 64, CART_BYTES = 300
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char *images[IMAGES], *fonts[FONTS], *rows[ROWS], *carts[CARTS];
char *sessions[SESSIONS], *receipts[CARTS]; /* not static, or nothing would keep them */
static char **arguments;

static bool chosen(const char *fault)
{
	for (char **argument = arguments; *argument; argument++)
		if (strcmp(*argument, fault) == 0)
			return true;
	return false;
}

static inline __attribute__((always_inline)) void fill(char **blocks, int count, size_t size)
{
	for (int i = 0; i < count; i++)
		if (!(blocks[i] = malloc(size)))
			abort();
	for (int i = 0; i < count; i++)
		memset(blocks[i], 1, size);
}

static SITE void load_images(void) { fill(images, IMAGES, IMAGE_BYTES); }
static SITE void open_sessions(void) { fill(sessions, SESSIONS, SESSION_BYTES); }
static SITE void load_fonts(void) { fill(fonts, FONTS, FONT_BYTES); }
static SITE void read_rows(void) { fill(rows, ROWS, ROW_BYTES); }
static SITE void open_carts(void) { fill(carts, CARTS, CART_BYTES); }
static SITE void print_receipts(void) { fill(receipts, CARTS, CART_BYTES); }

static void release(char **blocks, int count)
{
	for (int i = 0; i < count; i++) {
		free(blocks[i]);
		blocks[i] = NULL;
	}
}

static void report_blocks(memcensus_report *report, const char *path, char **blocks, int count, size_t size)
{
	memcensus_node node = memcensus_report_heap(report, path, 0);
	pthread_mutex_lock(&lock);
	for (int i = 0; i < count; i++)
		memcensus_node_block(node, blocks[i], size);
	pthread_mutex_unlock(&lock);
}

static void report_cache(memcensus_report *report, void *context)
{
	(void)context;
	report_blocks(report, "cache/images", images, IMAGES, IMAGE_BYTES);
	report_blocks(report, "cache/fonts", fonts, FONTS, FONT_BYTES);
	report_blocks(report, "cache/rows", rows, ROWS / 4, ROW_BYTES);
	if (chosen("stray"))
		memcensus_node_block(memcensus_report_heap(report, "cache/inside", 0), images[0] + 8, 0);
	if (chosen("unnamed"))
		memcensus_report_heap(report, "cache/sessions", SESSIONS * SESSION_BYTES);
}

/* More nodes than the client has batches, filled in turn. */
static void report_sessions(memcensus_report *report, void *context)
{
	static memcensus_node classes[SESSIONS / 4];
	char path[32];
	(void)context;
	for (int i = 0; i < SESSIONS / 4; i++) {
		snprintf(path, sizeof path, "sessions/%d", i);
		classes[i] = memcensus_report_heap(report, path, 0);
	}
	for (int i = 0; i < SESSIONS; i++)
		memcensus_node_block(classes[i % (SESSIONS / 4)], sessions[i], SESSION_BYTES);
}

static void report_layout(memcensus_report *report, void *context)
{
	(void)context;
	report_blocks(report, "layout/glyphs", fonts, FONTS, FONT_BYTES);
}

/* The carts are named, and then freed; the receipts take their addresses before the answer ends. */
static void report_too_early(memcensus_report *report, void *context)
{
	(void)context;
	release(receipts, CARTS);
	open_carts();
	report_blocks(report, "carts", carts, CARTS, CART_BYTES);
	release(carts, CARTS);
	print_receipts();
}

/* Leaves the heap's peak far above anything that a provider sees. */
static SITE void spike(void)
{
	static void *volatile block;
	block = malloc(200 << 20);
	free(block);
}

int main(int count, char **values)
{
	(void)count;
	arguments = values;
	if (chosen("spike"))
		spike();
	read_rows();
	release(rows + ROWS / 2, ROWS / 2);
	load_images();
	load_fonts();
	if (chosen("fork") && fork() > 0)
		return wait(NULL) < 0;
	open_sessions();

	if (!chosen("silent"))
		memcensus_register("cache", report_cache, NULL);
	if (chosen("twice"))
		memcensus_register("layout", report_layout, NULL);
	if (chosen("sessions"))
		memcensus_register("sessions", report_sessions, NULL);
	if (chosen("race"))
		memcensus_register("carts", report_too_early, NULL);
	memcensus_start("shop");
	printf("%ld\n", (long)getpid());
	fflush(stdout);

	char byte;
	return read(STDIN_FILENO, &byte, 1) != 0;
}
