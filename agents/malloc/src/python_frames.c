#include "python_frames.h"

#include "arch.h"
#include "managed.h"
#include "modules.h"
#include "python_names.h"
#include "sampler.h"
#include "tables.h"

IMPORT unsigned long pthread_self(void);

enum {
	WORD = sizeof(uintptr_t),
	INSTRUCTION_BYTES = 2,
	OWNED_BY_GENERATOR = 1,
	FIRST_OWNER_OF_ENTRIES = 3,
	/* From 3.14 on, the low bits of a frame's reference to its code say whether that is counted. */
	REFERENCE_TAGS = 7,
	/* Frames that give no key, such as those that are being set up, must not make a walk endless. */
	MAX_GROUP_STEPS = 2 * MAX_FRAMES,
};

INLINE uint8_t owner_of(struct reader *reader, uintptr_t frame)
{
	return python_read(reader, frame, python.at.frame_owner, 1);
}

INLINE bool is_entry(struct reader *reader, uintptr_t frame)
{
	return python.grouping == BY_ENTRY_FRAMES && owner_of(reader, frame) >= FIRST_OWNER_OF_ENTRIES;
}

static void find_anchor(struct python_walk *walk)
{
	uintptr_t frame = walk->frame;

	if (!frame || python.grouping != BY_ENTRY_FRAMES) {
		walk->anchor = frame ? walk->c_frame : 0;
		return;
	}
	int steps = 0;
	for (; frame && !is_entry(&walk->reader, frame) && steps < MAX_GROUP_STEPS; steps++)
		frame = python_word(&walk->reader, frame, python.at.frame_previous);
	walk->anchor = steps < MAX_GROUP_STEPS ? frame : 0;
}

/* The thread's state may have been deleted by another thread, and its memory used again. */
static uintptr_t find_thread(struct reader *reader, bool is_attached)
{
	/* A library's thread-local storage may be allocated at its first use. */
	const uint64_t countdown = sampler_suspend();
	const uintptr_t thread = is_attached ? python.running_thread() : python.own_thread();

	sampler_resume(countdown);
	if (!thread || is_attached || !python.at.thread_id || !pthread_self)
		return thread;
	return python_word(reader, thread, python.at.thread_id) == pthread_self() ? thread : 0;
}

bool python_walk_begin(struct python_walk *walk, bool is_attached)
{
	const struct span anywhere = { PAGE_BYTES, (1ul << ADDRESS_BITS) - PAGE_BYTES };
	struct reader *reader = &walk->reader;

	walk->frame = walk->anchor = walk->c_frame = walk->is_cut = 0;
	/* The library that is being unloaded may be the interpreter. */
	if (!python_is_read() || (load(&modules_unloading) && python.library != loader_first()) || python.is_finalizing())
		return false;
	reader->trusted = python.is_untested ? (struct span){ 0 } : anywhere;
	reader->probes = reader->has_failed = 0;
	const uintptr_t thread = find_thread(reader, is_attached);
	if (!thread)
		return false;

	const uintptr_t c_frame = python.at.thread_c_frame ? python_word(reader, thread, python.at.thread_c_frame) : 0;
	uintptr_t frame = python.at.thread_frame ? python_word(reader, thread, python.at.thread_frame) : 0;
	/* Finalizing frees the states of the other threads, so what was read counts only if that has not begun. */
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	if (python.is_finalizing())
		return false;
	if (!python.at.thread_frame && c_frame)
		frame = python_word(reader, c_frame, python.at.c_frame_frame);
	walk->frame = frame;
	walk->c_frame = c_frame;
	find_anchor(walk);
	return frame;
}

static int64_t instruction_of(struct reader *reader, uintptr_t frame, uintptr_t code)
{
	if (python.grouping == ONE_FRAME_A_CALL)
		return (int32_t)python_read(reader, frame, python.at.frame_instruction, 4);

	const uint32_t copy = python.at.frame_copy ? python_read(reader, frame, python.at.frame_copy, 4) : 0;
	uintptr_t first = code + python.at.code_instructions;
	/* The list of copies starts with its length. */
	if (copy)
		first = python_word(reader, python_word(reader, code, python.at.code_copies), (1 + (size_t)copy) * WORD);
	return (int64_t)(python_word(reader, frame, python.at.frame_instruction) - first) / INSTRUCTION_BYTES;
}

/* Tracebacks leave out a frame that has not reached its first line, and so its caller gets what it allocates. */
static bool is_being_set_up(struct reader *reader, uintptr_t frame, uintptr_t code, int64_t instruction)
{
	return python.at.code_first_traced &&
	       instruction < (int32_t)python_read(reader, code, python.at.code_first_traced, 4) &&
	       owner_of(reader, frame) != OWNED_BY_GENERATOR;
}

/* Returns false if the walk cannot go on. key is 0 for a frame that is left out. */
static bool find_key(struct reader *reader, uintptr_t frame, uint64_t *key)
{
	const uintptr_t code = python_word(reader, frame, python.at.frame_code) & ~(uintptr_t)REFERENCE_TAGS;

	*key = 0;
	if (!python_has_type(reader, code, python.code_type))
		return false;
	const int64_t instruction = instruction_of(reader, frame, code);
	if (is_being_set_up(reader, frame, code, instruction))
		return true;

	/* An import changes the file's name in code that was compiled elsewhere. */
	uint64_t identity = hash_word(hash_word(python_loads, code), python_word(reader, code, python.at.code_file));
	identity = hash_word(identity, (uint64_t)python_code_generation(code) << 32 | (uint32_t)instruction);
	const uint64_t found = managed_key(identity);
	if (!managed_is_sent(found)) {
		/* Sending may wait for the recorder, and for longer than a finalizing thread waits for this one. */
		if (!python_send_name(reader, found, code, instruction) || python.is_finalizing())
			return false;
		managed_note_sent(found);
	}
	*key = found;
	return !reader->has_failed;
}

uintptr_t *python_take_group(struct python_walk *walk, uintptr_t *next, const uintptr_t *last)
{
	struct reader *reader = &walk->reader;
	uintptr_t frame = walk->frame, end = 0;

	if (python.grouping != BY_ENTRY_FRAMES && walk->c_frame)
		walk->c_frame = python_word(reader, walk->c_frame, python.at.c_frame_previous);
	if (python.grouping == ONE_FRAME_A_CALL)
		end = python_word(reader, frame, python.at.frame_previous);
	else if (python.grouping == BY_C_FRAMES && walk->c_frame)
		end = python_word(reader, walk->c_frame, python.at.c_frame_frame);

	for (int steps = 0; frame && frame != end; steps++) {
		const bool ends_group = is_entry(reader, frame);
		uint64_t key = 0;

		if (!ends_group && (next >= last || steps == MAX_GROUP_STEPS || !find_key(reader, frame, &key))) {
			walk->is_cut = true;
			frame = 0;
			break;
		}
		if (key)
			*next++ = key;
		frame = python_word(reader, frame, python.at.frame_previous);
		if (ends_group)
			break;
	}
	walk->frame = frame;
	find_anchor(walk);
	return next;
}
