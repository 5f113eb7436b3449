#include "python_layout.h"

enum {
	OLDEST_MINOR = 10,
	FIRST_PUBLISHING_MINOR = 13,
	NEWEST_TESTED_MINOR = 14,
	FINAL_RELEASE = 0xf,
	WORD = sizeof(uintptr_t),
	/* The published offsets take up fewer words than this, and no structure that is read here has more bytes. */
	PUBLISHED_WORDS = 256,
	LARGEST_STRUCTURE = 1024,
};

/* These versions publish no offsets, and keep them for all of their final releases. */
static const struct python_offsets fixed[FIRST_PUBLISHING_MINOR - OLDEST_MINOR] = {
	{
		.thread_id = 176, .thread_frame = 24, .thread_c_frame = 48, .c_frame_previous = 8,
		.frame_previous = 24, .frame_code = 32, .frame_instruction = 96,
		.code_file = 104, .code_name = 112, .code_lines = 120, .code_first_line = 40, .code_instructions = 176,
		.object_header = 16, .ascii_text = 48, .other_text = 72, .text_kind_bit = 2,
	},
	{
		.thread_id = 152, .thread_c_frame = 56, .c_frame_frame = 8, .c_frame_previous = 16,
		.frame_previous = 48, .frame_code = 32, .frame_instruction = 56, .frame_owner = 69,
		.code_file = 112, .code_name = 128, .code_lines = 136, .code_first_line = 72,
		.code_first_traced = 168, .code_instructions = 184,
		.object_header = 16, .ascii_text = 48, .other_text = 72, .text_kind_bit = 2,
	},
	{
		.thread_id = 136, .thread_c_frame = 56, .c_frame_frame = 0, .c_frame_previous = 8,
		.frame_previous = 8, .frame_code = 0, .frame_instruction = 56, .frame_owner = 70,
		.code_file = 112, .code_name = 128, .code_lines = 136, .code_first_line = 68,
		.code_first_traced = 176, .code_instructions = 192,
		.object_header = 16, .ascii_text = 40, .other_text = 56, .text_kind_bit = 2,
	},
};

/* The start of _Py_DebugOffsets, and of three of its sections. Releases add sections, and fields at their ends. */
struct published {
	char cookie[8];
	uint64_t version, is_free_threaded;
};

struct published_thread {
	uint64_t size, previous, next, interpreter, frame, id;
};

struct published_frame {
	uint64_t size, previous, code, instruction, locals, owner, stack_pointer, copy;
};

struct published_code {
	uint64_t size, file, name, qualified_name, lines, first_line, arguments, names, kinds, instructions, copies;
};

/* A program that embeds the interpreter may hold the copy of a variable that is in use. */
static uintptr_t find_variable(const struct library *library, const char *name)
{
	return (uintptr_t)(library_function(loader_first(), name) ?: library_function(library, name));
}

static bool is_thread_section(const void *words)
{
	const struct published_thread *thread = words;

	return thread->previous == 0 && thread->next == WORD && thread->interpreter == 2 * WORD &&
	       thread->frame > thread->interpreter && thread->frame < thread->size && thread->size < LARGEST_STRUCTURE;
}

static bool is_frame_section(const void *words)
{
	const struct published_frame *frame = words;

	return frame->code == 0 && frame->previous == WORD && frame->instruction > WORD &&
	       frame->instruction < frame->owner && frame->owner < frame->locals && frame->locals <= frame->size &&
	       frame->size < LARGEST_STRUCTURE;
}

static bool is_code_section(const void *words)
{
	const struct published_code *code = words;

	return code->name == code->file + WORD && code->qualified_name == code->name + WORD &&
	       code->lines == code->qualified_name + WORD && code->first_line < code->file &&
	       code->lines < code->instructions && code->instructions <= code->size && code->size < LARGEST_STRUCTURE;
}

/* Sections move from one release to the next, so each is known by its content. Exactly one place must fit. */
static const void *find_section(const struct published *published, bool (*fits)(const void *))
{
	const uint64_t *words = (const uint64_t *)published, *found = NULL;

	for (const uint64_t *word = words; word < words + PUBLISHED_WORDS; word++) {
		if (!fits(word))
			continue;
		if (found)
			return NULL;
		found = word;
	}
	return found;
}

static bool read_published(const struct published *published, uint64_t version, struct python *python)
{
	if (!published || !text_after(published->cookie, "xdebugpy") || published->version != version)
		return false;
	const struct published_thread *thread = find_section(published, is_thread_section);
	const struct published_frame *frame = find_section(published, is_frame_section);
	const struct published_code *code = find_section(published, is_code_section);
	if (!thread || !frame || !code)
		return false;

	python->is_free_threaded = published->is_free_threaded;
	/* From 3.14 on, each thread of a free-threaded build runs its own copy of a function's instructions. */
	const bool has_copies = python->is_free_threaded && python->minor > FIRST_PUBLISHING_MINOR;
	const uint16_t header = python->is_free_threaded ? 4 * WORD : 2 * WORD;
	python->at = (struct python_offsets){
		.thread_frame = thread->frame, .frame_previous = frame->previous, .frame_code = frame->code,
		.frame_instruction = frame->instruction, .frame_owner = frame->owner,
		.frame_copy = has_copies ? frame->copy : 0, .code_copies = has_copies ? code->copies : 0,
		.code_file = code->file, .code_name = code->qualified_name, .code_lines = code->lines,
		.code_first_line = code->first_line, .code_instructions = code->instructions,
		.object_header = header, .ascii_text = header + 3 * WORD, .other_text = header + 5 * WORD,
		.text_kind_bit = has_copies ? 8 : 2,
	};
	/* These two only refine the result, and have no fixed place among the published offsets. */
	if (!python->is_untested) {
		python->at.thread_id = thread->id;
		python->at.code_first_traced = code->instructions - (has_copies ? 3 : 2) * WORD;
	}
	return true;
}

static bool find_offsets(const struct library *library, struct python *python)
{
	const uint64_t *version = (const uint64_t *)find_variable(library, "Py_Version");

	/* Py_Version came with 3.11, and Py_NewRef with 3.10. */
	if (version ? *version >> 24 != 3 : !library_symbol(library, "Py_NewRef"))
		return false;
	python->minor = version ? *version >> 16 & 0xff : OLDEST_MINOR;
	python->is_untested = python->minor > NEWEST_TESTED_MINOR;
	python->grouping = least(python->minor - OLDEST_MINOR, BY_ENTRY_FRAMES);
	if (python->minor >= FIRST_PUBLISHING_MINOR)
		return read_published((const struct published *)find_variable(library, "_PyRuntime"), *version, python);
	if (python->minor < OLDEST_MINOR || (version && (*version >> 4 & 0xf) != FINAL_RELEASE))
		return false;
	python->at = fixed[python->minor - OLDEST_MINOR];
	return true;
}

static uintptr_t size_of_instances(const struct python *python, uintptr_t type)
{
	return type ? *(const uintptr_t *)(type + python->at.object_header + TYPE_SIZE) : 0;
}

enum python_state python_describe(const struct library *library, struct python *python)
{
	struct layout layout;

	if (!library_symbol(library, "_PyEval_EvalFrameDefault"))
		return library_symbol(library, "pypy_main_startup") ? PYTHON_UNKNOWN : PYTHON_NONE;
	if (library_symbol(library, "_Py_NegativeRefcount"))
		return PYTHON_DEBUG_BUILD;
	*python = (struct python){
		.library = library,
		.code_type = find_variable(library, "PyCode_Type"),
		.text_type = find_variable(library, "PyUnicode_Type"),
		.bytes_type = find_variable(library, "PyBytes_Type"),
		.own_thread = library_function(library, "PyGILState_GetThisThreadState"),
		.running_thread = library_function(library, "PyThreadState_GetUnchecked") ?:
					  library_function(library, "_PyThreadState_UncheckedGet"),
		.is_finalizing = library_function(library, "Py_IsFinalizing") ?: library_function(library, "_Py_IsFinalizing"),
	};
	if (!python->own_thread || !python->running_thread || !python->is_finalizing ||
	    !library_layout(library, 0, &layout) || !find_offsets(library, python))
		return PYTHON_UNKNOWN;
	python->code = layout.code;

	/* The types know their own sizes. A str ends in one more pointer, and bytes have a size, a hash and a NUL. */
	const bool agrees = size_of_instances(python, python->code_type) == python->at.code_instructions &&
			    size_of_instances(python, python->text_type) == python->at.other_text + sizeof(void *) &&
			    size_of_instances(python, python->bytes_type) == python->at.object_header + 2u * WORD + 1;
	if (!agrees)
		return PYTHON_UNKNOWN;
	/* A library that another thread is loading may not have been relocated yet. */
	const uintptr_t name = *(const uintptr_t *)(python->code_type + python->at.object_header + TYPE_NAME);
	return span_holds(layout.span, name) ? PYTHON_READ : PYTHON_NONE;
}
