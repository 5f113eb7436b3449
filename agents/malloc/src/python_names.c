#include "python_names.h"

#include "managed.h"

enum { WORD = sizeof(uintptr_t), NO_LINE = 0, LONGEST_UTF8 = 4 };

/* The kinds of entry in a line table from 3.11 on. Those below ONE_LINE stay on the line before. */
enum { ONE_LINE = 10, NO_COLUMNS = 13, LONG_FORM = 14, NO_LOCATION = 15, STARTS_ENTRY = 0x80 };

static size_t put_utf8(char *out, uint32_t letter)
{
	static const uint8_t leads[] = { 0, 0xc0, 0xe0, 0xf0 };
	const bool is_surrogate = letter >> 11 == 0xd800 >> 11;

	/* A NUL would end the name, and a surrogate stands for a byte of a file's name that was not UTF-8. */
	if (!letter || is_surrogate)
		letter = 0xfffd;
	const size_t more = (letter >= 0x80) + (letter >= 0x800) + (letter >= 0x10000);
	out[0] = leads[more] | letter >> 6 * more;
	for (size_t i = 1; i <= more; i++)
		out[i] = 0x80 | (letter >> 6 * (more - i) & 0x3f);
	return more + 1;
}

/* Of a text that is too long it keeps the end, which says most about a path or a qualified name. */
static bool append_text(struct reader *reader, uintptr_t text, struct managed_name *name)
{
	const uint32_t kind_mask = 7, compact = 8, ascii = 16;

	/* Only a subclass of str is not compact, and then the name is left empty. */
	if (!python_has_type(reader, text, python.text_type))
		return !python.is_untested;
	const uint64_t length = python_word(reader, text, python.at.object_header);
	const uint32_t state = python_read(reader, text, python.at.object_header + 2 * WORD, 4) >> python.at.text_kind_bit;
	const size_t width = state & kind_mask;
	if (!(state & compact) || (width != 1 && width != 2 && width != 4))
		return !python.is_untested;

	const uintptr_t letters = text + (state & ascii ? python.at.ascii_text : python.at.other_text);
	char encoded[LONGEST_UTF8];
	uint64_t first = length;
	for (size_t bytes = 0; first && !reader->has_failed; first--) {
		bytes += put_utf8(encoded, python_read(reader, letters, (first - 1) * width, width));
		if (bytes >= MANAGED_NAME_BYTES)
			break;
	}
	for (; first < length && !reader->has_failed; first++)
		name->length += put_utf8(name->text + name->length, python_read(reader, letters, first * width, width));
	return !python_read(reader, letters, length * width, width);
}

struct line_table {
	struct reader *reader;
	uintptr_t next, end;
};

static uint8_t peek_byte(const struct line_table *table)
{
	return table->next < table->end ? python_read(table->reader, table->next, 0, 1) : 0;
}

static uint8_t take_byte(struct line_table *table)
{
	const uint8_t byte = peek_byte(table);

	table->next++;
	return byte;
}

static bool has_more(const struct line_table *table)
{
	return table->next < table->end && !table->reader->has_failed;
}

/* The table of 3.10 is pairs: so many bytes of instructions, and the change of line. */
static int64_t line_in_pairs(struct line_table *table, int64_t line, int64_t instruction)
{
	for (int64_t covered = 0; has_more(table);) {
		covered += take_byte(table);
		const int8_t change = take_byte(table);

		if (change != INT8_MIN)
			line += change;
		if (covered > 2 * instruction)
			return change == INT8_MIN ? NO_LINE : line;
	}
	return NO_LINE;
}

/* A number comes in groups of six bits, lowest first, and has its sign in the lowest bit. */
static int64_t take_signed(struct line_table *table)
{
	const uint8_t continues = 0x40;
	uint64_t value = 0;

	for (int shift = 0; shift < 32; shift += 6) {
		const uint8_t byte = take_byte(table);

		value |= (uint64_t)(byte & (continues - 1)) << shift;
		if (!(byte & continues))
			break;
	}
	return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* A table of an untested version counts only if it covers exactly the function's instructions. */
static int64_t line_in_locations(struct line_table *table, int64_t line, int64_t instruction, int64_t instructions)
{
	int64_t covered = 0, found = NO_LINE;

	while (has_more(table) && (covered <= instruction || python.is_untested)) {
		const uint8_t first = take_byte(table), kind = first >> 3 & 15;

		if (kind == NO_COLUMNS || kind == LONG_FORM)
			line += take_signed(table);
		else if (kind >= ONE_LINE && kind != NO_LOCATION)
			line += kind - ONE_LINE;
		if (covered <= instruction)
			found = kind == NO_LOCATION ? NO_LINE : line;
		covered += (first & 7) + 1;
		while (has_more(table) && !(peek_byte(table) & STARTS_ENTRY))
			table->next++;
	}
	return covered > instruction && (!python.is_untested || covered == instructions) ? found : NO_LINE;
}

static int64_t find_line(struct reader *reader, uintptr_t code, int64_t instruction)
{
	const size_t header = python.at.object_header;
	const int32_t first_line = python_read(reader, code, python.at.code_first_line, 4);
	const uintptr_t bytes = python_word(reader, code, python.at.code_lines);

	if (instruction < 0)
		return first_line;
	if (!python_has_type(reader, bytes, python.bytes_type))
		return NO_LINE;
	struct line_table table = { reader, bytes + header + 2 * WORD, 0 };
	table.end = table.next + python_word(reader, bytes, header);
	if (python.grouping == ONE_FRAME_A_CALL)
		return line_in_pairs(&table, first_line, instruction);
	return line_in_locations(&table, first_line, instruction, python_word(reader, code, header));
}

bool python_send_name(struct reader *reader, uint64_t key, uintptr_t code, int64_t instruction)
{
	struct managed_name name;

	name.length = 0;
	if (!append_text(reader, python_word(reader, code, python.at.code_name), &name))
		return false;
	name.text[name.length++] = 0;
	if (!append_text(reader, python_word(reader, code, python.at.code_file), &name))
		return false;
	const int64_t line = find_line(reader, code, instruction);
	return !reader->has_failed && managed_send(key, 0, &name, line);
}
