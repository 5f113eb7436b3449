#include "python.h"

enum { GENERATIONS = 1 << 10 };

struct python python;
uint32_t python_state, python_loads;

static uint8_t is_chosen;
static void (*real_free_code)(uintptr_t code);
/* Code objects share these counters, so a change at worst has some names sent once more. */
static uint32_t generations[GENERATIONS];

static uint32_t *generation_of(uintptr_t code)
{
	return &generations[(hash_word(0, code) >> 32) % GENERATIONS];
}

uint32_t python_code_generation(uintptr_t code)
{
	return load(generation_of(code));
}

static void free_code(uintptr_t code)
{
	add(generation_of(code), 1);
	real_free_code(code);
}

void python_notice(const struct library *library)
{
	struct python found;

	if (load(&is_chosen))
		return;
	const enum python_state state = python_describe(library, &found);
	if (state == PYTHON_NONE || !take(&is_chosen))
		return;
	if (state == PYTHON_READ) {
		void **destructor = (void **)(found.code_type + found.at.object_header + TYPE_DESTRUCTOR);

		copy_bytes(&python, &found, sizeof(python));
		store(&real_free_code, *destructor);
		store(destructor, free_code);
		add(&python_loads, 1);
	}
	store(&python_state, state);
}

void python_forget(void)
{
	store(&python_state, PYTHON_NONE);
	store(&is_chosen, false);
}
