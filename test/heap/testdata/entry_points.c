/* Each via_ function makes 1,000 blocks of 4,096 bytes through one entry point, and frees 400. */
#include "common.h"

#include <errno.h>
#include <malloc.h>

enum { SIZE = 4096 };

#define VIA(name, allocation, release)                    \
	static FRAME void via_##name(void)                \
	{                                                 \
		for (int i = 0; i < 1000; i++) {          \
			void *block = keep(allocation);   \
			CHECK(block);                     \
			if (i % 5 < 2)                    \
				release;                  \
		}                                         \
	}                                                 \
	__attribute__((constructor)) static void run_##name(void) { via_##name(); }

static void *aligned_by_posix(void)
{
	void *block;

	return posix_memalign(&block, 64, SIZE) ? NULL : block;
}

/* A failed realloc must leave the block live. */
static void *surviving_realloc(void)
{
	void *block = malloc(SIZE);

	CHECK(!realloc(keep(block), (size_t)keep((void *)(SIZE_MAX / 2))));
	return block;
}

static void *keeping_errno(void)
{
	errno = EDOM;
	void *block = keep(malloc(SIZE));
#ifdef __GLIBC__
	CHECK(errno == EDOM || getenv("OTHER_ALLOCATOR"));
#endif
	return block;
}

VIA(malloc, keeping_errno(), free(block))
VIA(calloc, calloc(4, SIZE / 4), free(block))
VIA(realloc, realloc(keep(NULL), SIZE), free(block))
VIA(reallocarray, reallocarray(keep(NULL), 4, SIZE / 4), free(block))
VIA(memalign, memalign(64, SIZE), free(block))
VIA(aligned_alloc, aligned_alloc(64, SIZE), free(block))
VIA(posix_memalign, aligned_by_posix(), free(block))
VIA(valloc, valloc(SIZE), free(block))
VIA(failed_realloc, surviving_realloc(), free(block))

#if defined(JEMALLOC)
void *mallocx(size_t, int), *rallocx(void *, size_t, int), dallocx(void *, int), sdallocx(void *, size_t, int);
VIA(extension, mallocx(SIZE, 0), i % 2 ? dallocx(block, 0) : sdallocx(block, SIZE, 0))
#elif defined(TCMALLOC)
void *tc_malloc(size_t), tc_free(void *);
VIA(extension, tc_malloc(SIZE), tc_free(block))
#elif defined(MIMALLOC)
void *mi_zalloc(size_t), mi_free(void *);
VIA(extension, mi_zalloc(SIZE), mi_free(block))
#else
/* The shim must not make a program believe that it runs on jemalloc. */
__attribute__((weak)) void sdallocx(void *, size_t, int);
VIA(extension, sdallocx ? NULL : malloc(SIZE), free(block))
#endif

int main(void)
{
	return 0;
}
