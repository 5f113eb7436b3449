#include "real.h"

INTERNAL const Elf64_Dyn _DYNAMIC[];
IMPORT int *__errno_location(void);

static void find_then_free(void *block)
{
	real_find_all();
	real.free(block);
}

/* free has no slow path in which to look for the others. */
struct real_functions real = { .free = find_then_free };
struct real_allocator real_allocator;
struct span real_mapper;

const struct library *late_shim;
static const struct library *shim, *last_initial;

struct takeover takeovers[MAX_TAKEOVERS];
size_t takeover_count;

/* After take_over the loader's tables give hooks. Returns what a hook stands in front of, or else the function. */
static void *behind_hook(void *function)
{
	for (const struct takeover *t = takeovers; t < takeovers + takeover_count; t++)
		if (function == t->hook)
			return t->original;
	return function;
}

/* Searches from first to last, or to the end if last is NULL. */
static void *search(const struct library *first, const struct library *last, const char *name,
		    const struct library **owner)
{
	for (*owner = first; *owner; *owner = (*owner)->next) {
		void *function = *owner == shim ? NULL : library_function(*owner, name);
		if (function || *owner == last)
			return behind_hook(function);
	}
	return NULL;
}

/* A preloaded shim forwards to what follows it. One that dlopen added comes last, and starts over. */
static void *find_next(const char *name, const struct library **owner)
{
	return search(late_shim ? loader_first() : shim->next, last_initial, name, owner);
}

/* A runtime that gcc has linked statically exports only what it takes over from libc. */
static bool is_sanitizer(const struct library *library)
{
	return library_symbol(library, "__sanitizer_get_allocated_size") ||
	       (library_symbol(library, "mprobe") && library_symbol(library, "pthread_create") &&
		!library_symbol(library, "gnu_get_libc_version"));
}

static bool is_valgrind(const struct library *library)
{
	return library->path && text_holds(library->path, "/vgpreload_core-");
}

static enum aside find_checker(void)
{
	for (const struct library *library = loader_first(); library; library = library->next) {
		if (is_sanitizer(library))
			return ASIDE_SANITIZER;
		if (is_valgrind(library))
			return ASIDE_VALGRIND;
	}
	return NOT_ASIDE;
}

static void describe_allocator(void)
{
	const struct library *first, *next;
	struct layout layout;

	search(loader_first(), last_initial, "malloc", &first);
	find_next("malloc", &next);
	real_allocator.is_glibc = library_function(next, "gnu_get_libc_version");
	if (first != next || next == loader_first())
		real_allocator.flags |= HELLO_BYPASSED;
	if (!library_function(next, "__libc_start_main")) {
		real_allocator.flags |= HELLO_OTHER_ALLOCATOR;
		real_allocator.library = next;
		if (library_layout(next, 0, &layout))
			real_allocator.span = layout.span;
	}
}

static void describe_mapper(void)
{
	const struct library *library;
	struct layout layout;

	if (find_next("mmap", &library) && !library_function(library, "__libc_start_main") &&
	    library_layout(library, 0, &layout))
		real_mapper = layout.span;
}

void real_find_all(void)
{
	const struct library *owner;

	for (const struct library *library = loader_first(); library; library = library->next) {
		if (library->dynamic == _DYNAMIC)
			shim = library;
		last_initial = library;
	}
	/* Preloaded libraries come before libc. */
	if (search(loader_first(), shim, "__libc_start_main", &owner) && owner != loader_first())
		late_shim = last_initial = shim;
#define FIND(result, name, ...) real.name = find_next(#name, &owner);
	REAL_FUNCTIONS(FIND)
#undef FIND
	real_allocator.own_realloc = library_function(loader_first(), "realloc");
	real_allocator.own_free = library_function(loader_first(), "free");
	describe_allocator();
	describe_mapper();
	real_allocator.checker = find_checker();
	store(&real_allocator.found, true);
}

int last_error(void)
{
	return *__errno_location();
}

void lazy_search(struct lazy *lazy)
{
	const struct library *owner;

	real_require();
	lazy->function = find_next(lazy->name, &owner);
	lazy->is_allocator = lazy->function && !is_checked() && library_function(owner, "malloc");
	store(&lazy->searched, true);
}

void *lazy_find_anywhere(struct lazy *lazy)
{
	const struct library *owner;

	return lazy_find(lazy) ? lazy->function : search(last_initial, NULL, lazy->name, &owner);
}
