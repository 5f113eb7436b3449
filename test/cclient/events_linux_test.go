package cclient

import (
	"syscall"
	"testing"

	"github.com/memcensus/memcensus/test/harness"
)

func TestEventsReachTheTimeline(t *testing.T) {
	inEachBuild(t, func(t *testing.T, build string) {
		s, file := record(t, build)
		s.do("events")
		s.finish()
		events := harness.Table(t, file, "events")
		if ticks := len(events.Where("name", "tick").Where("kind", "mark")); ticks != 3000 {
			t.Errorf("got %d marks, want 3000", ticks)
		}
		events.Where("name", "a/b").One(t)
		events.Where("name", "load").Where("kind", "span").One(t)
	}, sanitized, musl)
}

func TestAnOpenSpanSurvivesAKill(t *testing.T) {
	t.Parallel()
	s, file := record(t, plainC)
	s.Say("die")
	s.Wait()
	harness.Table(t, file, "events").Where("name", "last words").Where("kind", "span").One(t)
}

func TestAStoppedRecorderDoesNotHoldUpTheProgram(t *testing.T) {
	t.Parallel()
	s, file := record(t, sanitized)
	signal := func(signal syscall.Signal) {
		if err := s.Process.Signal(signal); err != nil {
			t.Fatal(err)
		}
	}
	signal(syscall.SIGSTOP)
	s.do("flood")
	nodesOf(t, s.pid).Where("path", "cache").One(t)
	signal(syscall.SIGCONT)
	s.finish()
	if marks := len(harness.Table(t, file, "events").Where("name", "flood")); marks == 0 || marks > 100_000 {
		t.Errorf("%d of 200,000 marks arrived; want a burst, and the rest dropped", marks)
	}
}
