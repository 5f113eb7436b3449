package clients

import (
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
)

// A deadline that only clients who never answer are given, so load cannot turn
// a slow answer into a failure.
const shortDeadline = 300 * time.Millisecond

// suspend returns once every thread has stopped.
func (p *process) suspend() {
	p.t.Helper()
	if err := p.Process.Signal(syscall.SIGSTOP); err != nil {
		p.t.Fatal(err)
	}
	eventually(p.t, "it stops", func() bool {
		pid, _ := syscall.Wait4(p.pid(), nil, syscall.WUNTRACED|syscall.WNOHANG, nil)
		return pid == p.pid()
	})
}

func TestFaultyClientsAreNamedAndSpoilNothing(t *testing.T) {
	t.Parallel()
	stopped := startSubject(t, "start", "provider=cache")
	stopped.suspend()
	faulty := []struct {
		*process
		deadline time.Duration
		named    string
	}{
		{startSubject(t, "fault=hang"), shortDeadline, "did not answer in time"},
		{startSubject(t, "fault=late"), shortDeadline, "did not answer in time"},
		{startSubject(t, "fault=garbage"), timeout, "broke the protocol"},
		{startSubject(t, "fault=flood"), timeout, "flooded the recorder"},
		{startSubject(t, "fault=flood-events"), timeout, "flooded the recorder"},
		{stopped, timeout, "is stopped"},
	}
	healthy, honest := startSubject(t, "start", "provider=cache"), startSubject(t, "fault=none")

	r := newRecorder(t)
	for dump := 1; dump <= 2; dump++ {
		var group sync.WaitGroup
		for _, client := range faulty {
			group.Go(func() {
				answer := r.ask(client.pid(), client.deadline, source.Request{Detail: model.Light})
				if !mentions(answer.Problems, client.named) || len(answer.Nodes) > 0 {
					t.Errorf("dump %d of %v: got %d nodes and %v, want no nodes and %q", dump, client.Args[1:], len(answer.Nodes), answer.Problems, client.named)
				}
			})
		}
		if size := sizeOf(t, r.dump(t, healthy.pid(), model.Light), "cache/images"); size != 4096 {
			t.Errorf("dump %d: the healthy client's cache has %d bytes", dump, size)
		}
		if generation := sizeOf(t, r.dump(t, honest.pid(), model.Light), "generation"); generation != int64(dump) {
			t.Errorf("dump %d holds the answer to request %d", dump, generation)
		}
		group.Wait()
	}
}

func TestAContinuedClientAnswersTheCurrentRequest(t *testing.T) {
	t.Parallel()
	r, p := newRecorder(t), startSubject(t, "start", "provider=cache")
	r.dump(t, p.pid(), model.Light)
	p.suspend()
	if problems := r.ask(p.pid(), timeout, source.Request{Detail: model.Light}).Problems; !mentions(problems, "is stopped") {
		t.Errorf("the problems are %v", problems)
	}
	if err := p.Process.Signal(syscall.SIGCONT); err != nil {
		t.Fatal(err)
	}
	if level := find(r.dump(t, p.pid(), model.Detailed), "cache/images").Entries[1].Text; level != "detailed" {
		t.Errorf("the detailed dump holds a %s answer", level)
	}
}

func TestAnInterruptedAnswerKeepsItsFinishedProviders(t *testing.T) {
	t.Parallel()
	for fault, named := range map[string]string{"die": "ended", "hang-midway": "did not answer in time"} {
		var answer source.Result
		deadline := shortDeadline
		eventually(t, "half an answer arrives", func() bool {
			answer = newRecorder(t).ask(startSubject(t, "fault="+fault).pid(), deadline, source.Request{})
			deadline *= 2
			return mentions(answer.Problems, `provider "half" had not finished`) && mentions(answer.Problems, named)
		})
		if len(answer.Nodes) != 1 || answer.Nodes[0].Path != "whole" {
			t.Errorf("%s: got the nodes %v, want only that of the finished provider", fault, answer.Nodes)
		}
	}
}

func TestAClientThatKeepsBreakingTheProtocolIsLeftAlone(t *testing.T) {
	t.Parallel()
	r, p := newRecorder(t), startSubject(t, "fault=garbage")
	for dump := 1; dump <= 5; dump++ {
		answer := r.ask(p.pid(), timeout, source.Request{})
		if given := mentions(answer.Problems, "no longer asked"); given != (dump > 3) || len(answer.Problems) != 1 {
			t.Errorf("dump %d has the problems %v", dump, answer.Problems)
		}
	}
}

func TestFailingProvidersAreNamedThenDisabled(t *testing.T) {
	t.Parallel()
	r, p := newRecorder(t), startSubject(t, "start", "provider=cache", "provider=panicky")
	for dump, want := range []string{"failed: panic: boom", "failed: panic: boom", "is disabled", "is disabled"} {
		answer := r.ask(p.pid(), timeout, source.Request{Detail: model.Light})
		if len(answer.Problems) != 1 || !mentions(answer.Problems, `provider "panicky" `+want) || !mentions(answer.Problems, "boom") {
			t.Errorf("dump %d has the problems %v, want %q", dump, answer.Problems, want)
		}
		sizeOf(t, answer, "cache/images")
	}
	if problems := newRecorder(t).ask(p.pid(), timeout, source.Request{}).Problems; mentions(problems, "disabled") {
		t.Errorf("another recorder found it disabled: %v", problems)
	}
}

func TestAStuckProviderCostsOnlyItsOwnNodes(t *testing.T) {
	t.Parallel()
	p := startSubject(t, "start", "provider=stuck", "provider=cache")
	providerTimeout := shortDeadline
	eventually(t, "the other providers answer", func() bool {
		answer := newRecorder(t).ask(p.pid(), timeout, source.Request{ProviderTimeout: providerTimeout})
		providerTimeout *= 2
		if !mentions(answer.Problems, `provider "stuck" ran out of time`) {
			t.Fatalf("the problems are %v", answer.Problems)
		}
		return len(answer.Problems) == 1 && find(answer, "cache/images") != nil && find(answer, "go/heap") != nil
	})
}

func TestAClientCannotSpeakForAnotherProcess(t *testing.T) {
	t.Parallel()
	r, victim := newRecorder(t), startSubject(t)
	startSubject(t, "impersonate="+strconv.Itoa(victim.pid()))
	if answer := r.ask(victim.pid(), timeout, source.Request{}); len(answer.Nodes)+len(answer.Problems) > 0 || answer.Type != "" {
		t.Errorf("a process that is no client was credited with %+v", answer)
	}
	victim.take("start", "provider=cache")
	if answer := r.dump(t, victim.pid(), model.Light); answer.Type != "worker" || find(answer, "generation") != nil {
		t.Errorf("the impostor's answer was taken: %+v", answer)
	}
}
