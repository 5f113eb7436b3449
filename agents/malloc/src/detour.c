#include "detour.h"

#include "arch.h"
#include "cfi.h"
#include "code.h"

#include <linux/mman.h>

enum { CODE = PROT_READ | PROT_EXEC, WRITABLE_CODE = CODE | PROT_WRITE };

static uintptr_t end_of(struct span span)
{
	return span.start + span.size;
}

/*
 * Returns whether it is certain that no jump in a function lands in a span. Compilers jump into the middle
 * of a function only from itself, and from the cold part that it jumps to. With program, whatever it jumps to
 * is read too. That may be another function, which is free to come in by the span's first byte.
 */
static bool never_enters(struct span function, struct span forbidden, const struct layout *program)
{
	EACH_INSTRUCTION(instruction, at, function) {
		if (instruction.flow == FLOW_INVALID || span_holds(forbidden, instruction.target))
			return false;
		const bool jumps = instruction.flow == FLOW_JUMP || instruction.flow == FLOW_BRANCH;
		const struct span inside = { forbidden.start + 1, forbidden.size - 1 };
		if (program && jumps && !span_holds(function, instruction.target) &&
		    !never_enters(cfi_function(program->unwind_index, instruction.target).span, inside, NULL))
			return false;
	}
	return true;
}

/* A function that is shorter than the jump will do if nothing but padding follows it. */
static bool is_padding(const struct layout *program, uintptr_t start, uintptr_t end)
{
	struct instruction instruction;

	for (uintptr_t at = start; at < end; at += instruction.length) {
		instruction = code_decode(at, end_of(program->code));
		if (!instruction.is_padding || cfi_function(program->unwind_index, at).span.size)
			return false;
	}
	return true;
}

/* Writes the way into the hook and the moved instructions. Returns false if the function cannot be changed safely. */
static bool build(const struct layout *program, const struct detour *detour, uint8_t *out)
{
	const uintptr_t site = code_patch_site(detour->function), end = end_of(detour->function);
	uintptr_t at = site;

	out = code_enter_hook(out, detour->hook);
	while (at < site + JUMP_BYTES && at < end) {
		struct instruction instruction = code_decode(at, end);

		if (!(out = code_move(out, at, instruction)))
			return false;
		at += instruction.length;
	}
	code_jump(out, at);
	/* A loop back to the very start would go through the hook again, with other arguments. */
	return is_padding(program, end, site + JUMP_BYTES) &&
	       never_enters(detour->function, (struct span){ site, JUMP_BYTES }, program);
}

/* Maps memory from which all of the program's code is in reach. It lies below, since brk grows above. */
static uint8_t *map_nearby(const struct layout *program, size_t size)
{
	const uintptr_t step = 1 << 18, most_tries = 8;

	for (uintptr_t try = 1; try <= most_tries; try++) {
		const uintptr_t hint = page_floor(program->span.start) - try * step;
		long start = sys(mmap, hint, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		if (sys_failed(start))
			break;
		if ((uintptr_t)start < program->span.start && end_of(program->code) - start <= JUMP_REACH)
			return (uint8_t *)start;
		sys(munmap, start, size);
	}
	return NULL;
}

static struct span pages_of(const struct detour *detours, size_t count)
{
	uintptr_t low = UINTPTR_MAX, high = 0;

	for (size_t i = 0; i < count; i++) {
		const uintptr_t site = code_patch_site(detours[i].function);

		low = least(low, page_floor(site));
		high = site + JUMP_BYTES > high ? page_ceiling(site + JUMP_BYTES) : high;
	}
	return (struct span){ low, high - low };
}

static enum linked install_at(const struct layout *program, const struct detour *detours, size_t count, uint8_t *nearby)
{
	const struct span built = { (uintptr_t)nearby, count * MAX_DETOUR_BYTES }, pages = pages_of(detours, count);

	for (size_t i = 0; i < count; i++)
		if (!build(program, &detours[i], nearby + i * MAX_DETOUR_BYTES))
			return LINKED_ODD_CODE;
	/* The program's pages never stop being executable, since a policy might not let them become so again. */
	if (sys(mprotect, built.start, built.size, CODE) || sys(mprotect, pages.start, pages.size, WRITABLE_CODE))
		return LINKED_FORBIDDEN;
	code_publish(built);
	for (size_t i = 0; i < count; i++) {
		const uintptr_t site = code_patch_site(detours[i].function);

		code_jump((uint8_t *)site, built.start + i * MAX_DETOUR_BYTES);
		code_publish((struct span){ site, JUMP_BYTES });
	}
	sys(mprotect, pages.start, pages.size, CODE);
	return LINKED_HOOKED;
}

enum linked detours_install(const struct layout *program, const struct detour *detours, size_t count)
{
	const size_t size = count * MAX_DETOUR_BYTES;
	uint8_t *nearby = map_nearby(program, size);

	if (!nearby)
		return LINKED_NO_ROOM;
	enum linked result = install_at(program, detours, count, nearby);
	if (result != LINKED_HOOKED)
		sys(munmap, nearby, size);
	return result;
}

bool detours_rehearse(void)
{
	long page = sys(mmap, 0, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	return !sys(mprotect, page, PAGE_BYTES, CODE) && !sys(mprotect, page, PAGE_BYTES, WRITABLE_CODE);
}
