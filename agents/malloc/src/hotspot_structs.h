/*
 * Reads a HotSpot JVM's structures through the table that it exports for debuggers. Every read is
 * checked, so a structure that is being changed, or is of an unknown version, cannot cause a fault.
 */
#pragma once

#include "loader.h"
#include "readable.h"

/* Each names a field, or with SIZE the size of a type. The comments give the JDKs that have it, if not all do. */
enum field {
	VM_MAJOR_VERSION, INTERPRETER, QUEUE_BUFFER, QUEUE_LIMIT, CALL_STUB_RETURN,
	HEAP_MEMORY, HEAP_SEGMENTS, HEAP_SEGMENT_SHIFT, SPACE_LOW, SPACE_HIGH, BLOCK_SIZE,
	BLOB_NAME, BLOB_FRAME_WORDS, BLOB_DATA, NMETHOD_METHOD, NMETHOD_ID, NMETHOD_STUBS,
	NMETHOD_ORIGINAL_PC, NMETHOD_PCS, PC_SIZE, PC_OFFSET, PC_SCOPE,
	METHOD_CONSTANT, CONSTANT_SIZE, CONSTANT_POOL, CONSTANT_FLAGS, CONSTANT_CODE_BYTES, CONSTANT_NAME,
	POOL_SIZE, POOL_HOLDER, CLASS_NAME, SYMBOL_LENGTH, SYMBOL_BODY, ARRAY_LENGTH, ARRAY_DATA,
	FIRST_OPTIONAL_FIELD,
	ONLY_CODE_HEAP = FIRST_OPTIONAL_FIELD, /* 8 */
	CODE_HEAPS,			       /* from 9 */
	BLOB_CODE_BEGIN,		       /* 9 to 22 */
	BLOB_CODE,			       /* the others */
	BLOB_MUTABLE_DATA,		       /* from 25 */
	BLOB_RELOCATION_BYTES,		       /* 8, and from 23 */
	NMETHOD_METADATA,		       /* to 24 */
	NMETHOD_SCOPES_BEGIN,		       /* 9 to 22 */
	NMETHOD_SCOPES,			       /* the others */
	NMETHOD_DEPENDENCIES,		       /* to 22 */
	NMETHOD_IMMUTABLE_DATA,		       /* from 23 */
	CLASS_FILE,			       /* to 14 */
	POOL_FILE,			       /* from 15 */
	FIELD_COUNT
};

/* The address of a static field, the offset of any other, or a size. */
INTERNAL uintptr_t hotspot_fields[FIELD_COUNT];

INLINE bool has_field(enum field field)
{
	return hotspot_fields[field] != UINTPTR_MAX;
}

INLINE bool is_jdk_8(void)
{
	return has_field(ONLY_CODE_HEAP);
}

#define PEEK(reader, type, object, field) ((type)peek(reader, (object) + hotspot_fields[field], sizeof(type)))

/* Remembers the library if it is a JVM. */
void hotspot_notice(const struct library *library);

bool hotspot_is_noticed(void);

/* Fills hotspot_fields, and returns false if one that is not optional is missing. */
bool hotspot_read_fields(void);
