/* ---- Shared state ---- */

enum {
	MCS_MAX_SESSIONS = 16,
	MCS_MAX_NAME = 200,
	MCS_MAX_REQUEST = 16 << 10,
	MCS_MAX_INBOX = 64 * MCS_MAX_REQUEST,
	MCS_MAX_QUEUED_EVENTS = 512 << 10,
	MCS_EVENT_BURST = 10000,

	/* Times are in microseconds. */
	MCS_MILLISECOND = 1000,
	MCS_SECOND = 1000000,
	MCS_ANSWER_TIMEOUT = 60 * MCS_SECOND, /* unless the request gives one */
	MCS_EVENT_PERIOD = MCS_MILLISECOND,
	MCS_EVENT_TIMEOUT = 50 * MCS_MILLISECOND,
	MCS_NEXT_WORKER_DELAY = 20 * MCS_MILLISECOND
};

/* A connection to one recorder. */
typedef struct {
	bool open;
	bool stalled; /* an event waited for it in vain, so none waits until it catches up */
	int socket;
	mcs_buffer inbox, outbox;
	size_t sent, queued_events; /* bytes of the outbox */
	uint64_t dropped_events;
} mcs_session;

struct memcensus_registration {
	memcensus_registration *next;
	memcensus_provider *provider; /* NULL for a hook */
	memcensus_hook *hook;
	void *context;
	bool owed;    /* the current answer lacks its section */
	bool running; /* since started, on worker */
	bool removed, orphaned;
	int64_t started;
	pthread_t worker;
	char name[MCS_MAX_NAME + 16];
};

/* One request is answered at a time. */
typedef struct {
	bool active, minimize, anonymize, wants_blocks;
	memcensus_detail detail;
	mcs_session *session; /* NULL if the recorder has gone */
	int64_t deadline;
	int64_t next_worker; /* when the calls that have not begun get another worker */
} mcs_answer;

enum { MCS_WAKER, MCS_NAMED_LISTENER, MCS_HIDDEN_LISTENER, MCS_SLOT, MCS_DESCRIPTORS };
enum { MCS_STOPPED, MCS_RUNNING, MCS_STOPPING };

static pthread_mutex_t mcs_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t mcs_once = PTHREAD_ONCE_INIT;

static struct {
	/* Announces that a call has returned, an outbox has emptied or a fork is over. */
	pthread_cond_t progress;
	int state, forks;
	pid_t pid;
	pthread_t server;
	int descriptors[MCS_DESCRIPTORS]; /* 0 for none */
	struct stat waker;
	int64_t accept_after; /* the end of the back-off after accept has failed */
	char type[MCS_MAX_NAME];

	mcs_session sessions[MCS_MAX_SESSIONS];
	int session_count; /* also read without the lock */
	int last_served;
	mcs_answer answer;
	memcensus_registration *registrations;

	mcs_buffer line; /* being composed */
	memcensus_span last_span;
	int64_t events_paid_at; /* when the allowance of events is whole again */
} mcs;

#define MCS_EACH_SESSION(s) for (mcs_session *s = mcs.sessions; s < mcs.sessions + MCS_MAX_SESSIONS; s++)
#define MCS_EACH_REGISTRATION(r) for (memcensus_registration *r = mcs.registrations; r; r = r->next)

static int64_t mcs_clock(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return (int64_t)now.tv_sec * MCS_SECOND + now.tv_nsec / 1000;
}

static int64_t mcs_now(void)
{
	return mcs_clock(CLOCK_MONOTONIC);
}

static struct timespec mcs_timespec(int64_t time)
{
	struct timespec converted;
	converted.tv_sec = (time_t)(time / MCS_SECOND);
	converted.tv_nsec = (long)(time % MCS_SECOND * 1000);
	return converted;
}

/* Returns false once the deadline has passed. */
static bool mcs_await_progress(int64_t deadline)
{
	struct timespec until = mcs_timespec(deadline);
	return pthread_cond_timedwait(&mcs.progress, &mcs_mutex, &until) == 0;
}

/* A program that closes all its descriptors takes ours too, and may then open its own in their places. */
static bool mcs_owns_descriptors(void)
{
	struct stat now;
	return mcs.descriptors[MCS_WAKER] && fstat(mcs.descriptors[MCS_WAKER], &now) == 0 &&
	       now.st_dev == mcs.waker.st_dev && now.st_ino == mcs.waker.st_ino;
}

static void mcs_close(int descriptor)
{
	if (descriptor && mcs_owns_descriptors())
		close(descriptor);
}

static bool mcs_wake_server(void)
{
	return mcs_owns_descriptors() && eventfd_write(mcs.descriptors[MCS_WAKER], 1) == 0;
}
