/* ---- Answers ---- */

static void mcs_unescape(char *field)
{
	for (const char *in = field; (*field = *in) != '\0'; field++, in++) {
		if (in[0] == '%' && in[1] && in[2]) {
			const char hex[] = { in[1], in[2], '\0' };
			*field = (char)strtol(hex, NULL, 16);
			in += 2;
		}
	}
}

static void mcs_read_option(char *option, int64_t now)
{
	mcs_answer *answer = &mcs.answer;
	if (strcmp(option, "detail=background") == 0) {
		answer->detail = MEMCENSUS_BACKGROUND;
	} else if (strcmp(option, "detail=detailed") == 0) {
		answer->detail = MEMCENSUS_DETAILED;
	} else if (strcmp(option, "anonymize=1") == 0) {
		answer->anonymize = true;
	} else if (strcmp(option, "blocks=1") == 0) {
		answer->wants_blocks = true;
	} else if (strncmp(option, "timeout=", 8) == 0) {
		unsigned long long milliseconds = strtoull(option + 8, NULL, 10);
		answer->deadline = now + (int64_t)(milliseconds < INT32_MAX ? milliseconds : INT32_MAX) * MCS_MILLISECOND;
	} else if (strncmp(option, "skip=", 5) == 0) {
		mcs_unescape(option);
		MCS_EACH_REGISTRATION(registration)
			if (registration->owed && strcmp(registration->name, option + 5) == 0)
				mcs_send_failure(registration, "skipped");
	}
}

/* The requests and options of later releases are passed over. */
static void mcs_begin_answer(mcs_session *session, char *request, int64_t now)
{
	const char *verb = strsep(&request, " "), *generation = strsep(&request, " ");
	bool minimize = strcmp(verb, "minimize") == 0;
	if (!generation || (!minimize && strcmp(verb, "dump") != 0))
		return;
	mcs_answer answer = { true, minimize, false, false, MEMCENSUS_LIGHT, session, now + MCS_ANSWER_TIMEOUT, now };
	mcs.answer = answer;
	mcs_send_dropped_count(session);
	mcs_put_text(mcs_new_line(), "answer ", generation);
	mcs_send_line(session);

	MCS_EACH_REGISTRATION(registration)
		registration->owed = !registration->removed && (registration->hook != NULL) == minimize;
	while (request)
		mcs_read_option(strsep(&request, " "), now);
	/* One that is still stuck in an earlier answer costs this one no time and no thread. */
	MCS_EACH_REGISTRATION(registration)
		if (registration->owed && registration->running)
			mcs_send_failure(registration, "timeout");
}

/* A recorder that has asked again no longer wants the earlier answers. */
static void mcs_take_request(mcs_session *session, int64_t now)
{
	mcs_buffer *inbox = &session->inbox;
	size_t end = inbox->length;
	while (end && inbox->bytes[end - 1] != '\n')
		end--;
	if (!end)
		return;
	size_t start = end - 1;
	while (start && inbox->bytes[start - 1] != '\n')
		start--;
	inbox->bytes[end - 1] = '\0';
	mcs_begin_answer(session, inbox->bytes + start, now);
	inbox->length -= end;
	memmove(inbox->bytes, inbox->bytes + end, inbox->length);
}

static void mcs_fail_the_rest(const char *reason)
{
	MCS_EACH_REGISTRATION(registration)
		if (registration->owed)
			mcs_send_failure(registration, reason);
}

static void mcs_finish_answer(void)
{
#ifdef __GLIBC__
	if (mcs.answer.minimize) {
		pthread_mutex_unlock(&mcs_mutex);
		malloc_trim(0);
		pthread_mutex_lock(&mcs_mutex);
	}
#endif
	mcs_put(mcs_new_line(), "done");
	mcs_send_line(mcs.answer.session);
	memset(&mcs.answer, 0, sizeof mcs.answer);
}

static void mcs_advance_answer(int64_t now)
{
	if (now >= mcs.answer.deadline) {
		mcs_fail_the_rest("timeout");
	} else if (now >= mcs.answer.next_worker && !mcs.forks && mcs_next_call()) {
		pthread_t worker;
		if (pthread_create(&worker, NULL, mcs_work, NULL) == 0)
			pthread_detach(worker);
		else
			mcs_fail_the_rest("no thread could be started for it; raise the limit on processes");
	}
	if (now >= mcs.answer.next_worker)
		mcs.answer.next_worker = now + MCS_NEXT_WORKER_DELAY;
	MCS_EACH_REGISTRATION(registration)
		if (registration->owed)
			return;
	mcs_finish_answer();
}

/* Recorders take turns. One that has not read its last answer waits, so answers never pile up. */
static void mcs_answer_requests(void)
{
	if (mcs.answer.active)
		mcs_advance_answer(mcs_now());
	for (int tried = 0; tried < MCS_MAX_SESSIONS && !mcs.answer.active && mcs.state == MCS_RUNNING; tried++) {
		mcs.last_served = (mcs.last_served + 1) % MCS_MAX_SESSIONS;
		mcs_session *session = &mcs.sessions[mcs.last_served];
		if (!session->outbox.length)
			mcs_take_request(session, mcs_now());
		if (mcs.answer.active)
			mcs_advance_answer(mcs_now());
	}
}
