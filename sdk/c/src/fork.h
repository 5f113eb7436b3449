/* ---- Fork ---- */

static void mcs_init_progress(void)
{
	pthread_condattr_t attributes;
	pthread_condattr_init(&attributes);
	pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
	pthread_cond_init(&mcs.progress, &attributes);
	pthread_condattr_destroy(&attributes);
}

/* A provider may hold one of the program's locks, which nobody would release in the child. */
static void mcs_before_fork(void)
{
	int cancel_state;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	pthread_mutex_lock(&mcs_mutex);
	mcs.forks++;
	mcs_await_calls();
	pthread_setcancelstate(cancel_state, &cancel_state);
}

static void mcs_in_parent(void)
{
	mcs.forks--;
	pthread_cond_broadcast(&mcs.progress);
	pthread_mutex_unlock(&mcs_mutex);
}

/* None of our threads came along, and the sockets are the parent's. */
static void mcs_in_child(void)
{
	mcs_init_progress();
	mcs.forks = 0;
	MCS_EACH_REGISTRATION(registration)
		registration->running = false;
	mcs_abandon_answer();
	mcs_close_all();
	pthread_mutex_unlock(&mcs_mutex);
}

static void mcs_prepare(void)
{
	mcs_init_progress();
	pthread_atfork(mcs_before_fork, mcs_in_parent, mcs_in_child);
}
