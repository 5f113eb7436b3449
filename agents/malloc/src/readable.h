/* Says which stack memory can be read without a fault. */
#pragma once

#include "base.h"

/* Returns the readable memory from sp upwards, as far as that is cheaply known. */
struct span readable_stack(uintptr_t sp);

/* Returns the page that holds address, or an empty span if it cannot be read. */
struct span readable_page(uintptr_t address);
