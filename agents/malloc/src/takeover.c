/*
 * Two things are rewritten. The imports that are already bound get the hooks. So do
 * the symbols that libc and the allocator export, which makes the loader itself bind
 * the rest: lazy imports, libraries that come later, and dlsym. Wrapping dlopen
 * would not do, since it searches the paths of whoever calls it.
 */
#include "takeover.h"

#include "arch.h"
#include "hooks_allocators.h"
#include "real.h"
#include "wire.h"

#include <linux/futex.h>
#include <linux/mman.h>

/* Bounds of the originals. They spare most of a large program's imports the search. */
static void *lowest = (void *)UINTPTR_MAX, *highest;

/* A page that has been made writable. The words to change tend to lie together. */
struct opening {
	uintptr_t page;
	int protection;
};

static void close_page(struct opening *opening)
{
	if (opening->page)
		sys(mprotect, opening->page, PAGE_BYTES, opening->protection);
	opening->page = 0;
}

/*
 * On arm64 musl leaves its own RELRO page writable, and gives the rest of that page to
 * malloc, so it must not be sealed afterwards. Having the kernel add 0 to a word tells.
 */
static bool was_left_writable(uintptr_t *word __attribute__((unused)))
{
#ifdef __aarch64__
	return !sys_failed(sys(futex, word, FUTEX_WAKE_OP_PRIVATE, 0, 0, word, FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0)));
#else
	return false;
#endif
}

static void rewrite(struct opening *opening, const struct library *library, uintptr_t *word, uintptr_t value)
{
	uintptr_t page = page_floor((uintptr_t)word);

	if (page != opening->page) {
		int protection = library_protection(library, (uintptr_t)word);

		close_page(opening);
		if (!(protection & PROT_WRITE) && !was_left_writable(word)) {
			if (!protection || sys(mprotect, page, PAGE_BYTES, protection | PROT_WRITE))
				return;
			*opening = (struct opening){ page, protection };
		}
	}
	store(word, value);
}

/*
 * Only libc and the allocator are sure to stay loaded. The operators of a C++
 * runtime need no hook, since they end in malloc.
 */
static void *plan(const struct library *shim, const char *name, void *hook)
{
	const struct library *owner = loader_first();
	Elf64_Sym *symbol = NULL;

	while (owner != shim && !(symbol = library_symbol(owner, name)))
		owner = owner->next;
	if (!symbol || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || takeover_count == COUNT(takeovers) ||
	    (owner != real_allocator.library && !library_symbol(owner, "__libc_start_main")))
		return NULL;
	void *original = (void *)(owner->bias + symbol->st_value);
	takeovers[takeover_count++] = (struct takeover){ name, hook, original, owner, symbol };
	lowest = original < lowest ? original : lowest;
	highest = original > highest ? original : highest;
	return original;
}

static void plan_all(const struct library *shim)
{
	struct dynamic_tables own = library_tables(shim);
	uint32_t symbol_count = own.sysv_hash[1];

	for (const Elf64_Sym *symbol = own.symbols; symbol < own.symbols + symbol_count; symbol++)
		/* The hook on dlsym serves only a launch. */
		if (symbol->st_shndx != SHN_UNDEF && !text_equal(own.names + symbol->st_name, "dlsym"))
			plan(shim, own.names + symbol->st_name, (void *)(shim->bias + symbol->st_value));
}

/* A word that holds anything but the real function belongs to someone else's arrangement. */
static void rebind(struct opening *opening, const struct library *library)
{
	struct dynamic_tables tables = library_tables(library);

	for (size_t i = 0; i < COUNT(tables.relocations); i++) {
		const Elf64_Rela *relocation = (const Elf64_Rela *)tables.relocations[i].start;

		for (size_t left = tables.relocations[i].size / sizeof(*relocation); left; left--, relocation++) {
			uintptr_t *word = (uintptr_t *)(library->bias + relocation->r_offset);

			if (!arch_stores_address(ELF64_R_TYPE(relocation->r_info)) || (uintptr_t)word % sizeof(*word))
				continue;
			void *bound = (void *)load(word);
			if (bound < lowest || bound > highest)
				continue;
			for (const struct takeover *t = takeovers; t < takeovers + takeover_count; t++)
				if (bound == t->original &&
				    text_equal(tables.names + tables.symbols[ELF64_R_SYM(relocation->r_info)].st_name, t->name))
					rewrite(opening, library, word, (uintptr_t)t->hook);
		}
	}
}

void take_over(const struct library *shim)
{
	struct opening opening = { 0 };

	/* Its own calls cannot be reached, and half of the calls would make frees go missing. */
	if (real_allocator.flags & HELLO_BYPASSED || is_checked())
		return;
	plan_all(shim);
	if (real_allocator.library)
		redirect_allocator_extensions(real_allocator.library);
	/* Symbols come first, so that an import that is bound meanwhile is right either way. */
	for (const struct takeover *t = takeovers; t < takeovers + takeover_count; t++)
		rewrite(&opening, t->owner, &t->symbol->st_value, (uintptr_t)t->hook - t->owner->bias);
	for (const struct library *library = loader_first(); library != shim; library = library->next)
		rebind(&opening, library);
	close_page(&opening);
}
