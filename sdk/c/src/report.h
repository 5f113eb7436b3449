/* ---- Building a report ---- */

typedef struct {
	size_t path_start, path_length; /* in the report's records */
	uint64_t block_bytes;
} mcs_node;

/*
 * A "blocks" record in the making. Nodes take the batches in turn, so a provider may
 * add to many of them at once, and a block costs only the few bytes of its step.
 */
typedef struct {
	size_t node, length;
	uint64_t last_address;
	char steps[488];
} mcs_batch;

struct memcensus_report {
	memcensus_detail detail;
	bool anonymize, wants_blocks, failed;
	mcs_buffer records, nodes, batches, failure;
	size_t latest; /* the node to which a record would now apply */
};

memcensus_detail memcensus_report_detail(const memcensus_report *report)
{
	return report->detail;
}

int memcensus_report_anonymize(const memcensus_report *report)
{
	return report->anonymize;
}

void memcensus_report_fail(memcensus_report *report, const char *reason)
{
	if (!report->failed)
		mcs_put_text(&report->failure, "", reason && *reason ? reason : "no reason was given");
	report->failed = report->records.spoiled = true;
}

static void mcs_put_path(memcensus_report *report, const char *words, const char *path)
{
	if (!path || strlen(path) > MCS_MAX_PATH) {
		memcensus_report_fail(report, path ? "a path is longer than 4096 bytes" : "a path is NULL");
		return;
	}
	for (;; words = "/") {
		size_t length = strcspn(path, "/");
		mcs_put(&report->records, words);
		mcs_escape(&report->records, path, length);
		if (!path[length])
			return;
		path += length + 1;
	}
}

static void mcs_put_segment_path(mcs_buffer *out, const char *words, memcensus_segment segment)
{
	mcs_put(out, words);
	mcs_put_unsigned(out, "shared_memory/", segment.device);
	mcs_put_unsigned(out, "-", segment.inode);
}

static void mcs_end_record(memcensus_report *report)
{
	mcs_put(&report->records, "\n");
	if (report->records.length > MCS_MAX_SECTION)
		memcensus_report_fail(report, "the report is larger than 32 MiB; report fewer nodes and blocks");
}

/* Makes a node of the record that was begun at start, and now ends with its path. */
static memcensus_node mcs_declare(memcensus_report *report, size_t start)
{
	mcs_node entry = { start, report->records.length - start, 0 };
	memcensus_node node = { report, report->nodes.length / sizeof entry };
	mcs_append(&report->nodes, &entry, sizeof entry);
	report->latest = node.index;
	return node;
}

/* Returns NULL once nothing more is worth adding. */
static mcs_node *mcs_entry(memcensus_node node)
{
	const memcensus_report *report = node.report;
	if (!report || report->records.spoiled || node.index >= report->nodes.length / sizeof(mcs_node))
		return NULL;
	return (mcs_node *)(void *)report->nodes.bytes + node.index;
}

static void mcs_redeclare(memcensus_node node, const mcs_node *entry)
{
	mcs_buffer *records = &node.report->records;
	if (mcs_reserve(records, entry->path_length))
		mcs_append(records, records->bytes + entry->path_start, entry->path_length);
	node.report->latest = node.index;
}

/* Returns the buffer for a record about the node, or NULL. */
static mcs_buffer *mcs_describe(memcensus_node node)
{
	const mcs_node *entry = mcs_entry(node);
	if (!entry)
		return NULL;
	if (node.report->latest != node.index) {
		mcs_redeclare(node, entry);
		mcs_end_record(node.report);
	}
	return &node.report->records;
}

memcensus_node memcensus_report_group(memcensus_report *report, const char *path)
{
	size_t start = report->records.length;
	mcs_put_path(report, "node ", path);
	memcensus_node node = mcs_declare(report, start);
	mcs_end_record(report);
	return node;
}

memcensus_node memcensus_report_node(memcensus_report *report, const char *path, uint64_t size)
{
	size_t start = report->records.length;
	mcs_put_path(report, "node ", path);
	memcensus_node node = mcs_declare(report, start);
	mcs_put_unsigned(&report->records, " size=", size);
	mcs_end_record(report);
	return node;
}

memcensus_node memcensus_report_heap(memcensus_report *report, const char *path, uint64_t size)
{
	memcensus_node node = memcensus_report_node(report, path, size);
	memcensus_node_from(node, "malloc");
	return node;
}

memcensus_node memcensus_report_segment(memcensus_report *report, memcensus_segment segment)
{
	mcs_put_unsigned(&report->records, "segment ", segment.device);
	mcs_put_unsigned(&report->records, " ", segment.inode);
	mcs_put_unsigned(&report->records, " ", segment.size);
	mcs_end_record(report);

	size_t start = report->records.length;
	mcs_put_segment_path(&report->records, "node ", segment);
	memcensus_node node = mcs_declare(report, start);
	mcs_end_record(report);
	return node;
}

static void mcs_close_batch(memcensus_report *report, mcs_batch *batch)
{
	memcensus_node node = { report, batch->node };
	if (batch->length && mcs_describe(node)) {
		mcs_put(&report->records, "blocks");
		mcs_append(&report->records, batch->steps, batch->length);
		mcs_end_record(report);
	}
	batch->length = 0;
	batch->last_address = 0;
}

static void mcs_name_block(memcensus_node node, uint64_t address)
{
	if (!mcs_reserve(&node.report->batches, MCS_BATCHES * sizeof(mcs_batch)))
		return;
	mcs_batch *batch = (mcs_batch *)(void *)node.report->batches.bytes + node.index % MCS_BATCHES;
	if (batch->node != node.index || batch->length + sizeof " -" + MCS_MAX_DIGITS > sizeof batch->steps)
		mcs_close_batch(node.report, batch);
	uint64_t step = address - batch->last_address;
	batch->steps[batch->length++] = ' ';
	if (step > INT64_MAX) {
		batch->steps[batch->length++] = '-';
		step = 0 - step;
	}
	batch->length += mcs_format(batch->steps + batch->length, step);
	batch->node = node.index;
	batch->last_address = address;
}

void memcensus_node_block(memcensus_node node, const void *block, uint64_t size)
{
	mcs_node *entry = mcs_entry(node);
	if (!entry || !block)
		return;
	entry->block_bytes += size;
	if (node.report->wants_blocks)
		mcs_name_block(node, (uintptr_t)block);
}

void memcensus_node_at(memcensus_node node, const void *address, uint64_t size)
{
	mcs_buffer *out = mcs_describe(node);
	if (!out)
		return;
	mcs_put_unsigned(out, "range ", (uintptr_t)address);
	mcs_put_unsigned(out, " ", size);
	mcs_end_record(node.report);
}

void memcensus_node_from(memcensus_node node, const char *allocator)
{
	if (!mcs_describe(node))
		return;
	mcs_put_path(node.report, "from ", allocator);
	mcs_end_record(node.report);
}

void memcensus_node_in(memcensus_node node, memcensus_segment segment, int32_t importance)
{
	mcs_buffer *out = mcs_describe(node);
	if (!out)
		return;
	mcs_put_segment_path(out, "owns ", segment);
	mcs_put_signed(out, " importance=", importance);
	mcs_end_record(node.report);
	memcensus_report_segment(node.report, segment);
}

static void mcs_own(memcensus_node node, const char *target, int32_t importance, const char *options)
{
	mcs_buffer *out = mcs_describe(node);
	if (!out)
		return;
	mcs_put_path(node.report, "owns ", target);
	mcs_put_signed(out, " importance=", importance);
	mcs_put(out, options);
	mcs_end_record(node.report);
}

void memcensus_node_owns(memcensus_node node, const char *target, int32_t importance)
{
	mcs_own(node, target, importance, "");
}

void memcensus_node_owns_by_default(memcensus_node node, const char *target, int32_t importance)
{
	mcs_own(node, target, importance, " overridable=1");
}

void memcensus_node_weak(memcensus_node node)
{
	mcs_buffer *out = mcs_describe(node);
	if (!out)
		return;
	mcs_put(out, "weak");
	mcs_end_record(node.report);
}

void memcensus_node_count(memcensus_node node, const char *name, int64_t count)
{
	memcensus_node_number(node, name, count, "objects");
}

void memcensus_node_number(memcensus_node node, const char *name, int64_t value, const char *unit)
{
	mcs_buffer *out = mcs_describe(node);
	if (!out)
		return;
	mcs_put_text(out, "number ", name);
	mcs_put_signed(out, " ", value);
	mcs_put_text(out, " ", unit);
	mcs_end_record(node.report);
}

void memcensus_node_text(memcensus_node node, const char *name, const char *value)
{
	mcs_buffer *out = mcs_describe(node);
	if (!out)
		return;
	mcs_put_text(out, "text ", name);
	mcs_put_text(out, " ", value);
	mcs_end_record(node.report);
}
