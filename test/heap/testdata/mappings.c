/* Maps memory in every way that Linux has, and touches a known amount from each function. */
#include "common.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>

#ifndef MREMAP_DONTUNMAP
#define MREMAP_DONTUNMAP 4
#endif

#define MIB ((size_t)1 << 20)
#define INLINED static inline __attribute__((always_inline))

#ifndef __GLIBC__
#define pkey_mprotect(start, size, protection, key) syscall(SYS_pkey_mprotect, start, size, (long)(protection), (long)(key))
#endif

enum { RW = PROT_READ | PROT_WRITE, PLAIN = MAP_PRIVATE | MAP_ANONYMOUS, PAGE = 4096 };

static char table[8 * MIB];

/* A mere wrapper, which must name no row. */
static FRAME char *checked_mmap(void *at, size_t size, int protection, int flags, int file)
{
	char *start = mmap(at, size, protection, flags, file, 0);

	CHECK(start != MAP_FAILED);
	return start;
}

#define MAP(at, size, protection, flags) ((char *)keep(checked_mmap(at, size, protection, flags, -1)))

INLINED char *touch(void *start, size_t size)
{
	CHECK(start != MAP_FAILED);
	return keep(memset(start, 1, size));
}

/* Addresses that are free, for mappings that are to be neighbours. */
INLINED char *room(size_t size)
{
	char *start = MAP(NULL, size + 2 * MIB, PROT_NONE, PLAIN | MAP_NORESERVE);

	CHECK(munmap(start + MIB, size) == 0);
	return start + MIB;
}

static FRAME void left_neighbour(char *at) { touch(MAP(at, 8 * MIB, RW, PLAIN | MAP_FIXED_NOREPLACE), 2 * MIB); }
static FRAME void right_neighbour(char *at) { touch(MAP(at, 8 * MIB, RW, PLAIN | MAP_FIXED), 7 * MIB); }

/* Reading maps the kernel's page of zeros, which is no memory. */
static FRAME void only_read(char *at)
{
	volatile char *start = MAP(at, 8 * MIB, RW, PLAIN | MAP_FIXED);

	for (size_t i = 0; i < 8 * MIB; i += PAGE)
		(void)start[i];
}

static FRAME void lazily_freed(char *at)
{
	CHECK(madvise(touch(MAP(at, 8 * MIB, RW, PLAIN | MAP_FIXED), 8 * MIB), 4 * MIB, MADV_FREE) == 0);
}

static FRAME char *reserved(void) { return MAP(NULL, 1024 * MIB, PROT_NONE, PLAIN); }
static FRAME void opened(char *at) { CHECK(mprotect(at, 6 * MIB, RW) == 0); touch(at, 3 * MIB); }
static FRAME void opened_by_key(char *at) { CHECK(pkey_mprotect(at, 2 * MIB, RW, -1) == 0); touch(at, 2 * MIB); }
static FRAME void laid_over(char *at) { touch(MAP(at, 4 * MIB, RW, PLAIN | MAP_FIXED), MIB); }
static FRAME void flips_rights(char *at)
{
	for (int i = 0; i < 100; i++)
		CHECK(mprotect(at, 6 * MIB, i % 2 ? RW : PROT_READ) == 0);
}

static FRAME void closed(void) { CHECK(mprotect(touch(MAP(NULL, 4 * MIB, RW, PLAIN), 4 * MIB), MIB, PROT_NONE) == 0); }
static FRAME void populated(void) { MAP(NULL, 3 * MIB - 100, RW, PLAIN | MAP_POPULATE); }
static FRAME void for_a_fiber(void) { touch(MAP(NULL, 2 * MIB, RW, PLAIN | MAP_STACK), MIB); }
static FRAME void shared(void) { touch(MAP(NULL, 8 * MIB, RW, MAP_SHARED | MAP_ANONYMOUS), 5 * MIB); }
static FRAME void advised_away(void) { CHECK(madvise(touch(MAP(NULL, 5 * MIB, RW, PLAIN), 5 * MIB), 3 * MIB, MADV_DONTNEED) == 0); }

static FRAME void hole_punched(void)
{
	char *start = touch(MAP(NULL, 4 * MIB, RW, MAP_SHARED | MAP_ANONYMOUS), 4 * MIB);

	CHECK(madvise(start, 3 * MIB, MADV_REMOVE) == 0);
}

static FRAME void partly_unmapped(void)
{
	char *start = touch(MAP(NULL, 6 * MIB, RW, PLAIN), 6 * MIB);

	CHECK(munmap(start + MIB, 2 * MIB - 100) == 0);
	CHECK(munmap(start + 1, MIB) == -1 && errno == EINVAL);
	CHECK(munmap(start, (size_t)1 << 60) == -1 && errno == EINVAL);
}

static FRAME void grown_down(void)
{
	char *end = room(16 * MIB) + 16 * MIB;

	MAP(end - MIB, MIB, RW, PLAIN | MAP_FIXED | MAP_GROWSDOWN);
	for (size_t depth = PAGE; depth <= 3 * MIB; depth += PAGE)
		*(volatile char *)(end - depth) = 1;
}

static int file_of(size_t size)
{
	int file = open("/var/tmp", O_TMPFILE | O_RDWR, 0600);

	CHECK(file >= 0 && ftruncate(file, size) == 0);
	return file;
}

static FRAME void file_written(void) { touch(checked_mmap(NULL, 4 * MIB, RW, MAP_PRIVATE, file_of(4 * MIB)), 2 * MIB); }
static FRAME void zeros_written(void) { touch(checked_mmap(NULL, 4 * MIB, RW, MAP_PRIVATE, open("/dev/zero", O_RDWR)), 3 * MIB); }
static FRAME void file_opened(char *at) { CHECK(mprotect(at, 2 * MIB, RW) == 0); touch(at, MIB); }

static FRAME char *before_move(size_t size) { return touch(MAP(NULL, size, RW, PLAIN), size); }
static FRAME void grown(void) { touch(mremap(before_move(MIB), MIB, 8 * MIB, MREMAP_MAYMOVE), 6 * MIB); }
static FRAME void shrunk(void) { touch(mremap(before_move(4 * MIB), 4 * MIB, MIB, 0), 0); }
static FRAME char *replaced(void) { return touch(MAP(NULL, 3 * MIB, RW, PLAIN), 3 * MIB); }

static FRAME void moved_over(void)
{
	touch(mremap(before_move(2 * MIB), 2 * MIB, 2 * MIB, MREMAP_MAYMOVE | MREMAP_FIXED, replaced()), 0);
}

static FRAME char *left_behind(void) { return touch(MAP(NULL, 2 * MIB, RW, PLAIN), 2 * MIB); }

static FRAME void copied_out(void)
{
	char *old = left_behind();

	touch(mremap(old, 2 * MIB, 2 * MIB, MREMAP_MAYMOVE | MREMAP_DONTUNMAP, NULL), 0);
	touch(old, MIB);
}

static FRAME void mirror(void)
{
	touch(mremap(MAP(NULL, 2 * MIB, RW, MAP_SHARED | MAP_ANONYMOUS), 0, 2 * MIB, MREMAP_MAYMOVE), 2 * MIB);
}

static FRAME void by_number(void)
{
	char *start = (char *)syscall(SYS_mmap, 0L, 8 * MIB, (long)PROT_NONE, (long)PLAIN, -1L, 0L);

	CHECK(syscall(SYS_mprotect, start, 8 * MIB, (long)RW) == 0);
	start = touch((char *)syscall(SYS_mremap, start, 8 * MIB, 9 * MIB, (long)MREMAP_MAYMOVE), 9 * MIB);
	CHECK(syscall(SYS_munmap, start, 4 * MIB) == 0);
}

static FRAME void break_moved(void)
{
	sbrk(-(uintptr_t)sbrk(0) % PAGE);
	for (int i = 0; i < 4096; i++)
		touch(sbrk(1024), 1024);
	sbrk(-MIB);
}

static FRAME void break_set(void)
{
	char *start = sbrk(0);

	CHECK(brk(start + 2 * MIB) == 0);
	touch(start, 2 * MIB);
}

/* Two terabytes in one mapping of the kernel's, with a page in each 4 GiB of one, and in each 2 GiB of the other. */
INLINED void scatter(char *at, size_t step)
{
	for (size_t i = 0; i < MIB * MIB; i += step)
		touch(at + i, 1);
}

static FRAME void vast(char *at) { scatter(MAP(at, MIB * MIB, RW, PLAIN | MAP_FIXED | MAP_NORESERVE), 4096 * MIB); }
static FRAME void vaster(char *at) { scatter(MAP(at, MIB * MIB, RW, PLAIN | MAP_FIXED | MAP_NORESERVE), 2048 * MIB); }

static void in_every_way(void)
{
	char *at = room(32 * MIB);

	left_neighbour(at), right_neighbour(at + 8 * MIB), only_read(at + 16 * MIB), lazily_freed(at + 24 * MIB);
	at = reserved();
	opened(at), opened_by_key(at + 6 * MIB), laid_over(at + 8 * MIB), flips_rights(at);
	closed(), populated(), for_a_fiber(), shared(), advised_away(), hole_punched(), partly_unmapped(), grown_down();
	file_written(), zeros_written(), file_opened(checked_mmap(NULL, 2 * MIB, PROT_READ, MAP_PRIVATE, file_of(2 * MIB)));
	grown(), shrunk(), moved_over(), copied_out(), mirror(), by_number();
	/* A block that is never touched must cost no owner its bytes. */
	keep(calloc(256, MIB));
	touch(malloc(10 * MIB), 10 * MIB);
	touch(malloc(1000), 1000);
	break_moved(), break_set();
	touch(table, 4 * MIB);
}

static FRAME char *inherited(char *at) { return touch(MAP(at, 8 * MIB, RW, PLAIN | MAP_FIXED), 8 * MIB); }
static FRAME char *rewritten(char *at) { return touch(MAP(at, 4 * MIB, RW, PLAIN | MAP_FIXED), 4 * MIB); }
static FRAME void not_forked(void) { CHECK(madvise(touch(MAP(NULL, 16 * MIB, RW, PLAIN), 16 * MIB), 16 * MIB, MADV_DONTFORK) == 0); }
static FRAME void wiped(void) { CHECK(madvise(touch(MAP(NULL, 2 * MIB, RW, PLAIN), 2 * MIB), 2 * MIB, MADV_WIPEONFORK) == 0); }
static FRAME void in_child(void) { touch(MAP(NULL, 3 * MIB, RW, PLAIN), 3 * MIB); }

static void with_a_child(void)
{
	char *at = room(12 * MIB);

	inherited(at), rewritten(at + 8 * MIB), not_forked(), wiped();
	pid_t child = fork();
	if (child) {
		await_success(child);
		exit(0);
	}
	/* This block takes the addresses that the fork has left out. */
	touch(malloc(15 * MIB), 15 * MIB);
	touch(at + 8 * MIB, 4 * MIB);
	in_child();
}

static FRAME void fills_cache(void) { touch(MAP(NULL, MIB, RW, PLAIN), MIB / 4); }

/* Every other block is freed, so that the allocator can return no page. */
static void with_half_freed(void)
{
	static char *blocks[32 * 1024];

	left_neighbour(room(8 * MIB));
	for (size_t i = 0; i < sizeof(blocks) / sizeof(*blocks); i++)
		blocks[i] = touch(malloc(1000), 1000);
	for (size_t i = 0; i < sizeof(blocks) / sizeof(*blocks); i += 2)
		free(blocks[i]);
}

int main(int argc, char **argv)
{
	if (MODE("every")) {
		in_every_way();
	} else if (MODE("fork")) {
		with_a_child();
	} else if (MODE("free")) {
		with_half_freed();
	} else if (MODE("sparse")) {
		char *at = room(2 * MIB * MIB);
		vast(at), vaster(at + MIB * MIB);
	} else if (MODE("steps")) {
		char *at = reserved(), *first = replaced();
		checkpoint();
		opened(at);
		checkpoint();
		CHECK(munmap(first, 2 * MIB) == 0);
	} else if (MODE("leak")) {
		for (int i = 0; i < 300; i++)
			fills_cache(), usleep(10000);
		return 0;
	}
	checkpoint();
}
