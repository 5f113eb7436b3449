#include "hotspot_names.h"

#include "hotspot_structs.h"
#include "managed.h"

enum {
	HAS_LINE_TABLE = 1,   /* among the flags of a ConstMethod */
	LONG_LINE_STEP = 255, /* in a line table, two whole numbers follow */
	MAX_LINE_STEPS = 1 << 16,
	MAX_INLINED = 128,
	FIRST_JDK_WITHOUT_ZEROS = 20,
	NO_BYTECODE = -1,
};

/* Reads a number in HotSpot's UNSIGNED5 encoding, and moves on. */
static uint32_t next_number(struct reader *reader, uintptr_t *at)
{
	const int most_bytes = 5, bits = 6, lowest_continued = 192;
	/* JDK 8 gives HotSpot's own version, which is 25. */
	const bool avoids_zero = !is_jdk_8() && PEEK(reader, int32_t, 0, VM_MAJOR_VERSION) >= FIRST_JDK_WITHOUT_ZEROS;
	uint32_t sum = 0;

	for (int i = 0; i < most_bytes; i++) {
		uint8_t byte = peek(reader, (*at)++, 1);

		sum += (uint32_t)(byte - avoids_zero) << bits * i;
		if (byte < lowest_continued)
			break;
	}
	return sum;
}

static int32_t next_signed_number(struct reader *reader, uintptr_t *at)
{
	uint32_t number = next_number(reader, at);

	return number >> 1 ^ -(number & 1);
}

/* The table follows the bytecodes. It has the steps between pairs of bytecode index and line, which are unsorted. */
static uint32_t find_line(struct reader *reader, uintptr_t constant, uint32_t bytecode)
{
	uint32_t code_bytes = PEEK(reader, uint16_t, constant, CONSTANT_CODE_BYTES);
	uintptr_t at = constant + hotspot_fields[CONSTANT_SIZE] + code_bytes;
	uint32_t start = 0, line = 0, best_start = 0, best_line = 0;

	if (bytecode >= code_bytes || !(PEEK(reader, uint16_t, constant, CONSTANT_FLAGS) & HAS_LINE_TABLE))
		return 0;
	for (uint32_t step, count = 0; count < MAX_LINE_STEPS && (step = peek(reader, at++, 1)); count++) {
		start += step == LONG_LINE_STEP ? (uint32_t)next_signed_number(reader, &at) : step >> 3;
		line += step == LONG_LINE_STEP ? (uint32_t)next_signed_number(reader, &at) : step & 7;
		if (start <= bytecode && start >= best_start) {
			best_start = start;
			best_line = line;
		}
	}
	return best_line;
}

/* The name of a hidden class ends in "+0x" and an address, which differs from run to run and is left out. */
static void append_symbol(struct reader *reader, uintptr_t symbol, struct managed_name *name, size_t most_bytes)
{
	const uintptr_t body = symbol + hotspot_fields[SYMBOL_BODY];
	const size_t length = least(PEEK(reader, uint16_t, symbol, SYMBOL_LENGTH), most_bytes);

	for (size_t i = 0; i < length; i++) {
		char letter = peek(reader, body + i, 1);

		if (letter == '+' && i + 2 < length && peek(reader, body + i + 1, 1) == '0' &&
		    peek(reader, body + i + 2, 1) == 'x')
			return;
		name->text[name->length++] = letter == '/' ? '.' : letter;
	}
}

static uintptr_t pool_entry(struct reader *reader, uintptr_t pool, uint16_t index)
{
	return peek(reader, pool + hotspot_fields[POOL_SIZE] + index * sizeof(uintptr_t), sizeof(uintptr_t));
}

static bool send_method(struct reader *reader, uint64_t key, uint32_t depth, uintptr_t method, uint32_t bytecode)
{
	const size_t part_bytes = MANAGED_NAME_BYTES / 2 - 1;
	const uintptr_t constant = PEEK(reader, uintptr_t, method, METHOD_CONSTANT);
	const uintptr_t pool = PEEK(reader, uintptr_t, constant, CONSTANT_POOL);
	const uintptr_t class = PEEK(reader, uintptr_t, pool, POOL_HOLDER);
	const uint16_t file = has_field(POOL_FILE) ? PEEK(reader, uint16_t, pool, POOL_FILE) :
						     PEEK(reader, uint16_t, class, CLASS_FILE);
	const uint16_t own_name = PEEK(reader, uint16_t, constant, CONSTANT_NAME);
	const uint32_t line = find_line(reader, constant, bytecode);
	struct managed_name name;

	name.length = 0;
	append_symbol(reader, PEEK(reader, uintptr_t, class, CLASS_NAME), &name, MANAGED_NAME_BYTES);
	name.text[name.length++] = '.';
	append_symbol(reader, pool_entry(reader, pool, own_name), &name, part_bytes);
	name.text[name.length++] = 0;
	if (file)
		append_symbol(reader, pool_entry(reader, pool, file), &name, part_bytes);
	return !reader->has_failed && managed_send(key, depth, &name, line);
}

bool hotspot_send_interpreted(uint64_t key, uintptr_t method, uintptr_t bytecode)
{
	struct reader reader = { 0 };
	const uintptr_t code = PEEK(&reader, uintptr_t, method, METHOD_CONSTANT) + hotspot_fields[CONSTANT_SIZE];

	return send_method(&reader, key, 0, method, least(bytecode - code, (uint32_t)NO_BYTECODE));
}

/* Where the parts of a compiled method lie. */
struct parts {
	uintptr_t code;
	uintptr_t pcs, pcs_end; /* the PcDescs, which are sorted and lead from an offset in the code to a scope */
	uintptr_t scopes;	/* each has its caller's scope, its method and its bytecode index */
	uintptr_t metadata;	/* pointers to the methods, among other things */
};

static struct parts find_parts(struct reader *reader, uintptr_t nmethod)
{
#define ADDRESS(field) PEEK(reader, uintptr_t, nmethod, field)
#define OFFSET(field) PEEK(reader, int32_t, nmethod, field)
	const bool is_split = has_field(NMETHOD_IMMUTABLE_DATA);
	const uintptr_t data = is_split ? ADDRESS(NMETHOD_IMMUTABLE_DATA) : nmethod;
	struct parts parts = {
		.code = has_field(BLOB_CODE_BEGIN) ? ADDRESS(BLOB_CODE_BEGIN) : nmethod + OFFSET(BLOB_CODE),
		.pcs = data + OFFSET(NMETHOD_PCS),
		.pcs_end = data + OFFSET(is_split ? NMETHOD_SCOPES : NMETHOD_DEPENDENCIES),
		.scopes = has_field(NMETHOD_SCOPES_BEGIN) ? ADDRESS(NMETHOD_SCOPES_BEGIN) :
							    data + OFFSET(NMETHOD_SCOPES),
	};

	if (has_field(BLOB_MUTABLE_DATA))
		parts.metadata = ADDRESS(BLOB_MUTABLE_DATA) + OFFSET(BLOB_RELOCATION_BYTES);
	else if (is_split)
		parts.metadata = nmethod + OFFSET(BLOB_DATA) + PEEK(reader, uint16_t, nmethod, NMETHOD_METADATA);
	else
		parts.metadata = nmethod + OFFSET(NMETHOD_METADATA);
	return parts;
}

/* Returns 0 where the compiler recorded none, as in the wrapper of a native method. */
static uint32_t find_scope(struct reader *reader, const struct parts *parts, uintptr_t pc)
{
	const size_t stride = hotspot_fields[PC_SIZE];
	const int32_t wanted = pc - parts->code;

	for (size_t low = 0, high = (parts->pcs_end - parts->pcs) / (stride ? stride : 1); low < high;) {
		size_t middle = low + (high - low) / 2;
		int32_t offset = PEEK(reader, int32_t, parts->pcs + middle * stride, PC_OFFSET);

		if (offset == wanted)
			return PEEK(reader, uint32_t, parts->pcs + middle * stride, PC_SCOPE);
		if (offset < wanted)
			low = middle + 1;
		else
			high = middle;
	}
	return 0;
}

bool hotspot_send_compiled(uint64_t key, uintptr_t nmethod, uintptr_t pc)
{
	struct reader reader = { 0 };
	const struct parts parts = find_parts(&reader, nmethod);
	uint32_t scope = find_scope(&reader, &parts, pc);

	if (!scope)
		return send_method(&reader, key, 0, PEEK(&reader, uintptr_t, nmethod, NMETHOD_METHOD), NO_BYTECODE);
	for (uint32_t depth = 0; scope && depth < MAX_INLINED; depth++) {
		uintptr_t at = parts.scopes + scope;

		scope = next_number(&reader, &at);
		/* The index and the bytecode are both stored as 1 more. Bytecode -1 is the method's entry. */
		uintptr_t slot = parts.metadata + (next_number(&reader, &at) - 1) * sizeof(uintptr_t);
		uint32_t bytecode = next_number(&reader, &at);
		if (!send_method(&reader, key, depth, peek(&reader, slot, sizeof(slot)), bytecode ? bytecode - 1 : 0))
			return false;
	}
	return true;
}
