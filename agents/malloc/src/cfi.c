#include "cfi.h"

/* Pointer encodings, call frame instructions and expression operators of DWARF. */
enum { PE_ULEB = 1, PE_U2, PE_U4, PE_U8, PE_SLEB = 9, PE_S2, PE_S4, PE_S8, PE_PC_RELATIVE = 0x10, PE_DATA_RELATIVE = 0x30 };
enum {
	CFA_NOP, CFA_SET_LOC, CFA_ADVANCE_1, CFA_ADVANCE_2, CFA_ADVANCE_4, CFA_OFFSET_EXTENDED,
	CFA_RESTORE_EXTENDED, CFA_UNDEFINED, CFA_SAME_VALUE, CFA_REGISTER, CFA_REMEMBER_STATE,
	CFA_RESTORE_STATE, CFA_DEF_CFA, CFA_DEF_CFA_REGISTER, CFA_DEF_CFA_OFFSET, CFA_DEF_CFA_EXPRESSION,
	CFA_EXPRESSION, CFA_OFFSET_EXTENDED_SF, CFA_DEF_CFA_SF, CFA_DEF_CFA_OFFSET_SF, CFA_VAL_OFFSET,
	CFA_VAL_OFFSET_SF, CFA_VAL_EXPRESSION, CFA_NEGATE_RA_STATE = 0x2d, CFA_GNU_ARGS_SIZE,
	CFA_ADVANCE = 0x40, CFA_OFFSET = 0x80, CFA_RESTORE = 0xc0,
};
enum { OP_DEREF = 0x06, OP_BREG0 = 0x70 };

/* Past its end a reader gives zeros. */
struct reader {
	const uint8_t *at, *end;
};

static uint64_t read_fixed(struct reader *reader, int size)
{
	uint64_t value = 0;

	for (int i = 0; i < size && reader->at < reader->end; i++)
		value |= (uint64_t)*reader->at++ << 8 * i;
	return value;
}

static uint64_t read_leb(struct reader *reader, bool is_signed)
{
	uint64_t value = 0, byte;
	int shift = 0;

	do {
		byte = read_fixed(reader, 1);
		value |= (byte & 0x7f) << shift;
		shift += 7;
	} while (byte & 0x80 && shift < 64);
	return is_signed && byte & 0x40 && shift < 64 ? value | UINT64_MAX << shift : value;
}

static uint64_t read_unsigned(struct reader *reader)
{
	return read_leb(reader, false);
}

static int64_t read_signed(struct reader *reader)
{
	return read_leb(reader, true);
}

static uintptr_t read_pointer(struct reader *reader, uint8_t encoding)
{
	uintptr_t base = (encoding & 0x70) == PE_PC_RELATIVE ? (uintptr_t)reader->at : 0;

	switch (encoding & 0x0f) {
	case PE_ULEB: return base + read_unsigned(reader);
	case PE_SLEB: return base + read_signed(reader);
	case PE_U2: return base + read_fixed(reader, 2);
	case PE_S2: return base + (int16_t)read_fixed(reader, 2);
	case PE_U4: return base + read_fixed(reader, 4);
	case PE_S4: return base + (int32_t)read_fixed(reader, 4);
	default: return base + read_fixed(reader, 8);
	}
}

/* Reads a length, and returns a reader of that many of the following bytes. */
static struct reader read_block(struct reader *reader)
{
	uint64_t length = read_unsigned(reader), left = reader->end - reader->at;
	const uint8_t *start = reader->at;

	reader->at += length < left ? length : left;
	return (struct reader){ start, reader->at };
}

static struct reader open_entry(const uint8_t *entry)
{
	uint32_t length = *(const uint32_t *)entry;

	/* No linker writes the 64-bit form that this length announces. */
	return (struct reader){ entry + 4, entry + 4 + (length == UINT32_MAX ? 0 : length) };
}

/* The rows of .eh_frame_hdr. They hold distances from its start. */
struct table {
	const struct {
		int32_t function, entry;
	} *rows;
	uint32_t count;
};

static struct table open_index(const uint8_t *index)
{
	if (!index || index[0] != 1 || index[2] != PE_U4 || index[3] != (PE_DATA_RELATIVE | PE_S4))
		return (struct table){ 0 };
	struct reader reader = { index + 4, index + 16 };
	read_pointer(&reader, index[1]);
	uint32_t count = read_fixed(&reader, 4);
	return (struct table){ (const void *)reader.at, count };
}

/* Returns the number of the last function that starts at or before address, or else one that no function has. */
static uint32_t search_index(const uint8_t *index, uintptr_t address)
{
	const struct table table = open_index(index);
	uint32_t low = 0, high = table.count;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;
		if ((uintptr_t)index + table.rows[middle].function <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low - 1;
}

/* What the functions of one compilation unit have in common: a CIE. */
struct common {
	uint64_t code_factor, pc_register;
	int64_t data_factor;
	uint8_t pointer_encoding;
	bool augmented, is_signal;
	struct reader instructions;
};

static bool read_common(const uint8_t *entry, struct common *common)
{
	struct reader reader = open_entry(entry);

	*common = (struct common){ 0 };
	read_fixed(&reader, 4);
	uint8_t version = read_fixed(&reader, 1);
	const char *augmentation = (const char *)reader.at;
	if (version != 1 && version != 3)
		return false;
	while (read_fixed(&reader, 1))
		;
	common->code_factor = read_unsigned(&reader);
	common->data_factor = read_signed(&reader);
	common->pc_register = version == 1 ? read_fixed(&reader, 1) : read_unsigned(&reader);
	common->augmented = *augmentation == 'z';
	if (common->augmented) {
		struct reader data = read_block(&reader);
		while (*++augmentation) {
			switch (*augmentation) {
			case 'R': common->pointer_encoding = read_fixed(&data, 1); break;
			case 'P': read_pointer(&data, read_fixed(&data, 1)); break;
			case 'L': read_fixed(&data, 1); break;
			case 'S': common->is_signal = true; break;
			}
		}
	}
	common->instructions = reader;
	return !*augmentation;
}

/* Where a register was saved: an offset from the CFA, or one of these. */
enum { UNCHANGED = 0, UNDEFINED = INT32_MAX, ELSEWHERE = INT32_MAX - 1 };
/* What the CFA is based on: a register's number, or one of these. */
enum { BASE_SAVED_NEAR_FP = -1, BASE_UNKNOWN = -2 };

struct row {
	int32_t cfa_base, cfa_offset, fp, pc;
};

struct machine {
	const struct common *common;
	uintptr_t location;
	struct row row, initial, remembered[8];
	size_t depth;
};

static void set_saved(struct machine *machine, uint64_t reg, int32_t place)
{
	if (reg == DWARF_FP)
		machine->row.fp = place;
	else if (reg == machine->common->pc_register)
		machine->row.pc = place;
}

static void restore_saved(struct machine *machine, uint64_t reg)
{
	set_saved(machine, reg, reg == DWARF_FP ? machine->initial.fp : machine->initial.pc);
}

/* Understands the one expression that compilers emit: the word at fp + offset. */
static void define_cfa_by(struct row *row, struct reader expression)
{
	bool near_fp = read_fixed(&expression, 1) == OP_BREG0 + DWARF_FP;

	row->cfa_offset = read_signed(&expression);
	near_fp &= read_fixed(&expression, 1) == OP_DEREF && expression.at == expression.end;
	row->cfa_base = near_fp ? BASE_SAVED_NEAR_FP : BASE_UNKNOWN;
}

/* Runs an instruction whose first operand is a register. */
static bool run_on_register(struct machine *machine, uint8_t opcode, uint64_t reg, struct reader *code)
{
	int64_t factor = machine->common->data_factor;
	struct row *row = &machine->row;

	switch (opcode) {
	case CFA_OFFSET:
	case CFA_OFFSET_EXTENDED: set_saved(machine, reg, read_unsigned(code) * factor); break;
	case CFA_OFFSET_EXTENDED_SF: set_saved(machine, reg, read_signed(code) * factor); break;
	case CFA_RESTORE:
	case CFA_RESTORE_EXTENDED: restore_saved(machine, reg); break;
	case CFA_UNDEFINED: set_saved(machine, reg, UNDEFINED); break;
	case CFA_SAME_VALUE: set_saved(machine, reg, UNCHANGED); break;
	case CFA_REGISTER:
	case CFA_VAL_OFFSET:
	case CFA_VAL_OFFSET_SF: read_unsigned(code), set_saved(machine, reg, ELSEWHERE); break;
	case CFA_EXPRESSION:
	case CFA_VAL_EXPRESSION: read_block(code), set_saved(machine, reg, ELSEWHERE); break;
	case CFA_DEF_CFA: row->cfa_base = reg, row->cfa_offset = read_unsigned(code); break;
	case CFA_DEF_CFA_SF: row->cfa_base = reg, row->cfa_offset = read_signed(code) * factor; break;
	case CFA_DEF_CFA_REGISTER: row->cfa_base = reg; break;
	default: return false;
	}
	return true;
}

static bool run_one(struct machine *machine, struct reader *code)
{
	const struct common *common = machine->common;
	uint8_t opcode = read_fixed(code, 1);

	if ((opcode & 0xc0) == CFA_ADVANCE) {
		machine->location += (opcode & 0x3f) * common->code_factor;
		return true;
	}
	if (opcode & 0xc0)
		return run_on_register(machine, opcode & 0xc0, opcode & 0x3f, code);
	switch (opcode) {
	case CFA_NOP: break;
	case CFA_SET_LOC: machine->location = read_pointer(code, common->pointer_encoding); break;
	case CFA_ADVANCE_1: machine->location += read_fixed(code, 1) * common->code_factor; break;
	case CFA_ADVANCE_2: machine->location += read_fixed(code, 2) * common->code_factor; break;
	case CFA_ADVANCE_4: machine->location += read_fixed(code, 4) * common->code_factor; break;
	case CFA_DEF_CFA_OFFSET: machine->row.cfa_offset = read_unsigned(code); break;
	case CFA_DEF_CFA_OFFSET_SF: machine->row.cfa_offset = read_signed(code) * common->data_factor; break;
	case CFA_DEF_CFA_EXPRESSION: define_cfa_by(&machine->row, read_block(code)); break;
	case CFA_GNU_ARGS_SIZE: read_unsigned(code); break;
#if HAS_LINK_REGISTER
	case CFA_NEGATE_RA_STATE: break; /* every return address has its signature removed */
#endif
	case CFA_REMEMBER_STATE:
		if (machine->depth == COUNT(machine->remembered))
			return false;
		machine->remembered[machine->depth++] = machine->row;
		break;
	case CFA_RESTORE_STATE:
		if (!machine->depth)
			return false;
		machine->row = machine->remembered[--machine->depth];
		break;
	default: return run_on_register(machine, opcode, read_unsigned(code), code);
	}
	return true;
}

static bool run_until(struct machine *machine, struct reader code, uintptr_t address)
{
	while (code.at < code.end && machine->location <= address)
		if (!run_one(machine, &code))
			return false;
	return true;
}

/* The unwinder checks only the ends of a frame, so its saved registers must lie between them. */
static bool is_in_frame(struct row row, int32_t offset)
{
	return offset <= -(int32_t)sizeof(uintptr_t) && (row.cfa_base == BASE_SAVED_NEAR_FP || offset >= -(int64_t)row.cfa_offset);
}

static union rule rule_for(struct row row)
{
	union rule rule = { .cfa_offset = row.cfa_offset, .pc_offset = row.pc };

	if (row.pc == UNDEFINED)
		return (union rule){ .kind = RULE_OUTERMOST };
#if HAS_LINK_REGISTER
	if (rule.cfa_offset != row.cfa_offset)
		return GUESSED_RULE;
	if (row.pc == UNCHANGED && row.fp == UNCHANGED && row.cfa_base == DWARF_SP)
		return (union rule){ .kind = RULE_IN_LINK_REGISTER, .cfa_offset = row.cfa_offset };
#endif
	if (!is_in_frame(row, row.pc) || arch_pc_offset(rule.pc_offset) != row.pc)
		return GUESSED_RULE;
	if (is_in_frame(row, row.fp))
		arch_set_fp_offset(&rule, row.fp);
	switch (row.cfa_base) {
	case DWARF_SP: rule.kind = RULE_FROM_SP; break;
	case DWARF_FP: rule.kind = RULE_FROM_FP; break;
	case BASE_SAVED_NEAR_FP: rule.kind = RULE_SAVED_NEAR_FP; break;
	default: return GUESSED_RULE;
	}
	return rule;
}

/* Returns a function's span, which may be empty, and leaves reader at the rest of its entry. */
static struct span open_function(const uint8_t *index, uint32_t number, struct common *common, struct reader *reader)
{
	const struct table table = open_index(index);
	struct span function = { 0 };

	if (number >= table.count)
		return function;
	const uint8_t *entry = index + table.rows[number].entry;
	*reader = open_entry(entry);
	uint32_t distance_to_common = read_fixed(reader, 4);
	if (!distance_to_common || !read_common(entry + 4 - distance_to_common, common))
		return function;
	function.start = read_pointer(reader, common->pointer_encoding);
	function.size = read_pointer(reader, common->pointer_encoding & 0x0f);
	return function;
}

uint32_t cfi_function_count(const uint8_t *index)
{
	return open_index(index).count;
}

struct span cfi_function_by_number(const uint8_t *index, uint32_t number)
{
	struct common common;
	struct reader reader;

	return open_function(index, number, &common, &reader);
}

struct function cfi_function(const uint8_t *index, uintptr_t address)
{
	const uint32_t number = search_index(index, address);
	const struct span span = cfi_function_by_number(index, number);

	return span_holds(span, address) ? (struct function){ span, number } : (struct function){ 0 };
}

union rule cfi_rule(const uint8_t *index, uintptr_t address)
{
	struct common common;
	struct machine machine;
	struct reader reader;
	const struct span function = open_function(index, search_index(index, address), &common, &reader);

	if (!span_holds(function, address))
		return GUESSED_RULE;
	if (common.is_signal)
		return (union rule){ .kind = RULE_SIGNAL };
	if (common.augmented)
		read_block(&reader);

	machine.common = &common;
	machine.location = function.start;
	machine.depth = 0;
	machine.row = machine.initial = (struct row){ .cfa_base = BASE_UNKNOWN };
	if (!run_until(&machine, common.instructions, address))
		return GUESSED_RULE;
	machine.initial = machine.row;
	return run_until(&machine, reader, address) ? rule_for(machine.row) : GUESSED_RULE;
}
