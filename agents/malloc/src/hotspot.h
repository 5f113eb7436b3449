/*
 * Steps through the frames of a HotSpot JVM on the calling thread's own stack. It only reads: the JVM is
 * never called, so the thread may be in any state and hold any lock, and no safepoint can wait for it.
 */
#pragma once

#include "arch.h"

/* To be called when generated code is seen. If there is a JVM, it has started by then. */
void hotspot_prepare(void);

/*
 * If the registers are those of a frame of the JVM, this makes them its caller's and returns true. frame
 * is then a managed key, or the pc if the method has no name, or 0 for a stub. stack is safe to read.
 */
bool hotspot_step(struct registers *at, struct span stack, uintptr_t *frame);
