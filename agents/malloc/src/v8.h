/*
 * Gets the JavaScript stack for the bytes of an ArrayBuffer in Node. V8 has to allocate to name a stack,
 * which most callers of malloc cannot bear. One that asks for an ArrayBuffer's bytes can: V8 itself
 * collects garbage there. So Node's allocator of ArrayBuffers is hooked, just to mark that place.
 */
#pragma once

#include "managed.h"

/* Hooks the allocator, if the process is Node and exports all that is needed. */
void v8_prepare(void);

/* Returns the JavaScript callers of an allocation for which self.buffer_bytes was set. Call it during a visit. */
struct script_callers v8_callers(void);
