#include "reach.h"

#include "arch.h"
#include "cfi.h"
#include "code.h"

#include <linux/mman.h>

enum { WORD_BITS = 64 };

static struct span code;
static const uint8_t *unwind_index;
/* Sets with a bit for each function in the unwind index: those that are reached, and those still to be read. */
static uint64_t *reached, *unread;
static size_t word_count;

bool reach_start(const struct layout *program)
{
	word_count = cfi_function_count(program->unwind_index) / WORD_BITS + 1;
	const size_t size = 2 * word_count * sizeof(*reached);
	long start = sys(mmap, 0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (sys_failed(start))
		return false;
	reached = (uint64_t *)start;
	unread = reached + word_count;
	unwind_index = program->unwind_index;
	code = program->code;
	return true;
}

void reach_discard(void)
{
	code.size = 0;
	sys(munmap, reached, 2 * word_count * sizeof(*reached));
}

static bool is_reached(struct function function)
{
	return reached[function.number / WORD_BITS] >> function.number % WORD_BITS & 1;
}

bool reach_holds(uintptr_t address)
{
	if (!span_holds(code, address))
		return false;
	struct function function = cfi_function(unwind_index, address);
	return function.span.size && is_reached(function);
}

void reach_add(uintptr_t address)
{
	struct function function = cfi_function(unwind_index, address);
	const uint64_t bit = 1ul << function.number % WORD_BITS;

	if (!function.span.size || !span_holds(code, address) || is_reached(function))
		return;
	reached[function.number / WORD_BITS] |= bit;
	unread[function.number / WORD_BITS] |= bit;
}

void reach_remove(uintptr_t address)
{
	struct function function = cfi_function(unwind_index, address);

	if (function.span.size)
		reached[function.number / WORD_BITS] &= ~(1ul << function.number % WORD_BITS);
}

static void add_callees(struct span function)
{
	EACH_INSTRUCTION(instruction, at, function)
		if (instruction.target && !span_holds(function, instruction.target))
			reach_add(instruction.target);
}

void reach_complete(void)
{
	for (bool has_read = true; has_read;) {
		has_read = false;
		for (size_t i = 0; i < word_count; i++) {
			while (unread[i]) {
				const uint32_t number = i * WORD_BITS + __builtin_ctzl(unread[i]);

				unread[i] &= unread[i] - 1;
				add_callees(cfi_function_by_number(unwind_index, number));
				has_read = true;
			}
		}
	}
}
