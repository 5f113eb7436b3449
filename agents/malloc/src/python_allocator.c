#include "python_allocator.h"

#include "modules.h"
#include "ring.h"
#include "session.h"
#include "tables.h"

#include <linux/mman.h>

enum {
	LARGEST_PYMALLOC_BLOCK = 512,
	ARENA_BYTES = 1 << 20,
	MAX_PLACES = 12,
	FIRST_MINOR_WITH_MIMALLOC = 13,
	METH_NOARGS = 4,
	/* The raw domain's table, and the copy that the debug hooks keep. */
	USUAL_RAW_TABLES = 2,
};

/*
 * What the debug hooks would pass their calls on to. It is filled in whether or not they are in use, and so
 * tells the built-in functions even while another allocator stands in front of them.
 */
struct debug_tables {
	struct {
		uintptr_t letter;
		struct python_allocator allocator;
	} raw, domains[PYTHON_DOMAINS];
};

struct method {
	const char *name;
	void *(*function)(void *module, void *arguments);
	int flags;
};

struct python_allocator python_real[PYTHON_DOMAINS];
size_t python_largest_block;

static struct {
	uint8_t is_busy;
	uint32_t load; /* the value of python_loads that the rest is about */
	bool is_hooked, is_foreign;
	const struct debug_tables *debug;
	/* Each table of the built-in functions: those in use, and those that tracemalloc or the debug hooks have saved. */
	struct python_allocator *places[MAX_PLACES];
	uint32_t place_count;
	void *(*print_statistics)(void *module, void *arguments);
	uint64_t told; /* a hash of what the recorder was last told */
} state;

static void exchange(void **word, void *from, void *to)
{
	if (load(word) == from)
		swap_if(word, &from, to);
}

#define EXCHANGE(place, from, to, member) exchange((void **)&(place)->member, (from)->member, (to)->member)

/* Releases come first, so that none is missed of a block that was recorded. */
static void exchange_all(const struct python_allocator *from, const struct python_allocator *to)
{
	for (uint32_t i = 0; i < state.place_count; i++)
		for (int domain = 0; domain < PYTHON_DOMAINS; domain++)
			EXCHANGE(state.places[i], &from[domain], &to[domain], free);
	for (uint32_t i = 0; i < state.place_count; i++)
		for (int domain = 0; domain < PYTHON_DOMAINS; domain++)
			EXCHANGE(state.places[i], &from[domain], &to[domain], realloc);
	for (uint32_t i = 0; i < state.place_count; i++)
		for (int domain = 0; domain < PYTHON_DOMAINS; domain++) {
			EXCHANGE(state.places[i], &from[domain], &to[domain], calloc);
			EXCHANGE(state.places[i], &from[domain], &to[domain], malloc);
		}
}

/* sys._debugmallocstats describes pymalloc only if it finds pymalloc's own malloc in place. */
static void *print_statistics(void *module, void *arguments)
{
	const bool may_change = take(&state.is_busy);

	for (uint32_t i = 0; may_change && i < state.place_count; i++)
		EXCHANGE(state.places[i], python_hooks, python_real, malloc);
	void *result = state.print_statistics(module, arguments);
	if (may_change && state.is_hooked)
		exchange_all(python_real, python_hooks);
	if (may_change)
		store(&state.is_busy, false);
	return result;
}

static void wrap_if_statistics(struct method *method, struct span library)
{
	if (method->flags != METH_NOARGS || !span_holds(python.code, (uintptr_t)method->function) ||
	    !span_holds(library, (uintptr_t)method->name) ||
	    !(library_protection(python.library, (uintptr_t)method->name) & PROT_READ) ||
	    !text_equal(method->name, "_debugmallocstats"))
		return;
	state.print_statistics = method->function;
	store(&method->function, print_statistics);
}

static bool is_debug_tables(const struct debug_tables *debug)
{
	return debug->raw.letter == 'r' && debug->domains[0].letter == 'm' && debug->domains[1].letter == 'o';
}

/* Two domains differ under mimalloc, and not under pymalloc. */
static bool are_different(const struct python_allocator *a, const struct python_allocator *b)
{
	return load(&a->malloc) != load(&b->malloc);
}

static bool is_built_in(const struct python_allocator *table)
{
	for (int domain = 0; domain < PYTHON_DOMAINS; domain++)
		if ((table->malloc == python_real[domain].malloc || table->malloc == python_hooks[domain].malloc) &&
		    (table->free == python_real[domain].free || table->free == python_hooks[domain].free))
			return true;
	return false;
}

/* Returns false if there is nothing to hook, as when all requests go to malloc. */
static bool find_real(struct span data)
{
	const uintptr_t *word = (const uintptr_t *)data.start;
	const uintptr_t *last = (const uintptr_t *)(data.start + data.size - sizeof(struct debug_tables));

	while (word <= last && !is_debug_tables((const void *)word))
		word++;
	state.is_foreign = word > last;
	if (state.is_foreign)
		return false;
	const struct debug_tables *debug = (const void *)word;
	const struct python_allocator *memory = &debug->domains[0].allocator, *objects = &debug->domains[1].allocator;
	if (!are_different(objects, &debug->raw.allocator))
		return false;
	state.is_foreign = are_different(memory, objects) != python.is_free_threaded ||
			   !span_holds(python.code, (uintptr_t)objects->malloc);
	if (state.is_foreign)
		return false;
	copy_bytes(&python_real[0], memory, sizeof(*memory));
	copy_bytes(&python_real[1], objects, sizeof(*objects));
	python_largest_block = python.is_free_threaded ? SIZE_MAX : LARGEST_PYMALLOC_BLOCK;
	state.debug = debug;
	return true;
}

/* The tables have no symbols before 3.12, and the function that changes them takes a lock from then on. */
static void find_places(const struct layout *layout)
{
	const struct span data = layout->data, debug = BYTES(state.debug, sizeof(*state.debug));
	const uintptr_t end = data.start + data.size - sizeof(struct python_allocator);
	const struct python_allocator *raw = &state.debug->raw.allocator;
	uint32_t raw_tables = 0;
	bool is_reached = false;

	state.place_count = 0;
	for (uintptr_t at = data.start; at <= end; at += sizeof(uintptr_t)) {
		struct python_allocator *table = (struct python_allocator *)at;

		/* Most words are no address of code, and the hooks are the only such ones that lie elsewhere. */
		if (!span_holds(python.code, (uintptr_t)table->malloc) && table->malloc != python_hooks[0].malloc &&
		    table->malloc != python_hooks[1].malloc)
			continue;
		wrap_if_statistics((struct method *)table, layout->span);
		raw_tables += table->malloc == raw->malloc && table->free == raw->free;
		is_reached |= table->context == &state.debug->domains[1];
		if (is_built_in(table) && state.place_count < MAX_PLACES) {
			state.places[state.place_count++] = table;
			is_reached |= !span_holds(debug, at);
		}
	}
	state.is_foreign = !is_reached && raw_tables <= USUAL_RAW_TABLES;
}

static void hook(void)
{
	struct layout layout;

	if (state.load != python_loads)
		state.debug = NULL;
	state.load = python_loads;
	state.is_hooked = false;
	if (!library_layout(python.library, 0, &layout) || layout.data.size < sizeof(struct debug_tables) ||
	    !(state.debug || find_real(layout.data)))
		return;
	find_places(&layout);
	exchange_all(python_real, python_hooks);
	state.is_hooked = true;
}

void python_start(void)
{
	const struct library *library = loader_is_settled() ? loader_first() : NULL;

	for (; library && !load(&python_state); library = library->next)
		python_notice(library);
	if (!python_is_read() || !take(&state.is_busy))
		return;
	hook();
	store(&state.is_busy, false);
}

void python_unhook(void)
{
	if (!load(&state.is_hooked) || !take(&state.is_busy))
		return;
	exchange_all(python_hooks, python_real);
	state.is_hooked = false;
	store(&state.is_busy, false);
}

/* Where mimalloc is a choice, the tables in use lie just before the debug tables. */
static bool has_chosen_mimalloc(void)
{
	if (python.is_free_threaded || python.minor < FIRST_MINOR_WITH_MIMALLOC)
		return false;
	const struct python_allocator *in_use = (const struct python_allocator *)state.debug - PYTHON_DOMAINS;
	if (in_use[1].context == &state.debug->domains[1])
		return are_different(&state.debug->domains[0].allocator, &state.debug->domains[1].allocator);
	return !in_use[1].context && are_different(&in_use[0], &in_use[1]) &&
	       span_holds(python.code, (uintptr_t)in_use[0].malloc) && span_holds(python.code, (uintptr_t)in_use[1].malloc);
}

static bool needs_hooks(void)
{
	if (state.load != python_loads)
		return true;
	for (uint32_t i = 0; state.is_hooked && i < state.place_count; i++)
		if (load(&state.places[i]->free) == python_real[0].free || load(&state.places[i]->free) == python_real[1].free)
			return true;
	return false;
}

static void renew_hooks(void)
{
	if (!take(&state.is_busy))
		return;
	if (state.load != python_loads)
		hook();
	else if (state.is_hooked)
		exchange_all(python_real, python_hooks);
	store(&state.is_busy, false);
}

void python_tend(void)
{
	enum python_state news = load(&python_state);

	if (likely(news == PYTHON_NONE) || load(&modules_unloading))
		return;
	if (news == PYTHON_READ && unlikely(needs_hooks()))
		renew_hooks();
	if (news == PYTHON_READ && !load(&state.is_busy) && (state.is_foreign || (state.is_hooked && has_chosen_mimalloc())))
		news = PYTHON_OTHER_ALLOCATOR;
	if (news == PYTHON_READ && python.is_free_threaded)
		news = PYTHON_FREE_THREADED;

	const uint64_t told = hash_word(session.seed, news);
	if (load(&state.told) != told && ring_publish(EVENT_PYTHON, news, 0, 0))
		store(&state.told, told);
}

enum trait python_arena_traits(uintptr_t caller, size_t size, int flags)
{
	if (!python_is_read() || !span_holds(python.code, caller) || !load(&state.is_hooked))
		return 0;
	/* PYTHONMALLOC and a second start reset the tables, and the first arena is the first sign of that. */
	if (needs_hooks())
		renew_hooks();
	if (python.is_free_threaded)
		return flags == (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE) ? TRAIT_ALLOCATOR | TRAIT_STACKLESS : 0;
	return flags == (MAP_PRIVATE | MAP_ANONYMOUS) && size == ARENA_BYTES ? TRAIT_OBJECTS | TRAIT_STACKLESS : 0;
}

void python_before_unmap(uintptr_t caller)
{
	if (python_is_read() && span_holds(python.code, caller) && session_is_open() && python.is_finalizing())
		tables_await_visitors();
}
