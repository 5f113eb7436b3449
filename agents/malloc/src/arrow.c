#include "arrow.h"

#include "arch.h"

#include <linux/mman.h>

enum { MAX_POOLS = 4, MAX_SAMPLES = 1 << 16, WORD = sizeof(uintptr_t) };

const struct library *arrow_library;

static struct layout layout;
static uint8_t is_chosen, is_busy;
static uint32_t samples, pool_count;
static struct arrow_vtable vtables[MAX_POOLS];

/* One class of pool exports its vtable and its functions, and so shows their order and their parameters. */
static bool has_known_vtables(const struct library *library)
{
	static const char *const names[] = {
		"_ZN5arrow15ProxyMemoryPool8AllocateEllPPh",
		"_ZN5arrow15ProxyMemoryPool10ReallocateElllPPh",
		"_ZN5arrow15ProxyMemoryPool4FreeEPhll",
	};
	const Elf64_Sym *symbol = library_symbol(library, "_ZTVN5arrow15ProxyMemoryPoolE");

	if (!symbol || symbol->st_size > ARROW_VTABLE_WORDS * WORD ||
	    symbol->st_size < (ARROW_FIRST_FUNCTION + COUNT(names)) * WORD)
		return false;
	void *const *words = (void *const *)(library->bias + symbol->st_value);
	for (size_t i = 0; i < COUNT(names); i++)
		if (!words[ARROW_FIRST_FUNCTION + i] || words[ARROW_FIRST_FUNCTION + i] != library_function(library, names[i]))
			return false;
	return true;
}

void arrow_notice(const struct library *library)
{
	/* On arm64 the pointer to a result has a register of its own, which C cannot pass on. */
	if (HAS_LINK_REGISTER || load(&is_chosen) || !library->path || !text_holds(library->path, "/libarrow.so") ||
	    !has_known_vtables(library) || !take(&is_chosen))
		return;
	samples = pool_count = 0;
	if (library_layout(library, 0, &layout))
		store(&arrow_library, library);
}

uintptr_t arrow_code(void)
{
	return layout.code.start;
}

void arrow_forget(void)
{
	store(&arrow_library, NULL);
	store(&is_chosen, false);
}

static bool holds_constants(uintptr_t start, size_t words)
{
	const struct span constants = { layout.sealed.start, layout.data.start + layout.data.size - layout.sealed.start };

	return layout.sealed.size && start % WORD == 0 && span_holds(constants, start) &&
	       span_holds(constants, start + words * WORD - 1);
}

/* A vtable's header points to the description of its class, whose second word points to the name. */
static bool is_built_in_pool(const uintptr_t *header)
{
	if (!holds_constants((uintptr_t)header, ARROW_VTABLE_WORDS) || header[0] || !holds_constants(header[1], 2) ||
	    !span_holds(layout.code, header[ARROW_FIRST_FUNCTION]))
		return false;
	const char *name = ((const char *const *)header[1])[1];
	if (!(library_protection(arrow_library, (uintptr_t)name) & PROT_READ))
		return false;
	return text_equal(name, "N5arrow18MimallocMemoryPoolE") || text_equal(name, "N5arrow18JemallocMemoryPoolE");
}

/* The pools are static objects with no symbols. Asking Arrow for them could wait for a lock that the caller holds. */
static void hook_pools(void)
{
	if (!take(&is_busy))
		return;
	const uintptr_t end = layout.data.start + layout.data.size - WORD;
	for (uintptr_t at = layout.data.start & -WORD; at <= end && pool_count < MAX_POOLS; at += WORD) {
		struct arrow_pool *pool = (struct arrow_pool *)at;
		const uintptr_t *header = load(&pool->vtable) - ARROW_VTABLE_HEADER;
		struct arrow_vtable *copy = &vtables[pool_count];

		if (!is_built_in_pool(header))
			continue;
		copy_bytes(copy->words, header, sizeof(copy->words));
		copy_bytes(&copy->real, &header[ARROW_FIRST_FUNCTION], sizeof(copy->real));
		copy_bytes(&copy->words[ARROW_FIRST_FUNCTION], &arrow_hooks, sizeof(arrow_hooks));
		store(&pool->vtable, &copy->words[ARROW_VTABLE_HEADER]);
		add(&pool_count, 1);
	}
	store(&is_busy, false);
}

void arrow_tend(void)
{
	if (likely(!load(&arrow_library)) || load(&pool_count) || load(&samples) > MAX_SAMPLES)
		return;
	const uint32_t count = add(&samples, 1);
	if (!(count & (count - 1)))
		hook_pools();
}

bool arrow_is_calling(uintptr_t caller)
{
	if (likely(!load(&arrow_library)) || !span_holds(layout.code, caller))
		return false;
	if (!load(&pool_count))
		hook_pools();
	return load(&pool_count);
}
