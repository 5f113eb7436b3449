/* The hooks that those on the C++ operators fall back on. */
#pragma once

#include "base.h"

EXPORT void *malloc(size_t size);
EXPORT void *aligned_alloc(size_t alignment, size_t size);
EXPORT void free(void *block);
