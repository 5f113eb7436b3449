#include "loader.h"

#include "arch.h"

#include <linux/mman.h>

/* The loader's interface for debuggers. */
struct debug_interface {
	int version;
	const struct library *first;
	uintptr_t breakpoint;
	int change_under_way;
};

IMPORT struct debug_interface _r_debug;	       /* glibc */
IMPORT struct debug_interface *_dl_debug_addr; /* musl */
IMPORT unsigned long getauxval(unsigned long type);

static const struct debug_interface *debug_interface(void)
{
	return &_r_debug ? &_r_debug : _dl_debug_addr;
}

const struct library *loader_first(void)
{
	return debug_interface()->first;
}

bool loader_is_glibc(void)
{
	return &_r_debug;
}

bool loader_is_settled(void)
{
	return !load(&debug_interface()->change_under_way);
}

struct dynamic_tables library_tables(const struct library *library)
{
	struct dynamic_tables tables = { 0 };
	size_t relative_bytes = 0;

	for (const Elf64_Dyn *entry = library->dynamic; entry && entry->d_tag != DT_NULL; entry++) {
		/* glibc relocates these entries in place where it can; musl never does. gVisor's vDSO is linked at a
		 * negative address. */
		intptr_t address = entry->d_un.d_ptr;
		const void *table = (const void *)(address < (intptr_t)library->bias ? address + library->bias : (uintptr_t)address);

		switch (entry->d_tag) {
		case DT_SYMTAB: tables.symbols = table; break;
		case DT_STRTAB: tables.names = table; break;
		case DT_VERSYM: tables.versions = table; break;
		case DT_GNU_HASH: tables.gnu_hash = table; break;
		case DT_HASH: tables.sysv_hash = table; break;
		case DT_RELA: tables.relocations[0].start = (uintptr_t)table; break;
		case DT_RELASZ: tables.relocations[0].size = entry->d_un.d_val; break;
		case DT_RELACOUNT: relative_bytes = entry->d_un.d_val * sizeof(Elf64_Rela); break;
		case DT_JMPREL: tables.relocations[1].start = (uintptr_t)table; break;
		case DT_PLTRELSZ: tables.relocations[1].size = entry->d_un.d_val; break;
		}
	}
	tables.relocations[0].start += relative_bytes;
	tables.relocations[0].size -= relative_bytes;
	return tables;
}

static bool defines(const struct dynamic_tables *tables, uint32_t index, const char *name)
{
	const uint16_t superseded = 0x8000;
	const Elf64_Sym *symbol = &tables->symbols[index];

	return text_equal(tables->names + symbol->st_name, name) && symbol->st_shndx != SHN_UNDEF &&
	       !(tables->versions && tables->versions[index] & superseded);
}

static uint32_t search_gnu_hash(const struct dynamic_tables *tables, const char *name)
{
	const uint32_t *header = tables->gnu_hash;
	uint32_t bucket_count = header[0], first_symbol = header[1], hash = 5381;
	const uint32_t *buckets = header + 4 + 2 * header[2], *chain = buckets + bucket_count;

	for (const char *letter = name; *letter; letter++)
		hash = hash * 33 + (uint8_t)*letter;
	for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index; index++) {
		uint32_t link = chain[index - first_symbol];
		if ((link | 1) == (hash | 1) && defines(tables, index, name))
			return index;
		if (link & 1)
			break;
	}
	return 0;
}

static uint32_t search_sysv_hash(const struct dynamic_tables *tables, const char *name)
{
	uint32_t bucket_count = tables->sysv_hash[0], hash = 0;
	const uint32_t *buckets = tables->sysv_hash + 2, *chain = buckets + bucket_count;

	for (const char *letter = name; *letter; letter++) {
		hash = (hash << 4) + (uint8_t)*letter;
		hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
	}
	uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0;
	while (index && !defines(tables, index, name))
		index = chain[index];
	return index;
}

Elf64_Sym *library_symbol(const struct library *library, const char *name)
{
	struct dynamic_tables tables = library_tables(library);
	uint32_t index = tables.gnu_hash  ? search_gnu_hash(&tables, name) :
			 tables.sysv_hash ? search_sysv_hash(&tables, name) :
					    0;

	return index ? (Elf64_Sym *)&tables.symbols[index] : NULL;
}

void *library_function(const struct library *library, const char *name)
{
	const Elf64_Sym *symbol = library_symbol(library, name);

	if (!symbol)
		return NULL;
	void *address = (void *)(library->bias + symbol->st_value);
	if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
		return arch_resolve(address);
	return address;
}

bool library_imports(const struct library *library, const char *name)
{
	struct dynamic_tables tables = library_tables(library);

	for (size_t i = 0; i < COUNT(tables.relocations); i++) {
		const Elf64_Rela *relocation = (const Elf64_Rela *)tables.relocations[i].start;

		for (size_t left = tables.relocations[i].size / sizeof(*relocation); left; left--, relocation++)
			if (arch_binds_import(ELF64_R_TYPE(relocation->r_info)) &&
			    text_equal(tables.names + tables.symbols[ELF64_R_SYM(relocation->r_info)].st_name, name))
				return true;
	}
	return false;
}

static void find_build_id(uintptr_t notes, size_t size, struct layout *layout)
{
	for (uintptr_t end = notes + size; notes + sizeof(Elf64_Nhdr) <= end;) {
		const Elf64_Nhdr *note = (const Elf64_Nhdr *)notes;
		const char *owner = (const char *)(note + 1);
		uintptr_t content = (uintptr_t)owner + (note->n_namesz + 3ul) / 4 * 4;

		notes = content + (note->n_descsz + 3ul) / 4 * 4;
		if (notes <= end && note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 && text_after(owner, "GNU")) {
			layout->build_id = (const uint8_t *)content;
			layout->build_id_length = note->n_descsz;
		}
	}
}

static size_t find_segments(const struct library *library, uintptr_t header, const Elf64_Phdr **segments)
{
	/* Only a vDSO is linked at a negative address, and its bias then leads nowhere. */
	if (!header && (intptr_t)((uintptr_t)library->dynamic - library->bias) < 0) {
		if (!getauxval)
			return 0;
		header = getauxval(AT_SYSINFO_EHDR);
	}
	const Elf64_Ehdr *elf = (const Elf64_Ehdr *)(header ? header : library->bias);

	if (elf && text_after((const char *)elf->e_ident, ELFMAG)) {
		*segments = (const Elf64_Phdr *)((const char *)elf + elf->e_phoff);
		return elf->e_phnum;
	}
	if (library != loader_first() || !getauxval)
		return 0;
	*segments = (const Elf64_Phdr *)getauxval(AT_PHDR);
	return getauxval(AT_PHNUM);
}

bool library_layout(const struct library *library, uintptr_t header, struct layout *layout)
{
	const Elf64_Phdr *segments = NULL;
	size_t count = find_segments(library, header, &segments);
	uintptr_t low = UINTPTR_MAX, high = 0;
	bool belongs = false;

	*layout = (struct layout){ 0 };
	for (size_t i = 0; i < count; i++)
		belongs |= segments[i].p_type == PT_DYNAMIC &&
			   library->bias + segments[i].p_vaddr == (uintptr_t)library->dynamic;
	if (!belongs)
		return false;
	for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++) {
		uintptr_t start = library->bias + segment->p_vaddr, end = start + segment->p_memsz;

		if (segment->p_type == PT_LOAD) {
			low = start < low ? start : low;
			high = end > high ? end : high;
			if (segment->p_flags & PF_X && segment->p_flags & PF_R)
				layout->code = (struct span){ start, segment->p_memsz };
			if (segment->p_flags & PF_W)
				layout->data = (struct span){ start, segment->p_memsz };
		} else if (segment->p_type == PT_GNU_EH_FRAME) {
			layout->unwind_index = (const uint8_t *)start;
		} else if (segment->p_type == PT_GNU_RELRO) {
			layout->sealed = (struct span){ page_floor(start), page_floor(end) - page_floor(start) };
		} else if (segment->p_type == PT_NOTE) {
			find_build_id(start, segment->p_memsz, layout);
		}
	}
	const uintptr_t unsealed = layout->sealed.start + layout->sealed.size;
	if (span_holds(layout->data, unsealed))
		layout->data = (struct span){ unsealed, layout->data.start + layout->data.size - unsealed };
	layout->span = (struct span){ low, high - low };
	return true;
}

int library_protection(const struct library *library, uintptr_t address)
{
	const Elf64_Phdr *segment = NULL;
	struct layout layout;

	if (!library_layout(library, 0, &layout))
		return 0;
	if (span_holds(layout.sealed, address))
		return PROT_READ;
	for (size_t left = find_segments(library, 0, &segment); left; left--, segment++)
		if (segment->p_type == PT_LOAD && address - library->bias - segment->p_vaddr < segment->p_memsz)
			return PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) | (segment->p_flags & PF_X ? PROT_EXEC : 0);
	return 0;
}
