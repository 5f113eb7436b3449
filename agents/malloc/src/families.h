/* The names by which allocators are known in a program's symbols. */
#pragma once

#include "hooks_linked.h"

enum family { JEMALLOC, MIMALLOC, TCMALLOC, FAMILY_COUNT };

/* A set has a bit for each family. */
typedef unsigned family_set;

/* Returns the families that a function proves present, and with all of their entry points in the same table. */
family_set families_proven_by(const char *name);

/* False for most names of which the tests below know nothing. */
bool families_may_know(const char *name);

/* True for a function that gets the allocator its memory, and that it calls through a pointer. */
bool families_is_supplier(const char *name);

/* Returns the shape of an entry point, or SHAPE_COUNT for another function. */
enum shape families_shape(family_set present, const char *name);

/* True for a function that the entry points' quick paths fall back on, and for a compiler's copy of an entry point. */
bool families_is_inner(family_set present, const char *name);

/* True for an entry point whose tail calls go to inner functions, which finds those where they have no names. */
bool families_ends_in_inner(family_set present, const char *name);

/* True for a function that is no entry point, but may call an inner one. */
bool families_is_own(family_set present, const char *name);
