/* Boils a function's call frame information down to one word per return address. */
#pragma once

#include "arch.h"

enum rule_kind {
	RULE_GUESS, /* there is no usable information: try the frame pointer */
	/* These three say where the canonical frame address (CFA), the caller's sp, comes from. */
	RULE_FROM_SP,
	RULE_FROM_FP,
	RULE_SAVED_NEAR_FP, /* the function realigned its stack, and fp points at the caller's */
	RULE_SIGNAL,
	RULE_OUTERMOST,
	RULE_IN_LINK_REGISTER, /* like RULE_FROM_SP, but the return address has not been saved */
};

#define GUESSED_RULE ((union rule){ .kind = RULE_GUESS })

/* index is the library's .eh_frame_hdr. */
union rule cfi_rule(const uint8_t *index, uintptr_t address);

/* A function, or a part of one that lies apart. Its span is empty if there is none. */
struct function {
	struct span span;
	uint32_t number; /* in the index */
};

/* For these three the index may be NULL. */
uint32_t cfi_function_count(const uint8_t *index);
struct span cfi_function_by_number(const uint8_t *index, uint32_t number);
struct function cfi_function(const uint8_t *index, uintptr_t address);
