/* Runs the shim's deep work elsewhere when the program's stack may be too small for it. */
#pragma once

#include "base.h"

/* For visitors of the tables. Returns false, with nothing done, if no stack could be switched to safely. */
bool on_spare_stack(void (*work)(void *), void *argument);
