/* ---- Stand-ins. With no recorder to talk to, no provider is ever called. ---- */

int memcensus_start(const char *type) { (void)type; return 0; }
void memcensus_stop(void) {}
void memcensus_unregister(memcensus_registration *registration) { (void)registration; }
void memcensus_mark(const char *name) { (void)name; }
void memcensus_collection(const char *name, uint64_t pause, int full) { (void)name, (void)pause, (void)full; }
memcensus_span memcensus_begin(const char *name) { (void)name; return 0; }
void memcensus_end(memcensus_span span) { (void)span; }

memcensus_registration *memcensus_register(const char *name, memcensus_provider *provider, void *context)
{
	(void)name, (void)provider, (void)context;
	return NULL;
}

memcensus_registration *memcensus_on_minimize(const char *name, memcensus_hook *hook, void *context)
{
	(void)name, (void)hook, (void)context;
	return NULL;
}

int memcensus_segment_of(const void *mapping, uint64_t size, memcensus_segment *segment)
{
	memcensus_segment unknown = { 0, 0, size };
	(void)mapping;
	*segment = unknown;
	return 0;
}
