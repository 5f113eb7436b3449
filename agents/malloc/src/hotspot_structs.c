#include "hotspot_structs.h"

#include "arch.h"

/* Far above what any JVM has, which is about 800. */
enum { MAX_ENTRIES = 4096 };

/* An entry of gHotSpotVMStructs, and one of gHotSpotVMTypes. Both lists end with a null type. */
struct field_entry {
	uintptr_t type, name, declaration, is_static, offset, address;
};

struct type_entry {
	uintptr_t type, parent, kinds[2], size;
};

/* A field that has moved or been renamed is listed again. An empty name asks for the type's size. */
static const struct {
	uint8_t field;
	char type[21], name[26];
} wanted[] = {
	{ VM_MAJOR_VERSION, "Abstract_VM_Version", "_vm_major_version" },
	{ INTERPRETER, "AbstractInterpreter", "_code" },
	{ QUEUE_BUFFER, "StubQueue", "_stub_buffer" },
	{ QUEUE_LIMIT, "StubQueue", "_buffer_limit" },
	{ CALL_STUB_RETURN, "StubRoutines", "_call_stub_return_address" },
	{ ONLY_CODE_HEAP, "CodeCache", "_heap" },
	{ CODE_HEAPS, "CodeCache", "_heaps" },
	{ ARRAY_LENGTH, "GenericGrowableArray", "_len" },
	{ ARRAY_LENGTH, "GrowableArrayBase", "_len" },
	{ ARRAY_DATA, "GrowableArray<int>", "_data" },
	{ HEAP_MEMORY, "CodeHeap", "_memory" },
	{ HEAP_SEGMENTS, "CodeHeap", "_segmap" },
	{ HEAP_SEGMENT_SHIFT, "CodeHeap", "_log2_segment_size" },
	{ SPACE_LOW, "VirtualSpace", "_low" },
	{ SPACE_HIGH, "VirtualSpace", "_high" },
	{ BLOCK_SIZE, "HeapBlock", "" },
	{ BLOB_NAME, "CodeBlob", "_name" },
	{ BLOB_FRAME_WORDS, "CodeBlob", "_frame_size" },
	{ BLOB_CODE_BEGIN, "CodeBlob", "_code_begin" },
	{ BLOB_CODE, "CodeBlob", "_code_offset" },
	{ BLOB_DATA, "CodeBlob", "_data_offset" },
	{ BLOB_MUTABLE_DATA, "CodeBlob", "_mutable_data" },
	{ BLOB_RELOCATION_BYTES, "CodeBlob", "_relocation_size" },
	{ NMETHOD_METHOD, "nmethod", "_method" },
	{ NMETHOD_METHOD, "CompiledMethod", "_method" },
	{ NMETHOD_ID, "nmethod", "_compile_id" },
	{ NMETHOD_STUBS, "nmethod", "_stub_offset" },
	{ NMETHOD_ORIGINAL_PC, "nmethod", "_orig_pc_offset" },
	{ NMETHOD_METADATA, "nmethod", "_metadata_offset" },
	{ NMETHOD_PCS, "nmethod", "_scopes_pcs_offset" },
	{ NMETHOD_SCOPES, "nmethod", "_scopes_data_offset" },
	{ NMETHOD_SCOPES_BEGIN, "CompiledMethod", "_scopes_data_begin" },
	{ NMETHOD_DEPENDENCIES, "nmethod", "_dependencies_offset" },
	{ NMETHOD_IMMUTABLE_DATA, "nmethod", "_immutable_data" },
	{ PC_SIZE, "PcDesc", "" },
	{ PC_OFFSET, "PcDesc", "_pc_offset" },
	{ PC_SCOPE, "PcDesc", "_scope_decode_offset" },
	{ METHOD_CONSTANT, "Method", "_constMethod" },
	{ CONSTANT_SIZE, "ConstMethod", "" },
	{ CONSTANT_POOL, "ConstMethod", "_constants" },
	{ CONSTANT_FLAGS, "ConstMethod", "_flags" },
	{ CONSTANT_FLAGS, "ConstMethod", "_flags._flags" },
	{ CONSTANT_CODE_BYTES, "ConstMethod", "_code_size" },
	{ CONSTANT_NAME, "ConstMethod", "_name_index" },
	{ POOL_SIZE, "ConstantPool", "" },
	{ POOL_HOLDER, "ConstantPool", "_pool_holder" },
	{ POOL_FILE, "ConstantPool", "_source_file_name_index" },
	{ CLASS_FILE, "InstanceKlass", "_source_file_name_index" },
	{ CLASS_NAME, "Klass", "_name" },
	{ SYMBOL_LENGTH, "Symbol", "_length" },
	{ SYMBOL_BODY, "Symbol", "_body" },
};

uintptr_t hotspot_fields[FIELD_COUNT];

/* The addresses of the variables that point to the two lists. */
static uintptr_t field_list, type_list;

void hotspot_notice(const struct library *library)
{
	uintptr_t fields = (uintptr_t)library_function(library, "gHotSpotVMStructs");

	if (fields) {
		store(&type_list, (uintptr_t)library_function(library, "gHotSpotVMTypes"));
		store(&field_list, fields);
	}
}

bool hotspot_is_noticed(void)
{
	return load(&field_list);
}

/* name is 0 for the size of a type. */
static void keep_if_wanted(struct reader *reader, uintptr_t type, uintptr_t name, uintptr_t value)
{
	const char initial = peek(reader, type, 1);

	for (size_t i = 0; i < COUNT(wanted); i++)
		if (wanted[i].type[0] == initial && peek_is_text(reader, type, wanted[i].type) &&
		    (name ? peek_is_text(reader, name, wanted[i].name) : !wanted[i].name[0]))
			hotspot_fields[wanted[i].field] = value;
}

#define COLUMN(entry, column) peek(&reader, (uintptr_t)&(entry)->column, sizeof(uintptr_t))

bool hotspot_read_fields(void)
{
	struct reader reader = { 0 };
	const struct field_entry *field = (const void *)peek(&reader, load(&field_list), sizeof(field));
	const struct type_entry *type = (const void *)peek(&reader, load(&type_list), sizeof(type));

	for (size_t i = 0; i < FIELD_COUNT; i++)
		hotspot_fields[i] = UINTPTR_MAX;
	/* Of an offset and an address, the one that does not apply is 0. */
	for (size_t i = 0; i < MAX_ENTRIES && COLUMN(field, type); i++, field++)
		keep_if_wanted(&reader, COLUMN(field, type), COLUMN(field, name),
			       COLUMN(field, offset) + COLUMN(field, address));
	for (size_t i = 0; i < MAX_ENTRIES && COLUMN(type, type); i++, type++)
		keep_if_wanted(&reader, COLUMN(type, type), 0, COLUMN(type, size));
	for (size_t i = 0; i < FIRST_OPTIONAL_FIELD; i++)
		if (!has_field(i))
			return false;
	return !reader.has_failed;
}
