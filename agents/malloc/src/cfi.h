/* Boils a function's call frame information down to one word per return address. */
#pragma once

#include "base.h"

enum rule_kind {
	RULE_GUESS, /* there is no usable information: try the frame pointer */
	/* These three say where the canonical frame address (CFA), the caller's sp, comes from. */
	RULE_FROM_SP,
	RULE_FROM_FP,
	RULE_SAVED_NEAR_FP, /* the function realigned its stack, and fp points at the caller's */
	RULE_SIGNAL,
	RULE_OUTERMOST,
};

union rule {
	struct {
		int32_t cfa_offset;
		int16_t fp_offset; /* from the CFA; 0 if the function leaves fp alone */
		int8_t pc_offset;  /* from the CFA */
		uint8_t kind;
	};
	uint64_t word;
};

#define GUESSED_RULE ((union rule){ .kind = RULE_GUESS })

/* index is the library's .eh_frame_hdr. */
union rule cfi_rule(const uint8_t *index, uintptr_t address);
