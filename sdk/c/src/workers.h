/* ---- Workers ---- */

static void mcs_begin_section(memcensus_registration *registration)
{
	registration->owed = false;
	mcs_put_text(mcs_new_line(), "provider ", registration->name);
}

static void mcs_send_failure(memcensus_registration *registration, const char *reason)
{
	mcs_begin_section(registration);
	mcs_put_text(&mcs.line, "\nfailed ", reason);
	mcs_send_line(mcs.answer.session);
}

static void mcs_discard(memcensus_registration *registration)
{
	memcensus_registration **link = &mcs.registrations;
	while (*link != registration)
		link = &(*link)->next;
	*link = registration->next;
	free(registration);
}

static void mcs_invoke(const memcensus_registration *registration, memcensus_report *report)
{
#ifdef __cpp_exceptions
	try {
#endif
		if (registration->provider)
			registration->provider(report, registration->context);
		else
			registration->hook(registration->context);
#ifdef __cpp_exceptions
	} catch (...) {
		memcensus_report_fail(report, "it threw an exception");
	}
#endif
}

static void mcs_call(memcensus_registration *registration)
{
	memcensus_report report;
	memset(&report, 0, sizeof report);
	report.detail = mcs.answer.detail;
	report.anonymize = mcs.answer.anonymize;
	report.wants_blocks = mcs.answer.wants_blocks;
	registration->running = true;
	registration->worker = pthread_self();
	registration->started = mcs_now();
	mcs.answer.next_worker = registration->started + MCS_NEXT_WORKER_DELAY;

	pthread_mutex_unlock(&mcs_mutex);
	mcs_invoke(registration, &report);
	mcs_conclude(&report);
	pthread_mutex_lock(&mcs_mutex);

	registration->running = false;
	if (registration->owed) {
		mcs_begin_section(registration);
		mcs_send_line(mcs.answer.session);
		mcs_send(mcs.answer.session, &report.records);
	}
	mcs_release(&report.records);
	if (registration->orphaned)
		mcs_discard(registration);
	pthread_cond_broadcast(&mcs.progress);
}

static memcensus_registration *mcs_next_call(void)
{
	MCS_EACH_REGISTRATION(registration)
		if (registration->owed && !registration->running)
			return registration;
	return NULL;
}

static void *mcs_work(void *unused)
{
	/* A provider's own faults belong to the program's crash handler. */
	const int faults[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS };
	sigset_t unblocked;
	sigemptyset(&unblocked);
	for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
		sigaddset(&unblocked, faults[i]);
	pthread_sigmask(SIG_UNBLOCK, &unblocked, NULL);

	pthread_mutex_lock(&mcs_mutex);
	for (memcensus_registration *next; (next = mcs_next_call()) != NULL;) {
		if (mcs.forks)
			pthread_cond_wait(&mcs.progress, &mcs_mutex);
		else
			mcs_call(next);
	}
	mcs_wake_server();
	pthread_mutex_unlock(&mcs_mutex);
	return unused;
}
