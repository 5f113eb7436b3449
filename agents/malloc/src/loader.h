/* Reads the dynamic loader's tables directly. dlsym and dl_iterate_phdr allocate and lock. */
#pragma once

#include "base.h"

#include <elf.h>

/* The public part of the loader's link_map. */
struct library {
	uintptr_t bias;
	const char *path;
	const Elf64_Dyn *dynamic;
	const struct library *next, *previous;
};

/* What a library's program headers say. */
struct layout {
	struct span span;
	struct span code;	     /* the last executable segment */
	struct span data;	     /* what stays writable of the last segment that is */
	struct span sealed;	     /* made read-only after relocation */
	const uint8_t *unwind_index; /* .eh_frame_hdr, or NULL */
	const uint8_t *build_id;
	size_t build_id_length;
};

/* What its dynamic section points to. */
struct dynamic_tables {
	const Elf64_Sym *symbols;
	const char *names;
	const uint16_t *versions;
	const uint32_t *gnu_hash, *sysv_hash;
	struct span relocations[2]; /* of data, and of calls; only those that may name a symbol */
};

/* The executable, from which the others follow in search order. */
const struct library *loader_first(void);

bool loader_is_glibc(void);

/* False while the loader is changing its list. */
bool loader_is_settled(void);

struct dynamic_tables library_tables(const struct library *library);

/* Returns the symbol by which the library defines a name, or NULL. */
Elf64_Sym *library_symbol(const struct library *library, const char *name);

/* Returns the address of a function that the library defines, or NULL. */
void *library_function(const struct library *library, const char *name);

/* True if the library's code refers to a function that it does not define. */
bool library_imports(const struct library *library, const char *name);

/* header is where the library's ELF header lies, or 0 if that is not known. */
bool library_layout(const struct library *library, uintptr_t header, struct layout *layout);

/* Returns the PROT_ bits that the loader left an address of the library with; 0 if they are not known. */
int library_protection(const struct library *library, uintptr_t address);
