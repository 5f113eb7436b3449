/* This may run in a child of vfork, so it writes only to the stack. */
#include "loadable.h"

#include "arch.h"
#include "environment.h"
#include "sandbox.h"
#include "session.h"
#include "startup.h"

#include <errno.h>
#include <fcntl.h>

enum { MAX_PATH_BYTES = 4096, HEADER_BYTES = 256, MAX_INTERPRETERS = 4 };

INTERNAL const Elf64_Ehdr __ehdr_start; /* the shim's own */

static bool is_allowed(enum call call)
{
	if (!sandbox_begin(call))
		return false;
	sandbox_end();
	return true;
}

/* Gives -ENOSYS if a seccomp filter of the process forbids looking at files. */
static long open_file(const char *path)
{
	if (!is_allowed(CALL_OPEN) || !is_allowed(CALL_READ) || !is_allowed(CALL_CLOSE))
		return -ENOSYS;
	/* With no arena the process may have inherited a filter that is known to allow only what its loader did. */
	if (!session.arena)
		return open_as_loader(path);
	return sys(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

bool file_is_visible(const char *path, size_t length)
{
	if (length >= MAX_PATH_BYTES)
		return false;
	char *copy = __builtin_alloca(length + 1);
	put_text(copy, path, length);
	long file = open_file(copy);
	if (file >= 0)
		sys(close, file);
	return file >= 0 || file == -EMFILE || file == -ENOSYS;
}

static NOINLINE long open_in(const char *folder, size_t length, const char *name)
{
	if (length + whole_length(name) >= MAX_PATH_BYTES)
		return -ENAMETOOLONG;
	char *path = __builtin_alloca(length + whole_length(name) + 2);
	put_whole(put_whole(put_text(path, folder, length), length ? "/" : ""), name);
	return open_file(path);
}

static long open_program(const struct program *program)
{
	if (!program->is_searched || program->path[field_length(program->path, "/")])
		return open_file(program->path);
	const char *folders = environment_value(environ, "PATH=") ?: "/bin:/usr/bin";
	for (;; folders++) {
		size_t length = field_length(folders, ":");
		long file = open_in(folders, length, program->path);
		if (file >= 0 || !*(folders += length))
			return file;
	}
}

bool program_exists(const struct program *program)
{
	long file = program->path ? open_program(program) : -1;

	if (file >= 0)
		sys(close, file);
	return file >= 0 || !program->path;
}

/* An emulator of one program hands the environment to that program's loader. */
static bool is_foreign_emulator(const char *path)
{
	static const char processors[][8] = { "aarch64", "arm", "i386", "loong", "mips", "ppc", "riscv", "s390x", "x86_64" };
	const char *own = __ehdr_start.e_machine == EM_AARCH64 ? "aarch64" : "x86_64";
	const char *emulated = text_after(base_name(path), "qemu-");

	for (size_t i = 0; emulated && i < COUNT(processors); i++)
		if (text_after(emulated, processors[i]))
			return !text_after(emulated, own);
	return false;
}

union header {
	char text[HEADER_BYTES + 1];
	Elf64_Ehdr elf; /* with 32 bits the machine lies in the same place */
};

/* Closes the file, and returns how much was read or a negative number. */
static long read_header(long file, union header *header)
{
	if (file < 0)
		return file;
	long size = sys(read, file, header, HEADER_BYTES);
	sys(close, file);
	return size;
}

enum aside program_mismatch(const struct program *program)
{
	union header header;
	long size = -1;

	if (program->path && is_foreign_emulator(program->path))
		return ASIDE_PROCESSOR;
	if (program->path)
		size = read_header(open_program(program), &header);
	else if (session.arena)
		size = sys_if_allowed(CALL_READ_AT, pread64, program->file, &header, HEADER_BYTES, 0);
	for (int depth = 0; size > 0 && depth <= MAX_INTERPRETERS; depth++) {
		header.text[size] = 0;
		if (size >= (long)sizeof(header.elf) && text_after(header.text, ELFMAG)) {
			if (header.elf.e_ident[EI_CLASS] != ELFCLASS64)
				return ASIDE_32_BIT;
			return header.elf.e_machine != __ehdr_start.e_machine ? ASIDE_PROCESSOR : NOT_ASIDE;
		}

		char *interpreter = (char *)text_after(header.text, "#!");
		if (!interpreter)
			break;
		while (*interpreter == ' ' || *interpreter == '\t')
			interpreter++;
		interpreter[field_length(interpreter, " \t\n")] = 0;
		size = read_header(open_file(interpreter), &header);
	}
	return NOT_ASIDE;
}
