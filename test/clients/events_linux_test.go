package clients

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/testenv"
)

// runToEnd runs the subject as `run` would, with no dump at all.
func runToEnd(t *testing.T, steps ...string) (*recorder, int) {
	t.Helper()
	command := subjectCommand(t, steps...)
	r := newRecorder(t)
	command.Env = r.Environ(os.Environ())
	if err := command.Run(); command.Process == nil {
		t.Fatal(err)
	}
	r.Close()
	return r, command.Process.Pid
}

func TestEventsSurviveAProgramThatEndsBeforeAnyDump(t *testing.T) {
	t.Parallel()
	for _, end := range []string{"exit", "kill"} {
		r, pid := runToEnd(t, "gc", "start", "span=load", "begin=unfinished", "gc", "mark=last words", end)
		if marks := r.namesOf(pid, model.EventMark); !slices.Equal(marks, []string{"last words"}) {
			t.Errorf("%s: the marks are %q", end, marks)
		}
		spans := r.eventsOf(pid, model.EventSpan)
		if len(spans) != 2 || spans[0].Name != "load" || spans[1].Name != "unfinished" {
			t.Fatalf("%s: the spans are %v", end, spans)
		}
		if load := spans[0]; load.Time <= 0 || load.Duration <= 0 || load.Time+load.Duration > time.Since(r.Start()) {
			t.Errorf("%s: the span %v lies outside the recording", end, load)
		}
		if collections := r.eventsOf(pid, model.EventGC); len(collections) != 2 {
			t.Errorf("%s: got the collections %v, want two", end, collections)
		}
	}
}

func TestStopDeliversABurstAndTheLastCollection(t *testing.T) {
	t.Parallel()
	r, pid := runToEnd(t, "start", "marks=3000", "gc", "stop", "exit")
	marks := r.namesOf(pid, model.EventMark)
	if len(marks) != 3000 || len(r.eventsOf(pid, model.EventGC)) == 0 {
		t.Fatalf("got %d marks and the collections %v", len(marks), r.eventsOf(pid, model.EventGC))
	}
	for n, name := range marks {
		if name != strconv.Itoa(n) {
			t.Fatalf("mark %d is named %q", n, name)
		}
	}
}

func TestMarksInAHotLoopAreDroppedAndCounted(t *testing.T) {
	t.Parallel()
	const total = 200_000
	r, p := newRecorder(t), startSubject(t, "start")
	r.dump(t, p.pid(), model.Light)
	p.take(fmt.Sprint("marks=", total))
	problems := r.ask(p.pid(), timeout, source.Request{}).Problems
	if want := fmt.Sprint(total-len(r.eventsOf(p.pid(), model.EventMark)), " events were dropped"); !mentions(problems, want) {
		t.Errorf("the problems are %v, want %q", problems, want)
	}
}

func TestCollectionsArriveBetweenDumps(t *testing.T) {
	t.Parallel()
	r, p := newRecorder(t), startSubject(t, "gc", "start")
	r.dump(t, p.pid(), model.Light)
	for want := 1; want <= 3; want++ {
		p.take("gc")
		eventually(t, "the collection arrives", func() bool { return len(r.eventsOf(p.pid(), model.EventGC)) == want })
	}
}

func TestEachOfSeveralRecordersHearsEveryEventOnce(t *testing.T) {
	t.Parallel()
	outer, inner, late := newRecorder(t), newRecorder(t), newRecorder(t)
	command := subjectCommand(t, "start", "provider=cache", "mark=early")
	command.Env = inner.Environ(outer.Environ(os.Environ()))
	p := start(t, command)
	want := map[*recorder][]string{outer: {"early", "later"}, inner: {"early", "later"}, late: {"later"}}
	for r := range want {
		sizeOf(t, r.dump(t, p.pid(), model.Light), "cache/images")
	}
	p.take("mark=later")
	for r, names := range want {
		r.Close()
		if marks := r.namesOf(p.pid(), model.EventMark); !slices.Equal(marks, names) {
			t.Errorf("a recorder heard %q, want %q", marks, names)
		}
	}
	p.take("mark=unheard", "gc") // it outlives them
}

func TestTheNextProgramIsHeardAfterExec(t *testing.T) {
	t.Parallel()
	r := newRecorder(t)
	command := subjectCommand(t, "start", "provider=cache")
	command.Env = r.Environ(os.Environ())
	p := start(t, command)
	r.dump(t, p.pid(), model.Light)
	p.take("exec=start,mark=first")
	eventually(t, "the new program's mark arrives", func() bool { return len(r.namesOf(p.pid(), model.EventMark)) == 1 })
	r.Source.(source.ExitObserver).Exited(model.ProcessInfo{Image: model.Image{PID: p.pid()}, Exit: &model.Exit{Exec: true}})
	p.take("mark=second")
	if find(r.dump(t, p.pid(), model.Light), "cache/images") != nil {
		t.Error("the old program's node is still reported")
	}
	if marks := r.namesOf(p.pid(), model.EventMark); !slices.Equal(marks, []string{"first", "second"}) {
		t.Errorf("the marks are %q", marks)
	}
}

func TestAChildIsHeardAfterDroppingItsPrivileges(t *testing.T) {
	t.Parallel()
	testenv.Root(t)
	r := newRecorder(t)
	command := subjectCommand(t, fmt.Sprint("setuid=", otherUser), "start", "mark=unprivileged")
	command.Env = r.Environ(os.Environ())
	p := start(t, command)
	r.Close()
	if marks := r.namesOf(p.pid(), model.EventMark); len(marks) != 1 {
		t.Errorf("the marks are %q", marks)
	}
}
