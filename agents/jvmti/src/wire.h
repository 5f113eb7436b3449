// What the agent and the recorder say to each other. The other half is
// internal/source/runtime/jvm/jvmti/tracker/wire.go.
//
// A record is a header, some 64-bit words, and then texts that each end in a zero
// byte. Numbers are in the machine's order, and times are CLOCK_MONOTONIC in ns.
#pragma once

#include <stdint.h>

enum { WIRE_VERSION = 1 };

struct record_header {
	uint8_t kind, text_count;
	uint16_t word_count;
	uint32_t size; // of what follows
};

enum record_kind {
	RECORD_HELLO = 1, // version, pid; token
	RECORD_FAILURE,   // ; cause
	RECORD_STATUS,    // command's serial, events lost, bytes allocated and bytes seen in full mode

	// Contexts. Each comes before the first event that has its key.
	RECORD_THREAD, // key; name
	RECORD_CLASS,  // key, loader's number or 0; signature, loader's signature
	RECORD_METHOD, // key, then (first bytecode index << 32 | line) for each line; class, name, file
	RECORD_MODULE, // key, an address in it; path
	RECORD_STACK,  // key, whether it is cut, then innermost first (method, bytecode index) or (module, address)

	// Events.
	RECORD_ALLOCATE,  // time, tag, stack, thread, class, size, array length or -1, interval
	RECORD_FREE,      // time, tag
	RECORD_PAUSE,     // start, end
	RECORD_REFERENCE, // time, handle, stack, thread, class, size, array length or -1, whether it is weak
	RECORD_DELETE,    // time, handle
};

enum { INTERVAL_OFF = -1 };

// Every command is answered with a RECORD_STATUS, after all that happened before it.
struct command {
	uint64_t serial;
	int64_t interval; // mean bytes between samples; 0 for all, or INTERVAL_OFF
};

// What Agent_OnAttach returns.
enum { ATTACH_DONE, ATTACH_BUSY, ATTACH_UNREACHABLE, ATTACH_UNSUPPORTED };
