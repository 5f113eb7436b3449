/* Prints its registers, its modules and libgcc's backtrace from deep in a stack, and then a copy of its memory. */
#define _GNU_SOURCE
#include <alloca.h>
#include <execinfo.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>

static FILE *copy;

static void dump(size_t start, size_t size)
{
	printf("memory %zu %zu\n", start, size);
	fwrite((void *)start, 1, size, copy);
}

static int list(struct dl_phdr_info *module, size_t size, void *unused)
{
	size_t index = 0;

	for (const ElfW(Phdr) *s = module->dlpi_phdr; s < module->dlpi_phdr + module->dlpi_phnum; s++)
		if (s->p_type == PT_GNU_EH_FRAME)
			index = module->dlpi_addr + s->p_vaddr;
	for (const ElfW(Phdr) *s = module->dlpi_phdr; s < module->dlpi_phdr + module->dlpi_phnum; s++)
		if (s->p_type == PT_LOAD && !(s->p_flags & PF_W)) {
			printf("code %zu %zu %zu\n", module->dlpi_addr + s->p_vaddr, s->p_memsz, index);
			dump(module->dlpi_addr + s->p_vaddr, s->p_memsz);
		}
	return 0;
}

static char **stack_top;

__attribute__((noinline)) static int innermost(const void *a, const void *b)
{
	ucontext_t here;
	void *callers[64];

	getcontext(&here);
#ifdef __x86_64__
	size_t pc = here.uc_mcontext.gregs[REG_RIP], sp = here.uc_mcontext.gregs[REG_RSP], fp = here.uc_mcontext.gregs[REG_RBP];
#else
	size_t pc = here.uc_mcontext.pc, sp = here.uc_mcontext.sp, fp = here.uc_mcontext.regs[29];
#endif
	printf("frame %zu %zu %zu\n", pc, sp, fp);
	for (int i = 1, depth = backtrace(callers, 64); i < depth; i++)
		printf("caller %zu\n", (size_t)callers[i]);
	dump(sp, (size_t)stack_top - sp);
	dl_iterate_phdr(list, NULL);
	exit(0);
}

__attribute__((noinline)) static int descend(int depth)
{
	volatile char *varying = alloca(100 * depth + 1), large[70000];
	int pair[2] = { 2, 1 };

	large[depth] = *varying = 1;
	if (depth > 0)
		return descend(depth - 1) + *varying + large[depth];
	qsort(pair, 2, sizeof(int), innermost);
	return pair[0];
}

int main(int argc, char **argv)
{
	stack_top = argv;
	copy = fopen(argv[1], "w");
	return descend(argc + 1) + 1;
}
