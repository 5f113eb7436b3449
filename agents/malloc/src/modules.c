#include "modules.h"

#include "arch.h"
#include "arrow.h"
#include "hotspot_structs.h"
#include "nap.h"
#include "python.h"
#include "ring.h"
#include "session.h"

/* glibc 2.35 and later answer this without a lock. */
struct found_object {
	uint64_t flags;
	uintptr_t start, end;
	const struct library *library;
	uint64_t unused[12];
};
IMPORT int _dl_find_object(uintptr_t address, struct found_object *result);

enum { REMEMBERED = 512 };

uint64_t modules_epoch;
uint32_t modules_unloading;

/* Threads that are walking the loader's list, which dlclose must not free under them. */
static uint32_t walkers;
/* Lossy sets of hashes. What falls out is merely reported, or waited for, once more. */
static uint64_t announced[REMEMBERED], familiar[REMEMBERED];
/* The ring position just past the last unfamiliar module. */
static uint64_t unread_until;

static uint64_t file_identity(const struct library *library, const struct layout *layout)
{
	uint64_t hash = 1;

	for (const char *letter = library->path; letter && *letter; letter++)
		hash = hash_word(hash, *letter);
	for (size_t i = 0; i < layout->build_id_length; i++)
		hash = hash_word(hash, layout->build_id[i]);
	return hash;
}

void modules_note_initial(void)
{
	struct layout layout;

	for (const struct library *library = loader_first(); library; library = library->next) {
		if (!library_layout(library, 0, &layout))
			continue;
		uint64_t identity = file_identity(library, &layout);
		familiar[identity % REMEMBERED] = identity;
		hotspot_notice(library);
		arrow_notice(library);
	}
}

static NOINLINE bool publish(const struct library *library, const struct layout *layout)
{
	struct module_record record;
	/* An empty path stands for the executable. */
	size_t length = library == loader_first() ? 0 : text_length(library->path, MODULE_PATH_BYTES);

	record.span = layout->span;
	record.bias = library->bias;
	record.build_id_length = layout->build_id_length <= sizeof(record.build_id) ? layout->build_id_length : 0;
	for (size_t i = 0; i < sizeof(record.build_id); i++)
		record.build_id[i] = i < record.build_id_length ? layout->build_id[i] : 0;
	return ring_publish_payload(EVENT_MODULE, 0, 0, BYTES(&record, sizeof(record)), BYTES(library->path, length));
}

static enum module_search announce(const struct library *library, const struct layout *layout, uint64_t epoch)
{
	uint64_t key = hash_word(hash_word(hash_word(epoch, 1), layout->span.start), layout->span.size);

	if (load(&announced[key % REMEMBERED]) == key)
		return MODULE_FOUND;
	if (!publish(library, layout))
		return MODULE_TRY_LATER;
	store(&announced[key % REMEMBERED], key);
	hotspot_notice(library);
	python_notice(library);
	arrow_notice(library);

	/* The system's libraries will still be there when the recorder gets to them. */
	if (library->path && (text_after(library->path, "/usr/") || text_after(library->path, "/lib")))
		return MODULE_FOUND;
	uint64_t identity = file_identity(library, layout);
	if (__atomic_exchange_n(&familiar[identity % REMEMBERED], identity, __ATOMIC_RELAXED) != identity)
		store(&unread_until, load(&session.arena->head));
	return MODULE_FOUND;
}

static const struct library *walk_to(uintptr_t address, struct layout *layout)
{
	const struct library *library = loader_first();

	while (library && !(library_layout(library, 0, layout) && span_holds(layout->span, address)))
		library = library->next;
	return library;
}

enum module_search modules_find(uintptr_t address, uint64_t epoch, struct layout *layout)
{
	if (_dl_find_object) {
		struct found_object found;

		if (_dl_find_object(address, &found) ||
		    !(library_layout(found.library, found.start, layout) || library_layout(found.library, 0, layout)))
			return MODULE_NONE;
		return announce(found.library, layout, epoch);
	}
	add(&walkers, 1);
	bool safe = !add(&modules_unloading, 0) && loader_is_settled();
	const struct library *library = safe ? walk_to(address, layout) : NULL;
	add(&walkers, -1);
	if (!library)
		return safe ? MODULE_NONE : MODULE_TRY_LATER;
	return announce(library, layout, epoch);
}

void modules_await_collector(void)
{
	if (session_is_open())
		ring_await(load(&unread_until));
}

void modules_forget(void)
{
	add(&modules_epoch, 1);
}

void modules_before_unload(void)
{
	/* A walk takes microseconds; the limit is for a walker that will never finish. */
	const int most_naps = 100;

	modules_await_collector();
	add(&modules_unloading, 1);
	for (int i = 0; i < most_naps && load(&walkers); i++)
		nap();
}

/* Without _dl_find_object this walks the loader's list, which another dlclose may be changing. */
static bool is_unloaded(const struct library *library, uintptr_t address)
{
	struct found_object found;
	struct layout layout;

	if (_dl_find_object)
		return _dl_find_object(address, &found) || found.library != library;
	add(&walkers, 1);
	bool is_gone = add(&modules_unloading, 0) == 1 && loader_is_settled() && walk_to(address, &layout) != library;
	add(&walkers, -1);
	return is_gone;
}

void modules_after_unload(void)
{
	if (python_is_read() && is_unloaded(python.library, python.code.start))
		python_forget();
	if (load(&arrow_library) && is_unloaded(arrow_library, arrow_code()))
		arrow_forget();
	modules_forget();
	count_down(&modules_unloading);
}

void modules_after_fork(void)
{
	/* The threads that these counted did not come along. */
	if (modules_unloading)
		modules_forget();
	modules_unloading = walkers = 0;
}
