#include "linked.h"

#include "arch.h"
#include "cfi.h"
#include "code.h"
#include "families.h"
#include "reach.h"
#include "real.h"
#include "sampler.h"
#include "symbols.h"

#include <linux/mman.h>

enum { MAX_ENTRIES = 160, MAX_INNER = 96, FOLLOWED_CALLS = 2 };

struct survey {
	struct layout program;
	struct symbols symbols;
	family_set present;
	struct detour entries[MAX_ENTRIES];
	size_t entry_count;
	/* Code outside the allocator calls these only if it holds a copy of an entry point. */
	uintptr_t inner[MAX_INNER];
	size_t inner_count;
	bool allocates, frees, is_too_much;
};

static bool is_hooked;

#define EACH_FUNCTION(symbol, name, survey)                                                                  \
	for (const Elf64_Sym *symbol = (survey)->symbols.first; symbol < (survey)->symbols.end; symbol++)    \
		for (const char *name = symbols_function_name(&(survey)->symbols, symbol); name; name = NULL)

static struct span span_of(const Elf64_Sym *symbol)
{
	return (struct span){ loader_first()->bias + symbol->st_value, symbol->st_size };
}

static const struct detour *entry_at(const struct survey *survey, uintptr_t address)
{
	for (const struct detour *entry = survey->entries; entry < survey->entries + survey->entry_count; entry++)
		if (span_holds(entry->function, address))
			return entry;
	return NULL;
}

static bool is_inner(const struct survey *survey, uintptr_t address)
{
	for (size_t i = 0; i < survey->inner_count; i++)
		if (survey->inner[i] == address)
			return true;
	return false;
}

static void add_inner(struct survey *survey, uintptr_t address)
{
	if (is_inner(survey, address))
		return;
	if (survey->inner_count == MAX_INNER)
		survey->is_too_much = true;
	else
		survey->inner[survey->inner_count++] = address;
}

/* Several names may stand for one address. */
static void add_entry(struct survey *survey, struct span function, enum shape shape)
{
	const struct span code = survey->program.code;

	if (entry_at(survey, function.start))
		return;
	if (survey->entry_count == MAX_ENTRIES || !span_holds(code, function.start) ||
	    function.size - 1 >= code.start + code.size - function.start) {
		survey->is_too_much = true;
		return;
	}
	survey->entries[survey->entry_count++] = (struct detour){ function, linked_hook(shape) };
	survey->allocates |= shape < REALLOCATES_B;
	survey->frees |= shape == FREES;
}

static void add_tail_calls_as_inner(struct survey *survey, struct span function)
{
	EACH_INSTRUCTION(instruction, at, function)
		if (instruction.target && instruction.flow != FLOW_CALL && !span_holds(function, instruction.target) &&
		    !entry_at(survey, instruction.target))
			add_inner(survey, instruction.target);
}

static void find_functions(struct survey *survey)
{
	EACH_FUNCTION(symbol, name, survey) {
		if (!families_may_know(name))
			continue;
		enum shape shape = families_shape(survey->present, name);
		if (shape != SHAPE_COUNT)
			add_entry(survey, span_of(symbol), shape);
		else if (!survey->symbols.is_stripped && families_is_inner(survey->present, name))
			add_inner(survey, span_of(symbol).start);
		/* An operator may be the program's own, and call anything. */
		if ((shape != SHAPE_COUNT && !text_after(name, "_Z")) || families_proven_by(name) ||
		    families_is_supplier(name))
			reach_add(span_of(symbol).start);
	}
	/* Without names, the allocator's own callers of most inner functions would pass for the program. */
	if (survey->symbols.is_stripped && !survey->is_too_much)
		EACH_FUNCTION(symbol, name, survey)
			if (families_ends_in_inner(survey->present, name))
				add_tail_calls_as_inner(survey, span_of(symbol));
}

static bool is_allocators(const struct survey *survey, uintptr_t address)
{
	if (entry_at(survey, address) || reach_holds(address))
		return true;
	EACH_FUNCTION(symbol, name, survey)
		if (span_holds(span_of(symbol), address) && families_is_own(survey->present, name))
			return true;
	return false;
}

static bool may_start_instruction(const struct survey *survey, uintptr_t address)
{
	const struct span function = cfi_function(survey->program.unwind_index, address).span;

	EACH_INSTRUCTION(instruction, at, function)
		if (at < address && address < at + instruction.length)
			return false;
	return true;
}

/* Link-time optimization copies an entry point's quick path into its callers, where no hook would see it. */
static bool is_inlined(const struct survey *survey)
{
	const struct span code = survey->program.code;
	const uint8_t *view = survey->symbols.code;
	const size_t chunk = 1 << 20;
	uintptr_t low = UINTPTR_MAX, high = 0;

	for (size_t i = 0; i < survey->inner_count; i++) {
		low = least(low, survey->inner[i]);
		high = survey->inner[i] > high ? survey->inner[i] : high;
	}
	for (size_t start = 0; start < code.size && survey->inner_count; start += chunk) {
		const size_t end = least(start + chunk, code.size - GUESS_BYTES + 1);

		for (size_t i = start; i < end; i += CODE_STEP) {
			const uintptr_t target = code_guess_target(view + i, code.start + i);

			if (target - low <= high - low && is_inner(survey, target) &&
			    may_start_instruction(survey, code.start + i) && !is_allocators(survey, code.start + i))
				return true;
		}
		/* A large program's code must not count towards its peak. */
		sys(madvise, page_floor((uintptr_t)view + start), least(chunk, code.size - start), MADV_DONTNEED);
	}
	return false;
}

/* Returns whether a function may lead into the allocator, or to unknown code. depth limits the calls to follow. */
static bool calls_out(const struct survey *survey, struct span function, int depth)
{
	if (!function.size || depth < 0)
		return true;
	EACH_INSTRUCTION(instruction, at, function) {
		if (instruction.flow == FLOW_INVALID || instruction.is_indirect || is_inner(survey, instruction.target))
			return true;
		if (instruction.target && !span_holds(function, instruction.target) &&
		    calls_out(survey, cfi_function(survey->program.unwind_index, instruction.target).span, depth - 1))
			return true;
	}
	return false;
}

/* Returns whether a function calls into the allocator other than by an entry point. */
static bool calls_inside(const struct survey *survey, struct span function, int depth)
{
	EACH_INSTRUCTION(instruction, at, function) {
		const uintptr_t target = instruction.target;

		if (instruction.flow == FLOW_INVALID)
			return true;
		if (!target || span_holds(function, target) || entry_at(survey, target))
			continue;
		const struct span callee = cfi_function(survey->program.unwind_index, target).span;
		/* The stubs of all imports pass for one function, which the allocator reaches too. */
		if (reach_holds(target) ? target == callee.start :
					  is_inner(survey, target) || (depth && calls_inside(survey, callee, depth - 1)))
			return true;
	}
	return false;
}

/*
 * An entry point that only jumps to another needs no hook. Neither does an operator of the program's own, whose
 * memory comes from an entry point, and whose twin may be inlined. Nor does a function that calls only a few
 * helpers: it is no allocator's, and its callers may count on registers that it leaves alone.
 */
static bool needs_hook(const struct survey *survey, struct span function)
{
	const struct instruction first = code_decode(code_patch_site(function), function.start + function.size);
	const struct detour *next = first.flow == FLOW_JUMP ? entry_at(survey, first.target) : NULL;
	const bool is_operator = cfi_function(survey->program.unwind_index, function.start).span.size &&
				 !reach_holds(function.start);

	if (next && next->function.start == first.target && next->hook == entry_at(survey, function.start)->hook)
		return false;
	if (is_operator && !calls_inside(survey, function, FOLLOWED_CALLS))
		return false;
	return calls_out(survey, function, FOLLOWED_CALLS);
}

static enum linked install(const struct survey *survey)
{
	struct detour needed[MAX_ENTRIES];
	size_t count = 0;

	for (size_t i = 0; i < survey->entry_count; i++)
		if (needs_hook(survey, survey->entries[i].function))
			needed[count++] = survey->entries[i];
	return count ? detours_install(&survey->program, needed, count) : LINKED_ODD_CODE;
}

static enum linked hook_present(struct survey *survey)
{
	find_functions(survey);
	if (survey->is_too_much || !cfi_function_count(survey->program.unwind_index))
		return LINKED_ODD_CODE;
	if (!survey->allocates || !survey->frees)
		return LINKED_INLINED;
	reach_complete();
	/* Older releases of tcmalloc define these, for the program's calls too. */
	static const char *const wrappers[] = { "mmap", "mmap64", "mremap", "sbrk" };
	for (size_t i = 0; i < COUNT(wrappers); i++)
		reach_remove((uintptr_t)library_function(loader_first(), wrappers[i]));
	return is_inlined(survey) ? LINKED_INLINED : install(survey);
}

static enum linked hook(struct survey *survey, const struct process_status *status)
{
	EACH_FUNCTION(symbol, name, survey)
		survey->present |= families_proven_by(name);
	if (!survey->present)
		return survey->symbols.is_stripped ? LINKED_STRIPPED : LINKED_NONE;
	if (status->threads > 1 && !thread_is_surely_alone())
		return LINKED_THREADS;
	if (!reach_start(&survey->program))
		return LINKED_NO_ROOM;
	enum linked result = hook_present(survey);
	if (result != LINKED_HOOKED)
		reach_discard();
	return result;
}

static NOINLINE enum linked survey_program(const struct process_status *status)
{
	struct survey survey;

	survey.present = survey.entry_count = survey.inner_count = 0;
	survey.allocates = survey.frees = survey.is_too_much = false;
	if (!status->may_change_code)
		return LINKED_FORBIDDEN;
	if (!library_layout(loader_first(), 0, &survey.program) || !symbols_open(&survey.symbols, &survey.program))
		return LINKED_UNREADABLE;
	enum linked result = hook(&survey, status);
	symbols_close(&survey.symbols);
	if (result == LINKED_HOOKED && entry_at(&survey, (uintptr_t)library_function(loader_first(), "malloc")))
		real_allocator.flags = (real_allocator.flags & ~HELLO_BYPASSED) | HELLO_OTHER_ALLOCATOR;
	return result;
}

void linked_hook_allocator(const struct process_status *status)
{
	/* Each of these allocators calls madvise, and few programs do, so that the rest pay nothing. */
	if (!library_imports(loader_first(), "madvise"))
		return;
	enum linked result = survey_program(status);
	real_allocator.flags |= result << HELLO_LINKED_SHIFT;
	is_hooked = result == LINKED_HOOKED;
}

bool linked_is_calling(uintptr_t caller)
{
	return is_hooked && (sampler_is_suspended() || reach_holds(caller - 1));
}

bool linked_rehearse(void)
{
	return symbols_rehearse() && detours_rehearse();
}
