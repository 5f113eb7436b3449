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
