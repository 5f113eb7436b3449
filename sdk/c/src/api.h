/* ---- The process ---- */

/*
 * Lets recorders of the same user, and root, find this process. type is its role,
 * such as "worker", or NULL. Returns 0 or an errno value, EALREADY if it has been
 * started. The program can carry on either way.
 *
 * A child of fork keeps the providers, but is no client until it calls this itself.
 */
int memcensus_start(const char *type);

/*
 * Sends the last events and disconnects, within a second. exit() calls it. The
 * providers are kept for another start.
 */
void memcensus_stop(void);

/* ---- Providers and hooks ---- */

typedef struct memcensus_report memcensus_report;
typedef struct memcensus_registration memcensus_registration;

/*
 * A provider describes a part of the program's memory. It is called for each dump
 * on one of the client's threads, perhaps beside other providers but never beside
 * itself. The report and its nodes last until it returns, and are for one thread
 * at a time.
 */
typedef void memcensus_provider(memcensus_report *report, void *context);

/* A hook drops what the program can do without. It runs as a provider does. */
typedef void memcensus_hook(void *context);

/*
 * These work before and after memcensus_start. The name appears in messages; one
 * that is taken gets a number. They return NULL if nothing was registered.
 */
memcensus_registration *memcensus_register(const char *name, memcensus_provider *provider, void *context);
memcensus_registration *memcensus_on_minimize(const char *name, memcensus_hook *hook, void *context);

/*
 * Waits for a call that is under way, so that its context can then be freed: do
 * not hold a lock that the call takes. A provider may unregister itself. NULL is ignored.
 */
void memcensus_unregister(memcensus_registration *registration);

/* ---- Reports ---- */

typedef enum memcensus_detail {
	MEMCENSUS_BACKGROUND, /* only counters that are at hand */
	MEMCENSUS_LIGHT,      /* totals; asked about once a second */
	MEMCENSUS_DETAILED    /* whole trees, which may take time */
} memcensus_detail;

/* An amount in a report. Pass it by value, and leave its members alone. */
typedef struct memcensus_node {
	memcensus_report *report;
	size_t index;
} memcensus_node;

/* Shared memory. device and inode are as stat gives them, so the same in every process. */
typedef struct memcensus_segment {
	uint64_t device, inode, size;
} memcensus_segment;

memcensus_detail memcensus_report_detail(const memcensus_report *report);

/* Whether the recording is meant for other eyes. With memcensus_private there is no need to ask. */
int memcensus_report_anonymize(const memcensus_report *report);

/* Throws the report away. The recorder names the provider, with the reason. */
void memcensus_report_fail(memcensus_report *report, const char *reason);

/*
 * Each of these reports a node. A path is elements joined by "/". Parents are
 * implied, and reporting a path again adds to it.
 */

/* Bytes from malloc or new. */
memcensus_node memcensus_report_heap(memcensus_report *report, const char *path, uint64_t size);
/* Other bytes. Say where they are with memcensus_node_from, _at, _in or _owns. */
memcensus_node memcensus_report_node(memcensus_report *report, const char *path, uint64_t size);
/* A node that takes its size from its children or its owners. */
memcensus_node memcensus_report_group(memcensus_report *report, const char *path);
/* The process maps this segment, without saying what for. */
memcensus_node memcensus_report_segment(memcensus_report *report, memcensus_segment segment);

/* ---- Nodes ---- */

/*
 * Adds size bytes to the node, and names the block that holds them, so that
 * `memcensus run --heap` can show which blocks nobody reports. block is what malloc
 * returned, and size what it was asked for, or 0 if the node's size has that already.
 * A NULL block is ignored.
 */
void memcensus_node_block(memcensus_node node, const void *block, uint64_t size);

/* Its bytes lie here, and the recorder measures how many are resident. May be repeated. */
void memcensus_node_at(memcensus_node node, const void *address, uint64_t size);

/* A node has one edge at most, which covers its children too. A heap node has its own already. */

/* Its bytes were allocated from the node at this path, such as an arena of the program's own. */
void memcensus_node_from(memcensus_node node, const char *allocator);
/* Its bytes are a segment's. Over all processes, the most important claim is charged, and equals share. */
void memcensus_node_in(memcensus_node node, memcensus_segment segment, int32_t importance);
/* Its bytes are those of another node that this process reports, on the same terms. */
void memcensus_node_owns(memcensus_node node, const char *target, int32_t importance);
/* The same, unless a provider gives this path another edge. */
void memcensus_node_owns_by_default(memcensus_node node, const char *target, int32_t importance);

/* It vanishes unless another provider or process reports it too, and not as weak. */
void memcensus_node_weak(memcensus_node node);

/* Entries. Parents sum the numbers. */
void memcensus_node_count(memcensus_node node, const char *name, int64_t count);
void memcensus_node_number(memcensus_node node, const char *name, int64_t value, const char *unit);
void memcensus_node_text(memcensus_node node, const char *name, const char *value);

/*
 * Identifies the shared memory behind a mapping. Returns 0 or an errno value, EINVAL
 * if the address is in no MAP_SHARED mapping. Keep the result: finding it is slow.
 */
int memcensus_segment_of(const void *mapping, uint64_t size, memcensus_segment *segment);

/*
 * Copies text to buffer, marked so that anonymizing replaces it, and returns buffer.
 * The result is for a path, where it stays one element, a text entry, or the name of
 * a mark or span. The mark takes 3 bytes, and so does each "/"; what does not fit is cut.
 */
char *memcensus_private(char *buffer, size_t size, const char *text);

/* ---- Heaps of the program's own ---- */

/* A column of the usage table. MEMCENSUS_USAGE_MANAGED is the column "java". */
typedef enum memcensus_usage {
	MEMCENSUS_USAGE_DEFAULT, /* "others" for a heap, and the heap's for a part */
	MEMCENSUS_USAGE_MANAGED,
	MEMCENSUS_USAGE_NATIVE,
	MEMCENSUS_USAGE_STACK,
	MEMCENSUS_USAGE_GRAPHICS,
	MEMCENSUS_USAGE_CODE,
	MEMCENSUS_USAGE_OTHERS
} memcensus_usage;

/* What the bytes of a heap's part are. */
typedef enum memcensus_role {
	MEMCENSUS_ROLE_LIVE,    /* memory that the program uses, as are nodes in no part */
	MEMCENSUS_ROLE_OBJECTS, /* the program's objects, where a leak is looked for */
	MEMCENSUS_ROLE_YOUNG,   /* new objects, most of which the next minor collection frees */
	MEMCENSUS_ROLE_FREE,    /* memory that the heap keeps, with nothing in it */
	MEMCENSUS_ROLE_METADATA /* the heap's own tables and compiled code */
} memcensus_role;

/*
 * Declares that the nodes below name are those of an allocator or a runtime. Call it in
 * every report. parent is the heap that it takes its memory from, such as "malloc", or
 * NULL if it maps its own. collected says that its objects include garbage until a full
 * collection.
 */
void memcensus_declare_heap(memcensus_report *report, const char *name, const char *parent, int collected,
                            memcensus_usage usage);

/* Gives a role to a node of the heap declared last, and to all below it. path is below the heap's name. */
void memcensus_declare_part(memcensus_report *report, const char *path, memcensus_role role, memcensus_usage usage);

/* ---- The timeline ---- */

/* The span 0 stands for none. */
typedef uint64_t memcensus_span;

/* With no recorder connected, these cost one load. With one, they wait at most 50 ms. */
void memcensus_mark(const char *name);
memcensus_span memcensus_begin(const char *name);
void memcensus_end(memcensus_span span);

/* A declared heap has just been collected, with a pause of so many microseconds. A full collection leaves no garbage. */
void memcensus_collection(const char *name, uint64_t pause, int full);
