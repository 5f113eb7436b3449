/* Puts a shim that dlopen loaded where a preloaded one would stand. */
#pragma once

#include "loader.h"

/* Must run in the shim's constructor, where the loader's lock keeps libraries from coming and going. */
void take_over(const struct library *shim);
