/* ---- The parts of reporting that need Linux ---- */

/* Turns the report into the records that follow "provider", up to "ok" or "failed". */
static void mcs_conclude(memcensus_report *report)
{
	const mcs_node *entry;
	for (memcensus_node node = { report, 0 }; (entry = mcs_entry(node)) != NULL; node.index++) {
		if (entry->block_bytes) {
			mcs_redeclare(node, entry);
			mcs_put_unsigned(&report->records, " size=", entry->block_bytes);
			mcs_end_record(report);
		}
		if (report->batches.bytes && node.index < MCS_BATCHES)
			mcs_close_batch(report, (mcs_batch *)(void *)report->batches.bytes + node.index);
	}
	mcs_put(&report->records, "ok\n");
	if (report->records.spoiled || report->nodes.spoiled || report->batches.spoiled) {
		memcensus_report_fail(report, "there was no room for the report; report fewer nodes and blocks");
		mcs_release(&report->records);
		mcs_put(&report->records, "failed ");
		mcs_append(&report->records, report->failure.bytes, report->failure.length);
		mcs_put(&report->records, "\n");
	}
	mcs_release(&report->nodes);
	mcs_release(&report->batches);
	mcs_release(&report->failure);
}

int memcensus_segment_of(const void *mapping, uint64_t size, memcensus_segment *segment)
{
	unsigned long long address = (uintptr_t)mapping, start, end, inode;
	unsigned device_major, device_minor;
	char permissions[5];
	int error = EINVAL;

	memset(segment, 0, sizeof *segment);
	FILE *maps = fopen("/proc/self/maps", "re");
	if (!maps)
		return errno;
	while (error && fscanf(maps, "%llx-%llx %4s %*s %x:%x %llu%*[^\n]", &start, &end, permissions, &device_major, &device_minor, &inode) == 6) {
		if (start <= address && address < end && permissions[3] == 's') {
			segment->device = makedev(device_major, device_minor);
			segment->inode = inode;
			segment->size = size;
			error = 0;
		}
	}
	fclose(maps);
	return error;
}
