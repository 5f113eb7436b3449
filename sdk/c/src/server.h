/* ---- The server ---- */

/* Returns milliseconds, or -1 if only a descriptor can bring news. */
static int mcs_sleep_limit(int64_t now)
{
	int64_t until = mcs.accept_after;
	if (mcs.answer.active)
		until = mcs_next_call() && mcs.answer.next_worker < mcs.answer.deadline ? mcs.answer.next_worker : mcs.answer.deadline;
	else if (until <= now)
		return -1;
	return until <= now ? 0 : (int)((until - now + MCS_MILLISECOND - 1) / MCS_MILLISECOND);
}

static void mcs_watch(struct pollfd *entry, int descriptor, bool has_output)
{
	entry->fd = descriptor ? descriptor : -1;
	entry->events = has_output ? POLLIN | POLLOUT : POLLIN;
	entry->revents = 0;
}

/* Returns false if the server is to end. */
static bool mcs_poll(void)
{
	struct pollfd own[(int)MCS_SLOT + MCS_MAX_SESSIONS], *const sessions = own + MCS_SLOT;
	int64_t now = mcs_now();
	int limit = mcs_sleep_limit(now), used = 0;
	for (int i = 0; i < MCS_SLOT; i++)
		mcs_watch(&own[i], i == MCS_WAKER || now >= mcs.accept_after ? mcs.descriptors[i] : 0, false);
	for (int i = 0; i < MCS_MAX_SESSIONS; i++) {
		mcs_watch(&sessions[i], mcs.sessions[i].socket, mcs.sessions[i].outbox.length > 0);
		used = mcs.sessions[i].open ? i + 1 : used;
	}

	pthread_mutex_unlock(&mcs_mutex);
	if (poll(own, (nfds_t)(MCS_SLOT + used), limit) < 0 && errno != EINTR)
		sleep(1); /* a sandbox or a limit forbids it, and must not make us spin */
	pthread_mutex_lock(&mcs_mutex);
	if (mcs.state != MCS_RUNNING || !pthread_equal(mcs.server, pthread_self()) || !mcs_owns_descriptors())
		return false;

	for (int i = 0; i < used; i++) {
		if (sessions[i].revents & POLLOUT && mcs.sessions[i].outbox.length)
			mcs_flush(&mcs.sessions[i]);
		if (sessions[i].revents & ~POLLOUT)
			mcs_receive(&mcs.sessions[i]);
	}
	for (int i = 0; i < MCS_SLOT; i++) {
		eventfd_t count;
		if (own[i].revents & POLLNVAL)
			mcs.descriptors[i] = 0; /* the program has closed it */
		else if (own[i].revents && i == MCS_WAKER)
			eventfd_read(own[i].fd, &count);
		else if (own[i].revents)
			mcs_accept(i);
	}
	return true;
}

static void *mcs_serve(void *unused)
{
	prctl(PR_SET_NAME, "memcensus", 0UL, 0UL, 0UL);
	pthread_mutex_lock(&mcs_mutex);
	while (mcs.state == MCS_RUNNING && mcs_poll())
		mcs_answer_requests();
	pthread_mutex_unlock(&mcs_mutex);
	return unused;
}
