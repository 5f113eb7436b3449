package agent

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
)

// noSuchPID is above the kernel's limit.
const noSuchPID = 1 << 23

// echoSession has as its final state all that its agent wrote.
type echoSession struct {
	*Link
	agent *os.File
	said  []byte
	delay error
	told  Tracking
}

func (s *echoSession) Retrack(context.Context) error {
	s.told = s.Tracking()
	return s.delay
}

func (s *echoSession) Final() (source.HeapState, bool) {
	return source.HeapState{Proc: s.Proc, Problems: []model.Problem{{Text: string(s.said)}}}, len(s.said) > 0
}

func (s *echoSession) leave(lastWords string) {
	_, _ = s.agent.WriteString(lastWords)
	_ = s.agent.Close()
}

func program(pid int, startStack uint64) model.ProcessInfo {
	return model.ProcessInfo{Image: model.Image{PID: pid, StartStack: startStack}, Name: "app"}
}

func newSessions(t *testing.T) *Sessions[*echoSession] {
	t.Helper()
	sessions := NewSessions[*echoSession](Tracking{On: true, Interval: 64})
	t.Cleanup(sessions.HangUp)
	return sessions
}

func connect(t *testing.T, sessions *Sessions[*echoSession], proc model.ProcessInfo) *echoSession {
	t.Helper()
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "recorder"), os.NewFile(uintptr(pair[1]), "agent")
	t.Cleanup(func() { _ = theirs.Close() })
	conn, err := net.FileConn(ours)
	if err := errors.Join(err, ours.Close()); err != nil {
		t.Fatal(err)
	}
	s := &echoSession{Link: NewLink(proc, conn), agent: theirs}
	if sessions.Add(s) {
		go func() {
			defer s.Finish()
			s.said, _ = io.ReadAll(conn)
		}()
	}
	return s
}

func expectEnded(t *testing.T, sessions *Sessions[*echoSession], want string) {
	t.Helper()
	got := ""
	for _, state := range sessions.Ended() {
		got += state.Problems[0].Text
	}
	if got != want {
		t.Errorf("the final states say %q, want %q", got, want)
	}
}

func TestAProcessThatNobodySawEndsOnceWithAllItSent(t *testing.T) {
	sessions := newSessions(t)
	s := connect(t, sessions, program(noSuchPID, 1))
	expectEnded(t, sessions, "")
	s.leave("last")
	expectEnded(t, sessions, "last")
	expectEnded(t, sessions, "")
}

func TestAnAgentThatLeavesARunningProcessKeepsItsSessionUntilTheExit(t *testing.T) {
	sessions, self := newSessions(t), program(os.Getpid(), 0)
	s := connect(t, sessions, self)
	s.leave("gave up")
	expectEnded(t, sessions, "")
	if sessions.Handle(self).Session() != s {
		t.Error("its session is not found")
	}
	self.Exit = &model.Exit{}
	sessions.Exited(self)
	expectEnded(t, sessions, "gave up")
}

func TestAnExecEndsOnlyTheProgramBeforeIt(t *testing.T) {
	sessions := newSessions(t)
	connect(t, sessions, program(noSuchPID, 1)).leave("first")
	second := connect(t, sessions, program(noSuchPID, 2))
	first := program(noSuchPID, 0) // its StartStack could not be read
	first.Exit = &model.Exit{Exec: true}
	sessions.Exited(first)
	expectEnded(t, sessions, "first")

	forked := second.Proc
	forked.Forked = true
	for proc, want := range map[*model.ProcessInfo]*echoSession{&second.Proc: second, &forked: nil} {
		if got := sessions.Handle(*proc).Session(); got != want {
			t.Errorf("%+v has the session %p, want %p", proc.Image, got, want)
		}
	}
}

func TestTrackingChangesForOneProcessOrForAll(t *testing.T) {
	sessions, ctx := newSessions(t), t.Context()
	expect := func(got source.Change, outcome source.Outcome, reason string) {
		t.Helper()
		if got != (source.Change{Outcome: outcome, Reason: reason}) {
			t.Errorf("got %+v, want %d and %q", got, outcome, reason)
		}
	}
	expect(sessions.SetInterval(ctx, 0, 128), source.NotApplicable, "")
	a, b := connect(t, sessions, program(1, 1)), connect(t, sessions, program(2, 1))
	expect(sessions.SetTracking(ctx, 0, true), source.Unchanged, "")
	expect(sessions.SetTracking(ctx, 1, false), source.Changed, "")
	if a.told != (Tracking{false, 128}) || b.told != (Tracking{true, 128}) || sessions.Defaults() != b.told {
		t.Errorf("got %v and %v, and %v for the next", a.told, b.told, sessions.Defaults())
	}
	b.delay = errors.New("is busy")
	expect(sessions.SetTracking(ctx, 0, false), source.Changed, b.Proc.Label()+" is busy")
	b.CannotTrack = true
	expect(sessions.SetTracking(ctx, 2, true), source.NotApplicable, "")

	refused := program(3, 1)
	handle := sessions.Handle(refused)
	handle.Fail(model.Problem{Text: "it refused"})
	expect(sessions.SetTracking(ctx, 3, true), source.Failed, refused.Label()+": it refused")
	expect(sessions.SetTracking(ctx, 0, true), source.Changed, refused.Label()+": it refused")
	handle.Close()
	expect(sessions.SetTracking(ctx, 3, true), source.NotApplicable, "")
}

func TestHangingUpReachesEveryAgentEvenALateOne(t *testing.T) {
	sessions := newSessions(t)
	early := connect(t, sessions, program(1, 1))
	sessions.HangUp()
	for _, s := range []*echoSession{early, connect(t, sessions, program(2, 1))} {
		if _, err := s.agent.Read(make([]byte, 1)); !errors.Is(err, io.EOF) || !s.IsDone() {
			t.Errorf("the agent in %d reads %v", s.Proc.PID, err)
		}
	}
}
