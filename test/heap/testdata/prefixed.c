/*
 * A small allocator under mimalloc's names, beside libc's. Its entry points start with the kinds of
 * instruction that are hard to move. Each via_ function makes 1,000 blocks of 4,096 bytes, and frees 400.
 */
#include "common.h"

enum { SIZE = 4096, POOL_BYTES = 64 << 20 };

static char *pool;
static size_t used;
static void *spare;
size_t no_size;

FRAME void *_mi_malloc_generic(size_t size)
{
	if (!pool) {
		pool = mmap(NULL, POOL_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		madvise(pool, POOL_BYTES, MADV_NOHUGEPAGE);
	}
	void *block = spare ? spare : pool + (used += size > SIZE ? size : SIZE);
	spare = NULL;
	return block;
}

FRAME void _mi_free_generic(void *block)
{
	spare = block;
}

FRAME void *mi_malloc(size_t size)
{
	return _mi_malloc_generic(size);
}

FRAME void mi_free(void *block)
{
	_mi_free_generic(block);
}

FRAME void *mi_realloc(void *old, size_t size)
{
	void *block = mi_malloc(size);

	if (old)
		mi_free(old);
	return block;
}

FRAME char *mi_strdup(const char *text)
{
	return strcpy(mi_malloc(strlen(text) + 1), text);
}

void mi_free_size(void *block) __attribute__((alias("mi_free")));
void *mi_zalloc(size_t), *mi_zalloc_small(size_t), *mi_new(size_t), *mi_new_nothrow(size_t), *mi_malloc_aligned(size_t);

#define FUNCTION(name, code) \
	__asm__(".text; .balign 16; .type " #name ", %function; " #name ": .cfi_startproc;" code "; .cfi_endproc; .size " #name ", . - " #name "; .balign 16")

#ifdef __x86_64__
FUNCTION(mi_zalloc, "endbr64; add no_size(%rip), %rdi; jmp _mi_malloc_generic");
FUNCTION(mi_zalloc_small, "xor %esi, %esi; jmp mi_zalloc");
FUNCTION(mi_new, "push %rax; .cfi_adjust_cfa_offset 8; call mi_malloc; pop %rcx; .cfi_adjust_cfa_offset -8; ret");
FUNCTION(mi_new_nothrow, "test %rdi, %rdi; jnz 1f; ud2; 1: jmp mi_new");
#ifdef LOOPS
FUNCTION(mi_malloc_aligned, "xor %eax, %eax; 1: inc %eax; cmp $3, %eax; jne 1b; jmp _mi_malloc_generic");
#else
FUNCTION(mi_malloc_aligned, "jmp mi_malloc");
#endif
#else
FUNCTION(mi_zalloc, "adrp x1, no_size; ldr x1, [x1, :lo12:no_size]; add x0, x0, x1; b _mi_malloc_generic");
FUNCTION(mi_zalloc_small, "tbnz x0, 12, 1f; brk 0; 1: b mi_zalloc");
FUNCTION(mi_new, "hint 25; stp x29, x30, [sp, -16]!; bl mi_malloc; ldp x29, x30, [sp], 16; hint 29; ret");
FUNCTION(mi_new_nothrow, "cbz x0, 1f; b mi_new; 1: brk 0");
#ifdef LOOPS
FUNCTION(mi_malloc_aligned, "1: cbz x0, 1b; b _mi_malloc_generic");
#else
FUNCTION(mi_malloc_aligned, "b mi_malloc");
#endif
#endif

#define VIA(name, allocation, release)                  \
	static FRAME void via_##name(void)              \
	{                                               \
		for (int i = 0; i < 1000; i++) {        \
			void *block = keep(allocation); \
			if (i % 5 < 2)                  \
				release(block);         \
		}                                       \
	}

static char text[SIZE];

VIA(libc, malloc(SIZE), free)
#ifdef INLINED
VIA(malloc, mi_malloc(SIZE), _mi_free_generic)
#else
VIA(malloc, mi_malloc(SIZE), mi_free)
#endif
VIA(zalloc, mi_zalloc(SIZE), mi_free_size)
VIA(zalloc_small, mi_zalloc_small(SIZE), mi_free)
VIA(new, mi_new(SIZE), mi_free)
VIA(new_nothrow, mi_new_nothrow(SIZE), mi_free)
VIA(aligned, mi_malloc_aligned(SIZE), mi_free)
VIA(realloc, mi_realloc(NULL, SIZE), mi_free)
VIA(strdup, mi_strdup(text), mi_free)

static FRAME void in_child(void)
{
	for (int i = 0; i < 10; i++)
		keep(mi_malloc(100));
}

static FRAME void map_for_itself(void)
{
	memset(keep(mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)), 1, 1 << 20);
}

int main(int argc, char **argv)
{
	via_libc();
	if (MODE("unused"))
		checkpoint();
	if (MODE("destroy")) {
		spare = mi_malloc(SIZE);
		keep(mi_malloc(SIZE));
	}
	if (argc > 1)
		return 0;

	memset(text, 'x', SIZE - 1);
	via_malloc(), via_zalloc(), via_zalloc_small(), via_new(), via_new_nothrow(), via_aligned(), via_realloc(), via_strdup();
	map_for_itself();
	pid_t child = fork();
	if (!child) {
		in_child();
		_exit(0);
	}
	await_success(child);
	return 0;
}
