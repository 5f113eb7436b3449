/* Finds the executable's symbols, most of which the loader does not load. */
#pragma once

#include "loader.h"

struct symbols {
	const Elf64_Sym *first, *end;
	const char *names;
	size_t name_bytes;
	bool is_stripped; /* these are only the exported ones */
	/* Views of the files, which keep what is read through them out of the program's own mappings. */
	struct span executable, debug_file;
	const uint8_t *code; /* the view of the program's code */
};

/* Takes the symbol table of the executable or of its debug file, or else the exported symbols. */
bool symbols_open(struct symbols *symbols, const struct layout *program);
void symbols_close(struct symbols *symbols);

/* Returns the name of a function that the symbol defines, or NULL. */
INLINE const char *symbols_function_name(const struct symbols *symbols, const Elf64_Sym *symbol)
{
	const bool is_function = ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF;

	return is_function && symbol->st_name < symbols->name_bytes ? symbols->names + symbol->st_name : NULL;
}

/* Makes the system calls of symbols_open, and returns whether they worked. */
bool symbols_rehearse(void);
