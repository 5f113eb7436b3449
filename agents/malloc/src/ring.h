/*
 * Writes events to the arena. Any thread, forked child or signal handler may
 * write at any time; the order of reservations is the order of events.
 * Call these only between visit_begin and visit_end.
 */
#pragma once

#include "wire.h"

#define BYTES(pointer, size) ((struct span){ (uintptr_t)(pointer), size })
#define NO_BYTES BYTES(NULL, 0)

/* Both return false if the event was dropped, and then count the loss. The payload is head and then rest. */
bool ring_publish(enum event event, uint64_t address, uint64_t size, uint64_t stack);
bool ring_publish_payload(enum event event, uint64_t address, uint64_t stack, struct span head, struct span rest);

void ring_count_loss(void);

/* True while the ring is full and the recorder has been given up on. */
bool ring_is_stuck(void);

/* Waits until the recorder has read everything before position, unless it has stalled. */
void ring_await(uint64_t position);
