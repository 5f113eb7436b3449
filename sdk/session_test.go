package memcensus

import (
	"bufio"
	"context"
	"errors"
	"io"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// pipeConnection is a socket that holds nothing: a write ends only once it is read.
type pipeConnection struct {
	requests *io.PipeReader
	answers  *io.PipeWriter
}

func (c pipeConnection) Read(p []byte) (int, error) { return c.requests.Read(p) }
func (c pipeConnection) Close() error               { return errors.Join(c.requests.Close(), c.answers.Close()) }

func (c pipeConnection) send(data []byte, wait bool) (int, error) {
	if !wait {
		return 0, nil
	}
	return c.answers.Write(data)
}

type fakeRecorder struct {
	t        *testing.T
	requests *io.PipeWriter
	answers  *bufio.Reader
}

func attachRecorder(t *testing.T) *fakeRecorder {
	t.Helper()
	if running.Load() == nil {
		if err := Start("test"); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(Stop)
	}
	requests, toClient := io.Pipe()
	fromClient, answers := io.Pipe()
	t.Cleanup(func() { fromClient.Close() })
	running.Load().attach(pipeConnection{requests, answers}, false)
	return &fakeRecorder{t, toClient, bufio.NewReader(fromClient)}
}

// ask returns the answer, without the events that are mixed in.
func (r *fakeRecorder) ask(request string) string {
	_, _ = io.WriteString(r.requests, request+"\n")
	var answer strings.Builder
	for {
		line, err := r.answers.ReadString('\n')
		if err != nil {
			r.t.Errorf("after %q: %v", answer.String(), err)
		}
		if err != nil || line == "done\n" {
			return answer.String()
		}
		if !strings.HasPrefix(line, "gc ") {
			answer.WriteString(line)
		}
	}
}

func (r *fakeRecorder) expect(request string, parts ...string) {
	r.t.Helper()
	answer := r.ask(request)
	for _, part := range parts {
		if !strings.Contains(answer, part) {
			r.t.Errorf("the answer to %q lacks %q:\n%s", request, part, answer)
		}
	}
}

func register(t *testing.T, name string, provider Provider) { t.Cleanup(Register(name, provider)) }

func TestAReportIsWrittenAsTheProtocolSays(t *testing.T) {
	register(t, "my cache", func(_ context.Context, r *Report) error {
		first := r.Heap("cache/100% a=b!", 5)
		r.Group("pages/"+Private("a/b")).Text("user", "by "+Private("ada")).Text("note", "").Weak()
		first.Count("items", 2).At(4096, 5)
		r.Node("table", 7).In(Segment{1, 2, 9}, 3)
		r.Node("view", 7).OwnsByDefault("table", -1)
		return nil
	})
	attachRecorder(t).expect("dump 7 detail=light future=1", "memcensus 1 type=test\n", "answer 7\n", "node go/heap size=", `provider my%20cache
node cache/100%25%20a%3Db%21 size=5
from go/heap
node pages/!a%2Fb
text user !by%20ada
text note `+`
weak
node cache/100%25%20a%3Db%21
number items 2 objects
range 4096 5
node table size=7
segment 1 2 9
node table
owns shared_memory/1-2 importance=3
node view size=7
owns table importance=-1 overridable=1
ok
`)
}

type brokenError struct{ text *string }

func (e brokenError) Error() string { return *e.text }

func TestHoweverAProviderFailsTheProgramRunsOn(t *testing.T) {
	var wants []string
	for name, c := range map[string]struct {
		fail func(*Report) error
		want string
	}{
		"error":     {func(*Report) error { return errors.New("no luck") }, "no%20luck"},
		"silent":    {func(*Report) error { return errors.New("") }, "an%20error%20without"},
		"panic":     {func(*Report) error { panic("boom") }, "panic:%20boom"},
		"goexit":    {func(*Report) error { runtime.Goexit(); return nil }, "it%20called"},
		"bad-error": {func(*Report) error { return brokenError{} }, "panic:"},
		"long-path": {func(r *Report) error { r.Node("a", 1).From(strings.Repeat("a", 5000)); return nil }, "a%20path%20is%20longer"},
		"runaway": {func(r *Report) error {
			for path, i := strings.Repeat("a", 4000), 0; i < 9000; i++ {
				r.Node(path, 1)
			}
			return nil
		}, "the%20report%20is%20larger"},
	} {
		register(t, name, func(_ context.Context, r *Report) error {
			r.Heap("discarded", 1)
			return c.fail(r)
		})
		wants = append(wants, "provider "+name+"\nfailed "+c.want)
	}
	register(t, "nil", nil)
	attachRecorder(t).expect("dump 1", append(wants, "provider nil\nfailed panic:")...)
}

func TestALateProviderIsNotRunTwiceAndItsReportIsIgnored(t *testing.T) {
	var calls atomic.Int64
	entered, release := make(chan struct{}), make(chan struct{})
	register(t, "slow", func(_ context.Context, r *Report) error {
		call := calls.Add(1)
		if call == 1 {
			close(entered)
			<-release
		}
		r.Node("call", call)
		return nil
	})
	r := attachRecorder(t)
	for calls.Load() == 0 {
		r.expect("dump 1 timeout=20", "provider slow\nfailed timeout\n")
	}
	<-entered
	r.expect("dump 2 timeout=20", "provider slow\nfailed timeout\n")
	if calls.Load() != 1 {
		t.Fatal("it was called while it was still running")
	}
	close(release)
	if answer := r.ask("dump 3"); !strings.Contains(answer, "provider slow\nnode call size=") || strings.Contains(answer, "node call size=1\n") {
		t.Errorf("got\n%s", answer)
	}
}

func TestAProviderMayAnswerFromAnotherGoroutine(t *testing.T) {
	register(t, "loop", func(_ context.Context, r *Report) error {
		done := make(chan struct{})
		go func() {
			defer close(done)
			if r.Anonymize() {
				r.Node(r.Detail().String(), 1)
			}
		}()
		<-done
		return nil
	})
	attachRecorder(t).expect("dump 1 detail=background anonymize=1", "provider loop\nnode background size=1\nok\n")
}

func TestSkippedAndUnregisteredProvidersAreNotCalled(t *testing.T) {
	forbidden := func(context.Context, *Report) error {
		t.Error("a provider was called")
		return nil
	}
	unregister := Register("gone", forbidden)
	unregister()
	unregister()
	register(t, "a b", forbidden)
	register(t, "a b", func(context.Context, *Report) error { return nil })
	attachRecorder(t).expect("dump 1 skip=a%20b", "provider a%20b\nfailed skipped\n", "provider a%20b#2\nok\n")
}

func TestMinimizeNamesAFailingHook(t *testing.T) {
	t.Cleanup(OnMinimize("cache", func(context.Context) error { return errors.New("busy") }))
	attachRecorder(t).expect("minimize 4", "answer 4\nprovider cache\nfailed busy\n")
}

func TestARecorderThatDoesNotReadCannotHoldTheProgramUp(t *testing.T) {
	r := attachRecorder(t)
	name := strings.Repeat("x", 2000)
	for range 2 * maxQueuedEventBytes / len(name) {
		Mark(name)
	}
	r.expect("dump 1", "\ndropped ")

	attachRecorder(t)
	stopped := make(chan struct{})
	go func() {
		Stop()
		close(stopped)
	}()
	select {
	case <-stopped:
	case <-time.After(time.Minute):
		t.Fatal("Stop is waiting for the recorder")
	}
}

func TestStartRefusesToRunTwiceAndEventsNeedNoStart(t *testing.T) {
	if allocations := testing.AllocsPerRun(100, func() { Mark("a"); Begin("b").End() }); allocations > 0 {
		t.Errorf("events that nobody hears make %v allocations", allocations)
	}
	attachRecorder(t)
	if Start("again") == nil {
		t.Error("a second Start succeeded")
	}
}
