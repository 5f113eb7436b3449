/* ---- Declaring a heap ---- */

static void mcs_end_with_usage(memcensus_report *report, memcensus_usage usage)
{
	static const char *const words[] = { "", "managed", "native", "stack", "graphics", "code", "others" };
	if (usage != MEMCENSUS_USAGE_DEFAULT && (size_t)usage < sizeof words / sizeof *words)
		mcs_put_text(&report->records, " usage=", words[usage]);
	mcs_end_record(report);
}

void memcensus_declare_heap(memcensus_report *report, const char *name, const char *parent, int collected,
                            memcensus_usage usage)
{
	mcs_put_text(&report->records, "heap ", name);
	if (parent)
		mcs_put_text(&report->records, " parent=", parent);
	if (collected)
		mcs_put(&report->records, " collected=1");
	mcs_end_with_usage(report, usage);
}

void memcensus_declare_part(memcensus_report *report, const char *path, memcensus_role role, memcensus_usage usage)
{
	static const char *const words[] = { "live", "objects", "young", "free", "metadata" };
	mcs_put_path(report, "part ", path);
	mcs_put_text(&report->records, " ", words[(size_t)role < sizeof words / sizeof *words ? (size_t)role : 0]);
	mcs_end_with_usage(report, usage);
}
