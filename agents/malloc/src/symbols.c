#include "symbols.h"

#include "arch.h"
#include "startup.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/mman.h>

#define OWN_FILE "/proc/self/exe"
#define DEBUG_FOLDER "/usr/lib/debug/.build-id/"
#define DEBUG_SUFFIX ".debug"

enum { PATH_BYTES = 1024, MAX_BUILD_ID_BYTES = 64 };

static struct span map_file(const char *path)
{
	/* A pipe must not hold the program up. */
	long file = sys(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

	if (file < 0)
		return (struct span){ 0 };
	long size = sys(lseek, file, 0, SEEK_END);
	long start = size > 0 ? sys(mmap, 0, size, PROT_READ, MAP_PRIVATE, file, 0) : -1;
	sys(close, file);
	return sys_failed(start) ? (struct span){ 0 } : (struct span){ start, size };
}

static void unmap_file(struct span *file)
{
	if (file->size)
		sys(munmap, file->start, file->size);
	file->size = 0;
}

/* Returns a part of a file, or NULL if it does not lie within. */
static const void *part(struct span file, uint64_t offset, uint64_t size)
{
	const bool is_within = file.size && offset <= file.size && size <= file.size - offset;

	return is_within ? (const void *)(file.start + offset) : NULL;
}

static size_t find_sections(struct span file, const Elf64_Shdr **sections)
{
	const Elf64_Ehdr *header = part(file, 0, sizeof(*header));

	*sections = header ? part(file, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr)) : NULL;
	return *sections ? header->e_shnum : 0;
}

static bool take_table(struct symbols *symbols, struct span file, uint32_t type)
{
	const Elf64_Shdr *sections;
	const size_t count = find_sections(file, &sections);

	for (size_t i = 0; i < count; i++) {
		if (sections[i].sh_type != type || sections[i].sh_link >= count)
			continue;
		const Elf64_Shdr *names = &sections[sections[i].sh_link];
		symbols->first = part(file, sections[i].sh_offset, sections[i].sh_size);
		symbols->names = part(file, names->sh_offset, names->sh_size);
		symbols->name_bytes = names->sh_size;
		if (!symbols->first || !symbols->names || !names->sh_size || symbols->names[names->sh_size - 1])
			return false;
		symbols->end = symbols->first + sections[i].sh_size / sizeof(Elf64_Sym);
		return true;
	}
	return false;
}

static bool are_equal(const uint8_t *a, const uint8_t *b, size_t size)
{
	while (size && *a++ == *b++)
		size--;
	return !size;
}

static bool has_build_id(struct span file, const struct layout *program)
{
	const size_t before_id = sizeof(Elf64_Nhdr) + sizeof("GNU");
	const Elf64_Shdr *section;

	for (size_t left = find_sections(file, &section); left; left--, section++) {
		const uint8_t *id = part(file, section->sh_offset + before_id, program->build_id_length);

		if (section->sh_type == SHT_NOTE && id && are_equal(id, program->build_id, program->build_id_length))
			return true;
	}
	return false;
}

static bool take_debug_file(struct symbols *symbols, const struct layout *program, char *path, size_t length)
{
	copy_bytes(path + length, DEBUG_SUFFIX, sizeof(DEBUG_SUFFIX));
	symbols->debug_file = map_file(path);
	if (has_build_id(symbols->debug_file, program) && take_table(symbols, symbols->debug_file, SHT_SYMTAB))
		return true;
	unmap_file(&symbols->debug_file);
	return false;
}

/* Looks where packages install debug files, and beside the executable. */
static bool find_debug_file(struct symbols *symbols, const struct layout *program)
{
	char path[PATH_BYTES + sizeof(DEBUG_SUFFIX)];
	long length = sizeof(DEBUG_FOLDER) - 1;

	if (!program->build_id_length || program->build_id_length > MAX_BUILD_ID_BYTES)
		return false;
	copy_bytes(path, DEBUG_FOLDER, length);
	for (size_t i = 0; i < program->build_id_length; i++) {
		path[length++] = "0123456789abcdef"[program->build_id[i] >> 4];
		path[length++] = "0123456789abcdef"[program->build_id[i] & 15];
		if (!i)
			path[length++] = '/';
	}
	if (take_debug_file(symbols, program, path, length))
		return true;
	length = sys(readlinkat, AT_FDCWD, OWN_FILE, path, PATH_BYTES);
	return length > 0 && take_debug_file(symbols, program, path, length);
}

/* Returns the view of the program's code, or NULL if this is another file: the loader's, if that was the command. */
static const uint8_t *find_code(struct span file, const struct layout *program)
{
	const Elf64_Ehdr *header = part(file, 0, sizeof(*header));
	const Elf64_Phdr *segments = header ? part(file, header->e_phoff, header->e_phnum * sizeof(*segments)) : NULL;

	for (size_t i = 0; segments && i < header->e_phnum; i++)
		if (segments[i].p_type == PT_LOAD && segments[i].p_filesz == program->code.size &&
		    loader_first()->bias + segments[i].p_vaddr == program->code.start)
			return part(file, segments[i].p_offset, segments[i].p_filesz);
	return NULL;
}

bool symbols_open(struct symbols *symbols, const struct layout *program)
{
	symbols->debug_file.size = 0;
	symbols->executable = map_file(OWN_FILE);
	symbols->code = find_code(symbols->executable, program);
	if (symbols->code) {
		symbols->is_stripped = !take_table(symbols, symbols->executable, SHT_SYMTAB) &&
				       !find_debug_file(symbols, program);
		if (!symbols->is_stripped || take_table(symbols, symbols->executable, SHT_DYNSYM))
			return true;
	}
	symbols_close(symbols);
	return false;
}

void symbols_close(struct symbols *symbols)
{
	unmap_file(&symbols->executable);
	unmap_file(&symbols->debug_file);
}

bool symbols_rehearse(void)
{
	struct span file = map_file(OWN_FILE);

	return file.size && !sys(munmap, file.start, file.size);
}
