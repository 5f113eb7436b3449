/* ---- Events ---- */

static bool mcs_is_watched(void)
{
	return __atomic_load_n(&mcs.session_count, __ATOMIC_RELAXED) > 0;
}

/* Limits the rate of events, so that a mark in a hot loop does not slow the program down. */
static bool mcs_admit_event(void)
{
	int64_t now = mcs_now();
	if (mcs.events_paid_at < now)
		mcs.events_paid_at = now;
	if (mcs.events_paid_at - now < (int64_t)MCS_EVENT_BURST * MCS_EVENT_PERIOD) {
		mcs.events_paid_at += MCS_EVENT_PERIOD;
		return true;
	}
	MCS_EACH_SESSION(session)
		session->dropped_events += session->open;
	return false;
}

/* Sends the line to every recorder, and gives it a moment to leave the process, so that it survives a kill. */
static void mcs_publish(size_t queue_limit)
{
	mcs_put(&mcs.line, "\n");
	MCS_EACH_SESSION(session) {
		if (session->queued_events > queue_limit)
			session->dropped_events++;
		else if (session->open)
			mcs_send(session, &mcs.line);
		if (session->outbox.length && session->queued_events <= queue_limit)
			session->queued_events += mcs.line.length;
	}
	int64_t deadline = mcs_now() + MCS_EVENT_TIMEOUT;
	MCS_EACH_SESSION(session)
		while (session->outbox.length && !session->stalled)
			if (!mcs_await_progress(deadline))
				session->stalled = session->outbox.length > 0;
}

void memcensus_mark(const char *name)
{
	if (!mcs_is_watched())
		return;
	mcs_caller caller = mcs_enter();
	if (mcs_admit_event()) {
		mcs_put_signed(mcs_new_line(), "mark ", mcs_clock(CLOCK_REALTIME));
		mcs_put_text(&mcs.line, " ", name);
		mcs_publish(MCS_MAX_QUEUED_EVENTS);
	}
	mcs_leave(caller);
}

void memcensus_collection(const char *name, uint64_t pause, int full)
{
	if (!mcs_is_watched())
		return;
	mcs_caller caller = mcs_enter();
	if (mcs_admit_event()) {
		uint64_t now = (uint64_t)mcs_clock(CLOCK_REALTIME), length = pause < now ? pause : now;
		mcs_put_unsigned(mcs_new_line(), "gc ", length);
		mcs_put_unsigned(&mcs.line, " ", now - length);
		mcs_put_text(&mcs.line, " ", name);
		mcs_put(&mcs.line, full ? " full=1" : " full=0");
		mcs_publish(MCS_MAX_QUEUED_EVENTS);
	}
	mcs_leave(caller);
}

memcensus_span memcensus_begin(const char *name)
{
	memcensus_span span = 0;
	if (!mcs_is_watched())
		return span;
	mcs_caller caller = mcs_enter();
	if (mcs_admit_event()) {
		span = ++mcs.last_span;
		mcs_put_unsigned(mcs_new_line(), "begin ", span);
		mcs_put_signed(&mcs.line, " ", mcs_clock(CLOCK_REALTIME));
		mcs_put_text(&mcs.line, " ", name);
		mcs_publish(MCS_MAX_QUEUED_EVENTS);
	}
	mcs_leave(caller);
	return span;
}

void memcensus_end(memcensus_span span)
{
	if (!span || !mcs_is_watched())
		return;
	mcs_caller caller = mcs_enter();
	mcs_put_unsigned(mcs_new_line(), "end ", span);
	mcs_put_signed(&mcs.line, " ", mcs_clock(CLOCK_REALTIME));
	mcs_publish(2 * MCS_MAX_QUEUED_EVENTS); /* without it the span would seem to go on */
	mcs_leave(caller);
}
