/* What the shim and the recorder agree on. internal/source/malloc/wire is the other half. */
#pragma once

#include "base.h"

#define SETTINGS_VARIABLE "MEMCENSUS_HEAP"
#define STATE_SUFFIX ".state"
/* It is set in a managed key, and in no return address: see managed.h. */
#define MANAGED_KEY_BIT (1ul << 63)

enum {
	WIRE_VERSION = 4,
	MIN_SLOTS = 1024,
	TOKEN_BYTES = 32,
	MODULE_PATH_BYTES = 1024,
	PROCESS_BUCKETS = 256,
	ID_MASK = (1 << 24) - 1, /* process and thread ids in a slot's header */
	FIRST_PROCESS = 1,
	MAIN_THREAD = 0,
	/* A block of this many intervals or more is always recorded. */
	CERTAIN_INTERVALS = 2,
};

/* Sent with the arena's descriptor, if there is one. Executable, directory and arguments follow, each ended by NUL. */
struct hello {
	uint32_t version;
	uint32_t flags;
	char token[TOKEN_BYTES];
	char name[16];
	uint32_t pid, ppid;
	uint64_t start_stack;
	struct span tables;
};

/* The argument of memcensus_attach, which fills in flags, tables and open_arena. */
struct attach_request {
	uint32_t version;
	uint32_t flags;
	uint64_t start_stack;
	struct span tables;
	uint64_t open_arena; /* of the session that is in the way */
	char settings[256];  /* as in SETTINGS_VARIABLE */
	char shim_path[256];
};

enum hello_flag {
	HELLO_BYPASSED = 1,	   /* a malloc ahead of the shim's takes the calls */
	HELLO_OTHER_ALLOCATOR = 2, /* the malloc behind it is not libc's */
	HELLO_ASIDE_SHIFT = 8,	   /* 8 bits from here on are an enum aside */
	HELLO_LINKED_SHIFT = 16,   /* and from here on an enum linked */
};

/* What became of an allocator in the executable. With LINKED_STRIPPED and the two after it, there may be none. */
enum linked {
	LINKED_NONE,
	LINKED_HOOKED,
	LINKED_STRIPPED,
	LINKED_UNREADABLE,
	LINKED_FORBIDDEN,
	LINKED_INLINED,
	LINKED_ODD_CODE,
	LINKED_THREADS,
	LINKED_NO_ROOM,
};

/* What the shim sees of a Python interpreter. */
enum python_state {
	PYTHON_NONE,
	PYTHON_READ,
	PYTHON_OTHER_ALLOCATOR, /* its frames, and not its objects */
	PYTHON_UNKNOWN,
	PYTHON_DEBUG_BUILD,
	PYTHON_FREE_THREADED, /* read, and its objects are in a mimalloc */
};

/* Why the shim does not record in a process. */
enum aside {
	NOT_ASIDE,
	ASIDE_SANITIZER,
	ASIDE_VALGRIND,
	ASIDE_MEMORY_LIMIT,
	ASIDE_LOCK_LIMIT,
	ASIDE_FILE_SIZE_LIMIT,
	ASIDE_DESCRIPTOR_LIMIT,
	ASIDE_NO_BUFFER,
	/* These keep the shim out of a program that is being started. */
	ASIDE_STACK_LIMIT,
	ASIDE_HIDDEN,
	ASIDE_32_BIT,
	ASIDE_PROCESSOR,
};

/* The file whose path is the socket's with STATE_SUFFIX. An arena holds one too, for a process that cannot see that. */
struct recorder_state {
	/* The kernel writes a nonzero time here as it stops or kills the recorder. */
	uint64_t stopped, stopped_nanoseconds;
	uint32_t proven_filters; /* how many seccomp filters the recorder has, if they passed the trial */
	uint32_t may_change_code; /* they also allow the hooking of a linked-in allocator */
};

enum event {
	EVENT_PAYLOAD = 1,  /* 24 more bytes of the event before it */
	EVENT_ALLOCATE,	    /* address, size, stack */
	EVENT_FREE,	    /* address */
	EVENT_REALLOCATING, /* address: a free that EVENT_RESTORE may take back */
	EVENT_RESTORE,	    /* address */
	EVENT_MAP,	    /* address, size, stack. Up to EVENT_REMAPPED, the address has an enum trait added */
	EVENT_UNMAP,	    /* address, size */
	EVENT_UNMAP_FAILED, /* address, size */
	EVENT_OPEN,	    /* address, size, stack: the range has been made accessible */
	EVENT_CLOSE,	    /* address, size */
	EVENT_ADVISE,	    /* address, size */
	EVENT_REMAPPING,    /* address, size: an unmap that one of the next two settles */
	EVENT_REMAP_FAILED,
	EVENT_REMAPPED,	    /* address, size, stack */
	EVENT_ASIDE,	    /* address: the enum aside for which this process records no more */
	EVENT_FILTERED,	    /* it has installed a seccomp filter under which it can start programs */
	EVENT_FORKING,	    /* address: the id that the child will have */
	EVENT_BORN,	    /* address: the parent's id; size: pid */
	EVENT_LEAVING,
	EVENT_LINKED_IN_USE, /* a block from the hooked allocator is about to be recorded, for the first time */
	EVENT_OBJECT,	     /* address, size, stack: a block of Python's own allocator */
	EVENT_PYTHON,	     /* address: an enum python_state */
	/* In these, size is the length of the payload. */
	EVENT_STACK,	   /* address: 1 if cut; stack; return addresses, innermost first */
	EVENT_MODULE,	   /* struct module_record */
	EVENT_THREAD_NAME, /* address: the thread; its name */
	EVENT_KEPT_OUT,	   /* a program is started without the shim. address: the enum aside; stack: its pid; its name */
	EVENT_FRAME,	   /* address: depth << 32 | line; stack: a managed key; the function, NUL, the file */
};

/* What an event says of a mapping, in the bits that its address leaves free. */
enum trait {
	TRAIT_STACKLESS = 1, /* the event has no stack */
	TRAIT_ALLOCATOR = 2, /* malloc made the call */
	TRAIT_CLOSED = 4,    /* it can get no anonymous page until it is opened */
	TRAIT_FILE = 8,
	TRAIT_GROWS_DOWN = 16,
	TRAIT_STAYS = 32, /* mremap leaves the old range mapped */
	TRAIT_LAZY = 64,  /* MADV_FREE */
	TRAIT_DONT_FORK = 128,
	TRAIT_DO_FORK = 256,
	TRAIT_OBJECTS = 512, /* an arena of pymalloc */
};

struct slot {
	uint64_t header; /* from the low end: lap 8 bits, event 8, thread 24, process 24 */
	union {
		struct {
			uint64_t address, size, stack;
		};
		char payload[24];
	};
};

/* The path follows, with no NUL. */
struct module_record {
	struct span span;
	uint64_t bias;
	uint8_t build_id_length;
	uint8_t build_id[39];
};

struct arena {
	_Alignas(128) uint64_t head; /* slots ever reserved */
	_Alignas(128) uint64_t tail; /* slots ever read */
	uint32_t heartbeat;	     /* changes while the recorder is at work */
	uint32_t closed;	     /* the recorder has gone for good */
	uint64_t given_up_at;	     /* 1 more than the heartbeat at which a writer stopped waiting */
	struct recorder_state recorder;
	uint64_t abandoned_until; /* the end of the last reservation that a writer gave up */
	_Alignas(128) uint32_t last_process;
	_Alignas(1024) uint32_t paused[PROCESS_BUCKETS]; /* holds the id of a paused process */
	uint64_t lost[PROCESS_BUCKETS];
	struct slot slots[];
};

_Static_assert(sizeof(struct hello) == 88, "hello");
_Static_assert(sizeof(struct attach_request) == 552, "attach request");
_Static_assert(sizeof(struct slot) == 32, "slot");
_Static_assert(sizeof(struct module_record) == 64, "module record");
_Static_assert(offsetof(struct arena, last_process) == 256, "arena header");
_Static_assert(offsetof(struct arena, slots) == 4096, "arena");
