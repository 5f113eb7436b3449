/*
 * Loads a JVM's library without starting it, and points its code cache and interpreter at random words.
 * It then allocates from code there, on a stack of random words. It is for x86-64, and JDK 11 or later.
 */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { WORDS = 1024, BYTES = 8 * WORDS, SEGMENT_SHIFT = 7, STACK_WORDS = 256, ROUNDS = 20000 };

struct entry {
	const char *type, *name;
	uint64_t declaration, is_static, offset, address;
};

static const struct entry *entries;
static uint64_t *area;

/* Returns the place of an object's field, or with no object that of a static one. */
static void *field(void *object, const char *type, const char *name)
{
	for (const struct entry *e = entries; e->type; e++)
		if (!strcmp(e->type, type) && !strcmp(e->name, name))
			return (char *)object + e->offset + e->address;
	abort();
}

static void set(void *object, const char *type, const char *name, const void *value)
{
	*(const void **)field(object, type, name) = value;
}

static uint64_t random_word(const uint64_t *stack)
{
	switch (random() % 12) {
	case 0: return (uint64_t)random() << 33 ^ random();
	case 1: return (uintptr_t) "nmethod";
	case 2: return (uintptr_t)&stack[random() % STACK_WORDS];
	case 3 ... 6: return (uint64_t)(random() % 24) << 32 | random() % 24;
	default: return (uintptr_t)&area[random() % (WORDS + 64)]; /* perhaps in the page that cannot be read */
	}
}

int main(int count, char **arguments)
{
	/* It calls its first argument with its second, and has its third as the frame pointer. */
	static const char call[] = "\x55\x48\x89\xd5\x48\x89\xf8\x48\x89\xf7\xff\xd0\x5d\xc3";
	static uint64_t heap[64], list[8], queue[8], *heaps[] = { heap };
	static uint8_t segments[BYTES >> SEGMENT_SHIFT];
	uint64_t stack[STACK_WORDS];

	entries = *(const struct entry **)dlsym(dlopen(arguments[count - 1], RTLD_LAZY), "gHotSpotVMStructs");
	area = mmap(NULL, BYTES + 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	mprotect(area, BYTES, PROT_READ | PROT_WRITE | PROT_EXEC);
	set(field(heap, "CodeHeap", "_memory"), "VirtualSpace", "_low", area);
	set(field(heap, "CodeHeap", "_memory"), "VirtualSpace", "_high", area + WORDS);
	set(field(heap, "CodeHeap", "_segmap"), "VirtualSpace", "_low", segments);
	set(field(heap, "CodeHeap", "_segmap"), "VirtualSpace", "_high", segments + sizeof(segments));
	*(int *)field(heap, "CodeHeap", "_log2_segment_size") = SEGMENT_SHIFT;
	list[0] = 1; /* its length */
	set(list, "GrowableArray<int>", "_data", heaps);
	set(NULL, "CodeCache", "_heaps", list);
	set(queue, "StubQueue", "_stub_buffer", area);
	*(int *)field(queue, "StubQueue", "_buffer_limit") = BYTES / 4;
	set(NULL, "AbstractInterpreter", "_code", queue);
	set(NULL, "StubRoutines", "_call_stub_return_address", area + 1);

	for (int round = 0; round < ROUNDS; round++) {
		for (int i = 0; i < WORDS; i++)
			area[i] = random_word(stack);
		for (int i = 0; i < STACK_WORDS; i++)
			stack[i] = random_word(stack);
		for (size_t i = 0; i < sizeof(segments); i++)
			segments[i] = random() % 16 ? random() % 3 : random();
		void *(*generated)(void *, size_t, void *) = memcpy(&area[random() % (WORDS - 2)], call, sizeof(call));
		free(generated(malloc, 1, &stack[STACK_WORDS / 4]));
	}
	puts("survived");
	return 0;
}
