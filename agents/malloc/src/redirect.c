#include "redirect.h"

#include "arch.h"

#include <linux/mman.h>

static void overwrite(void **slot, void *hook, const struct layout *layout)
{
	uintptr_t page = page_floor((uintptr_t)slot);
	bool sealed = span_holds(layout->sealed, page);

	if (sealed && sys(mprotect, page, PAGE_BYTES, PROT_READ | PROT_WRITE))
		return;
	store(slot, hook);
	if (sealed)
		sys(mprotect, page, PAGE_BYTES, PROT_READ);
}

static void *hook_for(const char *name, const struct redirection *table, size_t count)
{
	for (const struct redirection *entry = table; entry < table + count; entry++)
		if (*entry->original && text_equal(name, entry->name))
			return entry->hook;
	return NULL;
}

void redirect_imports(const struct library *library, const struct redirection *table, size_t count)
{
	struct dynamic_tables tables = library_tables(library);
	struct layout layout;

	if (!library_layout(library, 0, &layout))
		return;
	for (size_t i = 0; i < COUNT(tables.relocations); i++) {
		const Elf64_Rela *relocation = (const Elf64_Rela *)tables.relocations[i].start;

		for (size_t left = tables.relocations[i].size / sizeof(*relocation); left; left--, relocation++) {
			if (!arch_binds_import(ELF64_R_TYPE(relocation->r_info)))
				continue;
			const Elf64_Sym *symbol = &tables.symbols[ELF64_R_SYM(relocation->r_info)];
			void *hook = symbol->st_shndx == SHN_UNDEF ? hook_for(tables.names + symbol->st_name, table, count) : NULL;
			if (hook)
				overwrite((void **)(library->bias + relocation->r_offset), hook, &layout);
		}
	}
}
