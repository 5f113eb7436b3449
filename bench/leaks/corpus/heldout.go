package corpus

const heldOutDir = "heldout"

// HeldOut was written once the detector was finished. The first line of each program says
// whether it leaks, and why.
var HeldOut = []Case{
	heldOut("regex_filter.c", 20, "", "^(malloc|anonymous)"),
	heldOut("header_parser.c", 30, "", "^(malloc|anonymous)"),
	heldOut("log_streams.c", 45, "", "^(malloc|anonymous)"),
	heldOut("tile_server.c", 25, "", "^anonymous"),
	heldOut("session_table.c", 25, "", ""),
	heldOut("write_behind.c", 20, "", ""),
	heldOut("prefork.c", 30, "", ""),
	heldOut("config_reload.c", 40, "", ""),

	heldOut("failed_jobs.py", 20, "", "^(malloc|anonymous)"),
	heldOut("method_cache.py", 35, "", "^(malloc|anonymous)"),
	heldOut("pending_tasks.py", 30, "", "^(malloc|anonymous)"),
	heldOut("event_store.py", 28, "", "^(malloc|anonymous)"),
	heldOut("dom_reports.py", 20, "", ""),
	heldOut("web_app.py", 30, "", ""),
	heldOut("etl_chunks.py", 40, "", ""),
	heldOut("page_cache.py", 25, "", ""),

	heldOut("unclosed_contexts.go", 20, "", "^go/heap"),
	heldOut("abandoned_results.go", 25, "", "^go/"),
	heldOut("metric_labels.go", 30, "", "^go/heap"),
	heldOut("substring_index.go", 36, "", "^go/heap"),
	heldOut("json_api.go", 20, "", ""),
	heldOut("ttl_cache.go", 30, "", ""),
	heldOut("pooled_buffers.go", 25, "", ""),
	heldOut("search_index.go", 60, "", ""),

	heldOut("ThreadLocals.java", 20, "", "^java/heap"),
	heldOut("NativeZip.java", 30, "", "^(malloc|anonymous)"),
	heldOut("CancelledTimers.java", 40, "", "^java/heap"),
	heldOut("MutableKeys.java", 45, "-XX:+UseSerialGC -Xmx256m", "^java/heap"),
	heldOut("RestService.java", 60, "", ""),
	heldOut("WeakMetadata.java", 20, "", ""),
	heldOut("SlidingWindow.java", 30, "-XX:+UseParallelGC", ""),
	heldOut("DirectFrames.java", 25, "", ""),

	heldOut("signal_listeners.mjs", 20, "", "^v8"),
	heldOut("buffer_slices.mjs", 30, "", "^(malloc|node)"),
	heldOut("promise_race.mjs", 30, "", "^v8"),
	heldOut("forgotten_intervals.mjs", 40, "", "^v8"),
	heldOut("http_service.mjs", 45, "", ""),
	heldOut("gzip_stream.mjs", 20, "", ""),
	heldOut("expiring_sessions.mjs", 30, "", ""),
	heldOut("template_cache.mjs", 25, "", ""),
}

func heldOut(file string, seconds int, flags, path string) Case {
	return Case{Name: file, Program: heldOutDir + "/" + file, Words: flags, Seconds: seconds, Path: path}
}
