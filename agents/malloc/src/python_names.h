/* Reads the name, the file and the lines of a Python code object. */
#pragma once

#include "python.h"
#include "readable.h"

/*
 * A thread's frames hold references to all that they lead to, and only that thread changes them. So the
 * pointers of a tested version need no probe, once they are seen to be plausible.
 */
INLINE uintptr_t python_read(struct reader *reader, uintptr_t object, size_t offset, size_t bytes)
{
	const uintptr_t address = object + offset;

	if (unlikely(!span_holds(reader->trusted, address) || address & (bytes - 1)))
		return peek(reader, address, bytes);
	return bytes == 1 ? *(const uint8_t *)address :
	       bytes == 2 ? *(const uint16_t *)address :
	       bytes == 4 ? *(const uint32_t *)address :
			    *(const uintptr_t *)address;
}

INLINE uintptr_t python_word(struct reader *reader, uintptr_t object, size_t offset)
{
	return python_read(reader, object, offset, sizeof(uintptr_t));
}

INLINE bool python_has_type(struct reader *reader, uintptr_t object, uintptr_t type)
{
	return object && python_word(reader, object, python.at.object_header - sizeof(type)) == type;
}

/* Tells the recorder what a key stands for. instruction counts units of two bytes, and is -1 before the first. */
bool python_send_name(struct reader *reader, uint64_t key, uintptr_t code, int64_t instruction);
