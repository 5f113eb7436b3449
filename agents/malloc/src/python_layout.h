/* Recognizes a CPython interpreter, and says where its structures keep what a stack needs. */
#pragma once

#include "loader.h"
#include "wire.h"

/* How the frames of one call of the evaluator are told from those of the next. */
enum python_grouping {
	ONE_FRAME_A_CALL, /* 3.10 */
	BY_C_FRAMES,	  /* 3.11: each call has a record on the C stack that points to its innermost frame */
	BY_ENTRY_FRAMES,  /* from 3.12: each call begins with a frame of no function, which lies on the C stack */
};

/* Each is an offset in bytes. Those that a version lacks are 0. */
struct python_offsets {
	uint16_t thread_id, thread_frame, thread_c_frame;
	uint16_t c_frame_frame, c_frame_previous;
	uint16_t frame_previous, frame_code, frame_instruction, frame_owner, frame_copy;
	uint16_t code_file, code_name, code_lines, code_first_line, code_first_traced, code_copies, code_instructions;
	uint16_t object_header, ascii_text, other_text;
	uint16_t text_kind_bit; /* in a str's state, where its kind and the flags "compact" and "ascii" begin */
};

struct python {
	struct python_offsets at;
	enum python_grouping grouping;
	uint32_t minor;
	bool is_free_threaded;
	/* It is newer than any that was tested, so no pointer of its own is followed without a probe. */
	bool is_untested;
	const struct library *library;
	struct span code;
	uintptr_t code_type, text_type, bytes_type;
	/* None of these locks or allocates. */
	uintptr_t (*own_thread)(void), (*running_thread)(void);
	int (*is_finalizing)(void);
};

/* Where tp_name, tp_basicsize and tp_dealloc lie in a type, after the object's header. */
enum { TYPE_NAME = 8, TYPE_SIZE = 16, TYPE_DESTRUCTOR = 32 };

/* Returns PYTHON_NONE if the library is no interpreter, and PYTHON_READ once python has been filled in. */
enum python_state python_describe(const struct library *library, struct python *python);
