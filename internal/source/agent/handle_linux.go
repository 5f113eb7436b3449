package agent

import (
	"slices"

	"github.com/memcensus/memcensus/internal/model"
)

// Handle is the part of a source.Instance that finds its process's session, or knows why it has none.
type Handle[S Session] struct {
	sessions *Sessions[S]
	proc     model.ProcessInfo
	failure  model.Problem // guarded by the mutex of sessions
}

// Handle returns the handle of a process.
func (s *Sessions[S]) Handle(proc model.ProcessInfo) *Handle[S] {
	return &Handle[S]{sessions: s, proc: proc}
}

// Session returns the session of the process, or the zero S.
func (h *Handle[S]) Session() S {
	h.sessions.mutex.Lock()
	defer h.sessions.mutex.Unlock()
	session, _ := h.sessions.find(h.proc)
	return session
}

// Fail notes that attaching has failed. Requests to track the process then give that reason too.
func (h *Handle[S]) Fail(failure model.Problem) {
	h.sessions.mutex.Lock()
	defer h.sessions.mutex.Unlock()
	h.failure = failure
	if !slices.Contains(h.sessions.failed, h) {
		h.sessions.failed = append(h.sessions.failed, h)
	}
}

// Failure returns what Fail was given, or nil.
func (h *Handle[S]) Failure() []model.Problem {
	h.sessions.mutex.Lock()
	defer h.sessions.mutex.Unlock()
	if h.failure.Text == "" {
		return nil
	}
	return []model.Problem{h.failure}
}

// Close implements source.Instance.
func (h *Handle[S]) Close() {
	h.sessions.mutex.Lock()
	defer h.sessions.mutex.Unlock()
	h.sessions.failed = slices.DeleteFunc(h.sessions.failed, func(other *Handle[S]) bool { return other == h })
}
