/* On arm64 the compiler clears structures by calling memset, and the shim links no libc. */
#include "base.h"

INTERNAL void *memset(void *to, int value, size_t size);

void *memset(void *to, int value, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((char *)to)[i] = value;
	return to;
}
