/* Tells the recorder which Java methods and lines a frame stands for. Both return false if they could not. */
#pragma once

#include "base.h"

/* bytecode is the address of the instruction, or 0 in a native method. */
bool hotspot_send_interpreted(uint64_t key, uintptr_t method, uintptr_t bytecode);

/* It includes the methods that are inlined at pc. */
bool hotspot_send_compiled(uint64_t key, uintptr_t nmethod, uintptr_t pc);
