/* ---- Calls from the program's threads ---- */

static void mcs_prepare(void);

/* What a call must leave as it found it. It may not be cancelled with the lock held. */
typedef struct {
	int error, cancel_state;
} mcs_caller;

static mcs_caller mcs_enter(void)
{
	mcs_caller caller = { errno, 0 };
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &caller.cancel_state);
	pthread_once(&mcs_once, mcs_prepare);
	pthread_mutex_lock(&mcs_mutex);
	return caller;
}

static void mcs_leave(mcs_caller caller)
{
	pthread_mutex_unlock(&mcs_mutex);
	pthread_setcancelstate(caller.cancel_state, &caller.cancel_state);
	errno = caller.error;
}

static bool mcs_runs_elsewhere(const memcensus_registration *registration)
{
	return registration->running && !pthread_equal(registration->worker, pthread_self());
}

/* Waits for the calls under way. One that has run for a second is taken to be stuck. */
static void mcs_await_calls(void)
{
	for (;;) {
		int64_t deadline = 0;
		MCS_EACH_REGISTRATION(registration)
			if (mcs_runs_elsewhere(registration) && registration->started + MCS_SECOND > deadline)
				deadline = registration->started + MCS_SECOND;
		if (deadline <= mcs_now())
			return;
		mcs_await_progress(deadline);
	}
}

static void mcs_abandon_answer(void)
{
	memset(&mcs.answer, 0, sizeof mcs.answer);
	MCS_EACH_REGISTRATION(registration)
		registration->owed = false;
}

static void mcs_close_all(void)
{
	MCS_EACH_SESSION(session)
		if (session->open)
			mcs_close_session(session);
	for (int i = MCS_DESCRIPTORS - 1; i >= MCS_WAKER; i--)
		mcs_close(mcs.descriptors[i]);
	memset(mcs.descriptors, 0, sizeof mcs.descriptors);
	mcs_release(&mcs.line);
	mcs.state = MCS_STOPPED;
}

static void mcs_at_exit(void)
{
	/* The lock may be held by the very thread whose signal handler calls exit. */
	struct timespec until = mcs_timespec(mcs_clock(CLOCK_REALTIME) + MCS_SECOND);
	if (mcs.pid == getpid() && pthread_mutex_timedlock(&mcs_mutex, &until) == 0) {
		pthread_mutex_unlock(&mcs_mutex);
		memcensus_stop();
	}
}

static int mcs_start_server(void)
{
	sigset_t all, before;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int error = pthread_create(&mcs.server, NULL, mcs_serve, NULL);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return error;
}

/* A recorder relies on the order, dial and then listen, to avoid connecting twice. */
static int mcs_open(void)
{
	int waker = mcs_above_streams(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC));
	if (waker < 0 || fstat(waker, &mcs.waker) != 0)
		return errno;
	mcs.descriptors[MCS_WAKER] = waker;
	mcs_dial_launchers();
	int error = mcs_listen_by_name();
	bool hidden = mcs_listen_hidden("/dev/shm") || mcs_listen_hidden(getenv("TMPDIR")) || mcs_listen_hidden("/tmp") || mcs_listen_hidden("/run");
	return error && !hidden && !mcs.session_count ? error : mcs_start_server();
}

int memcensus_start(const char *type)
{
	mcs_caller caller = mcs_enter();
	int error = EALREADY;
	if (mcs.state == MCS_STOPPED) {
		/* Stopping at exit keeps providers away from the destructors of static objects. */
		if (!mcs.pid)
			atexit(mcs_at_exit);
		mcs.state = MCS_RUNNING;
		mcs.pid = getpid();
		snprintf(mcs.type, sizeof mcs.type, "%s", type ? type : "");
		error = mcs_open();
		if (error)
			mcs_close_all();
	}
	mcs_leave(caller);
	return error;
}

void memcensus_stop(void)
{
	mcs_caller caller = mcs_enter();
	if (mcs.state == MCS_RUNNING) {
		int64_t deadline = mcs_now() + MCS_SECOND;
		mcs.state = MCS_STOPPING;
		mcs_abandon_answer();
		bool woken = mcs_wake_server();
		pthread_mutex_unlock(&mcs_mutex);
		if (woken)
			pthread_join(mcs.server, NULL);
		else
			pthread_detach(mcs.server);
		pthread_mutex_lock(&mcs_mutex);

		MCS_EACH_SESSION(session) {
			struct pollfd room = { session->socket, POLLOUT, 0 };
			mcs_send_dropped_count(session);
			for (int64_t now; session->outbox.length && (now = mcs_now()) < deadline; mcs_flush(session))
				poll(&room, 1, (int)((deadline - now) / MCS_MILLISECOND) + 1);
		}
		mcs_close_all();
		mcs_await_calls();
	}
	mcs_leave(caller);
}

static bool mcs_name_is_taken(const memcensus_registration *candidate)
{
	MCS_EACH_REGISTRATION(other)
		if (!other->removed && !other->hook == !candidate->hook && strcmp(other->name, candidate->name) == 0)
			return true;
	return false;
}

static memcensus_registration *mcs_register(const char *name, memcensus_provider *provider, memcensus_hook *hook, void *context)
{
	memcensus_registration *added = NULL;
	if (name && (provider || hook))
		added = (memcensus_registration *)calloc(1, sizeof *added);
	if (!added)
		return NULL;
	added->provider = provider;
	added->hook = hook;
	added->context = context;
	snprintf(added->name, sizeof added->name, "%.*s", (int)MCS_MAX_NAME, name);

	mcs_caller caller = mcs_enter();
	/* A recorder disables a provider by its name, so no two may share one. */
	for (int number = 2; mcs_name_is_taken(added); number++)
		snprintf(added->name, sizeof added->name, "%.*s#%d", (int)MCS_MAX_NAME, name, number);
	memcensus_registration **last = &mcs.registrations;
	while (*last)
		last = &(*last)->next;
	*last = added;
	mcs_leave(caller);
	return added;
}

memcensus_registration *memcensus_register(const char *name, memcensus_provider *provider, void *context)
{
	return mcs_register(name, provider, NULL, context);
}

memcensus_registration *memcensus_on_minimize(const char *name, memcensus_hook *hook, void *context)
{
	return mcs_register(name, NULL, hook, context);
}

void memcensus_unregister(memcensus_registration *registration)
{
	if (!registration)
		return;
	mcs_caller caller = mcs_enter();
	registration->removed = true;
	while (mcs_runs_elsewhere(registration))
		pthread_cond_wait(&mcs.progress, &mcs_mutex);
	if (registration->running)
		registration->orphaned = true; /* its worker discards it */
	else
		mcs_discard(registration);
	if (mcs.answer.active)
		mcs_wake_server();
	mcs_leave(caller);
}
