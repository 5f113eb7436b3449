/* The hooks on the entry points that jemalloc, tcmalloc and mimalloc add. */
#pragma once

#include "loader.h"

/* Hooks the entry points that are special to the allocator. */
void redirect_allocator_extensions(const struct library *allocator);
