package node

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/agent"
	"github.com/memcensus/memcensus/internal/target"
)

const (
	// usageTimeout is short, because sizes that come later no longer match the kernel's.
	usageTimeout = 200 * time.Millisecond
	// notableSilence is more than a program's start, or a long task, takes.
	notableSilence = 5 * time.Second
)

// Collect implements source.Instance.
func (p *profiled) Collect(ctx context.Context, subject source.Subject, r source.Request) (result source.Result) {
	switch s := p.handle.Session(); {
	case r.Detail == model.Background:
	case s == nil:
		result.Problems = p.explainAbsence(subject)
	case s.obstacle != "":
		result.Problems = []model.Problem{notProfiled(s.obstacle)}
	default:
		result = s.collect(ctx, r, !p.profiler.isLaunching)
		p.profiler.mutex.Lock()
		defer p.profiler.mutex.Unlock()
		p.profiler.highest = max(p.profiler.highest, liveBytes(result.Profiles))
	}
	return result
}

// collect asks the agent for V8's sizes, and in a detailed dump for its profile. With mayInterrupt,
// a person's request reaches a busy event loop through the inspector.
func (s *session) collect(ctx context.Context, r source.Request, mayInterrupt bool) (result source.Result) {
	wantsProfile := r.Detail == model.Detailed && s.wantsProfile(r.Explicit)
	usageErr := errBusy
	switch {
	case r.Explicit && !mayInterrupt:
		usageErr = s.askWithin(ctx, r.ProviderTimeout, opUsage)
	case s.silence() == 0:
		usageErr = s.askWithin(ctx, usageTimeout, opUsage)
	}
	var profileErr error
	switch {
	case errors.Is(usageErr, errBusy) && r.Explicit && mayInterrupt:
		usageErr = s.interrupt(ctx, opUsage, opProfile)
	case usageErr != nil || !wantsProfile:
	case r.Explicit:
		profileErr = s.ask(ctx, request{Op: opProfile})
	default:
		_ = s.askWithin(ctx, r.ProviderTimeout, opProfile) // a late one serves the next dump
	}

	silence := s.silence()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if usageErr == nil {
		result.Report = describe(s.usages)
		result.Cover(wellknown.V8, source.Sizes)
	}
	if r.Detail == model.Detailed {
		result.Profiles = s.tracker.profiles()
	}
	complain := func(format string, args ...any) {
		result.Problems = append(result.Problems, problem(fmt.Sprintf(format, args...)))
	}
	switch {
	case s.failure != "":
		complain("its agent has given up: %s", s.failure)
	case s.exiting || errors.Is(usageErr, target.ErrExited):
	case errors.Is(usageErr, errBusy) && (r.Explicit || silence > notableSilence):
		complain("%v, so V8 has not answered; `memcensus heap %d` does not wait for it", errBusy, s.Proc.PID)
	case usageErr != nil && !errors.Is(usageErr, errBusy):
		complain("V8 did not answer: %v", usageErr)
	case errors.Is(profileErr, errBusy):
		complain("V8's heap profile came too late for this dump; raise --timeout")
	case profileErr != nil:
		complain("V8 gave no heap profile (%v); the program may have used the sampler itself", profileErr)
	case s.CannotTrack:
		const text = "V8's allocations are not sampled, because --heap-prof uses the sampler"
		result.Problems = []model.Problem{agent.Note(sourceName, text)}
	}
	return result
}

func (s *session) wantsProfile(explicit bool) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.Tracking().On && !s.CannotTrack && (explicit || s.profiling.Due())
}

// explainAbsence says why a process has no agent, if it should have one.
func (p *profiled) explainAbsence(subject source.Subject) []model.Problem {
	if !p.profiler.isLaunching {
		return p.handle.Failure()
	}
	age := time.Since(p.profiler.host.Start()) - subject.Proc.Start
	if age > notableSilence && findPages(subject.Sample.Maps).heap > 0 && isNode(p) {
		return []model.Problem{notProfiled("it lacks the heap shim or MEMCENSUS_NODE, " +
			"which `memcensus record --heap` does not need, or may not use its inspector")}
	}
	return nil
}
