/* Allocates where unwinding cannot go all the way, or could run off the stack. */
#include "common.h"

#include <ucontext.h>

LEAK(on_fiber, 100, 1000)
LEAK(from_generated_code, 100, 1000)
LEAK(below_wild_frame_pointer, 1, 1000)
LEAK(below_wrong_unwind_table, 100, 1000)
LEAK(far_down, 100, 1000)

/* Calls function from a frame that its unwind table claims to be 64 KiB. */
void misdescribed(void (*function)(void));

#ifdef __aarch64__
__asm__(".text\n.type misdescribed, %function\nmisdescribed:\n.cfi_startproc\n"
	"str x30, [sp, -16]!\n.cfi_def_cfa_offset 65536\n.cfi_offset 30, -8\nblr x0\nldr x30, [sp], 16\nret\n"
	".cfi_endproc\n.size misdescribed, . - misdescribed");
/* stp x29, x30, [sp, -48]!; mov x29, sp or x1; blr x0; ldp x29, x30, [sp], 48; ret */
static const uint32_t call_with_frame[] = { 0xa9bd7bfd, 0x910003fd, 0xd63f0000, 0xa8c37bfd, 0xd65f03c0 };
static const uint32_t call_with_any_fp[] = { 0xa9bd7bfd, 0xaa0103fd, 0xd63f0000, 0xa8c37bfd, 0xd65f03c0 };
#else
__asm__(".text\n.type misdescribed, @function\nmisdescribed:\n.cfi_startproc\n"
	"sub $8, %rsp\n.cfi_def_cfa_offset 65536\ncall *%rdi\nadd $8, %rsp\nret\n"
	".cfi_endproc\n.size misdescribed, . - misdescribed");
/* push %rbp; mov %rsp or %rsi,%rbp; call *%rdi; pop %rbp; ret */
static const char call_with_frame[] = "\x55\x48\x89\xe5\xff\xd7\x5d\xc3";
static const char call_with_any_fp[] = "\x55\x48\x89\xf5\xff\xd7\x5d\xc3";
#endif

static void *executable_copy(const void *code, size_t size)
{
	void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(page, code, size);
	__builtin___clear_cache(page, (char *)page + size);
	CHECK(mprotect(page, 4096, PROT_READ | PROT_EXEC) == 0);
	return page;
}

static FRAME void call_generated_code(void)
{
	void (*with_frame)(void (*)(void)) = executable_copy(call_with_frame, sizeof(call_with_frame));

	with_frame(from_generated_code);
	keep(NULL);
}

static void fiber_main(void)
{
	void (*with_any_fp)(void (*)(void), char *) = executable_copy(call_with_any_fp, sizeof(call_with_any_fp));
	_Alignas(8) char here[8];

	on_fiber();
	misdescribed(below_wrong_unwind_table);
	for (int i = 0; i < 1000; i++)
		with_any_fp(below_wild_frame_pointer, here + i * 68);
}

/* The fiber has 16 KiB between closed pages. */
static void *run_fiber(void *unused)
{
	char *area = mmap(NULL, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	ucontext_t caller, fiber;

	CHECK(mprotect(area + getpagesize(), 16384, PROT_READ | PROT_WRITE) == 0);
	getcontext(&fiber);
	fiber.uc_stack = (stack_t){ .ss_sp = area + getpagesize(), .ss_size = 16384 };
	fiber.uc_link = &caller;
	makecontext(&fiber, fiber_main, 0);
	swapcontext(&caller, &fiber);
	return unused;
}

static FRAME void recurse(int depth)
{
	depth ? recurse(depth - 1) : far_down();
	keep(NULL);
}

int main(void)
{
	pthread_t thread;

	run_fiber(NULL);
	CHECK(!pthread_create(&thread, NULL, run_fiber, NULL) && !pthread_join(thread, NULL));
	call_generated_code();
	recurse(5000);
	return 0;
}
