/* ---- Sessions ---- */

static void mcs_empty_outbox(mcs_session *session)
{
	mcs_release(&session->outbox);
	session->sent = session->queued_events = 0;
	session->stalled = false;
	pthread_cond_broadcast(&mcs.progress);
}

/* Part of a line may have gone out, so nothing may follow. The server will see the end. */
static void mcs_hang_up(mcs_session *session)
{
	shutdown(session->socket, SHUT_RDWR);
	mcs_empty_outbox(session);
}

/* Returns how many bytes are dealt with. */
static size_t mcs_transmit(mcs_session *session, const char *bytes, size_t length)
{
	if (!mcs_owns_descriptors())
		return length;
	ssize_t sent = send(session->socket, bytes, length, MSG_NOSIGNAL | MSG_DONTWAIT);
	if (sent >= 0 || errno == EAGAIN)
		return sent < 0 ? 0 : (size_t)sent;
	shutdown(session->socket, SHUT_RDWR);
	return length;
}

/* Never waits: what the socket does not take is left to the server. */
static void mcs_send(mcs_session *session, const mcs_buffer *lines)
{
	if (!session)
		return;
	if (lines->spoiled) {
		mcs_hang_up(session);
		return;
	}
	size_t sent = session->outbox.length ? 0 : mcs_transmit(session, lines->bytes, lines->length);
	if (sent == lines->length)
		return;
	mcs_append(&session->outbox, lines->bytes + sent, lines->length - sent);
	if (session->outbox.spoiled)
		mcs_hang_up(session);
	mcs_wake_server();
}

static void mcs_flush(mcs_session *session)
{
	session->sent += mcs_transmit(session, session->outbox.bytes + session->sent, session->outbox.length - session->sent);
	if (session->sent == session->outbox.length)
		mcs_empty_outbox(session);
}

static mcs_buffer *mcs_new_line(void)
{
	mcs.line.length = 0;
	mcs.line.spoiled = false;
	return &mcs.line;
}

static void mcs_send_line(mcs_session *session)
{
	mcs_put(&mcs.line, "\n");
	mcs_send(session, &mcs.line);
}

static void mcs_send_dropped_count(mcs_session *session)
{
	if (session->dropped_events) {
		mcs_put_unsigned(mcs_new_line(), "dropped ", session->dropped_events);
		mcs_send_line(session);
		session->dropped_events = 0;
	}
}

static void mcs_refuse(int socket, const char *reason)
{
	mcs_put_text(mcs_new_line(), "refused ", reason);
	mcs_put(&mcs.line, "\n");
	send(socket, mcs.line.bytes, mcs.line.length, MSG_NOSIGNAL | MSG_DONTWAIT);
	close(socket);
}

static void mcs_open_session(int socket)
{
	MCS_EACH_SESSION(session) {
		if (session->open)
			continue;
		session->open = true;
		session->socket = socket;
		__atomic_add_fetch(&mcs.session_count, 1, __ATOMIC_RELAXED);
		mcs_put_text(mcs_new_line(), "memcensus 1 type=", mcs.type);
		mcs_send_line(session);
		return;
	}
	mcs_refuse(socket, "too many recorders watch it; end one of them");
}

/* Only the server closes a session while it runs, since it polls without the lock. */
static void mcs_close_session(mcs_session *session)
{
	if (mcs.answer.session == session)
		mcs.answer.session = NULL;
	mcs_close(session->socket);
	mcs_release(&session->inbox);
	mcs_empty_outbox(session);
	memset(session, 0, sizeof *session);
	__atomic_sub_fetch(&mcs.session_count, 1, __ATOMIC_RELAXED);
}

static void mcs_receive(mcs_session *session)
{
	mcs_buffer *inbox = &session->inbox;
	ssize_t received = 0;
	/* Requests pile up only if the recorder reads no answers. */
	if (inbox->length < MCS_MAX_INBOX && mcs_reserve(inbox, MCS_MAX_REQUEST))
		received = recv(session->socket, inbox->bytes + inbox->length, MCS_MAX_REQUEST, MSG_DONTWAIT);
	if (received > 0)
		inbox->length += (size_t)received;
	else if (received == 0 || errno != EAGAIN)
		mcs_close_session(session);
}
