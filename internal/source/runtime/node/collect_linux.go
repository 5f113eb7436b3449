package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
)

const (
	// usageTimeout is short, because figures that come later no longer match the kernel's.
	usageTimeout = 200 * time.Millisecond
	// notableSilence is more than a program's start, or a long task, takes.
	notableSilence = 5 * time.Second
)

// Collect implements source.Instance.
func (i *profiled) Collect(ctx context.Context, subject source.Subject, r source.Request) (answer source.Result) {
	p := i.profiler
	if r.Detail == model.Background {
		return answer
	}
	a := p.find(subject.Proc)
	if a == nil {
		answer.Problems = p.explainAbsence(subject)
		return answer
	}
	answer.Report = p.report(ctx, a, r)
	coverSizes(&answer)
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.highest = max(p.highest, liveBytes(answer.Profiles))
	return answer
}

func coverSizes(result *source.Result) {
	if slices.ContainsFunc(result.Nodes, func(n model.Node) bool { return model.Under(n.Path, wellknown.V8) }) {
		result.Cover(wellknown.V8, source.Sizes)
	}
}

func (p *Profiler) report(ctx context.Context, a *agent, r source.Request) (report model.Report) {
	wantsProfile := r.Detail == model.Detailed && a.wantsProfile(r.Explicit)
	usageErr := errBusy
	switch {
	case r.Explicit && !p.isAttached():
		usageErr = a.askWithin(ctx, r.ProviderTimeout, opUsage)
	case a.silence() == 0:
		usageErr = a.askWithin(ctx, usageTimeout, opUsage)
	}
	var profileErr error
	switch {
	case errors.Is(usageErr, errBusy) && r.Explicit && p.isAttached():
		usageErr = a.interrupt(ctx, opUsage, opProfile)
	case usageErr != nil || !wantsProfile:
	case r.Explicit:
		profileErr = a.ask(ctx, request{Op: opProfile})
	default:
		_ = a.askWithin(ctx, r.ProviderTimeout, opProfile) // a late one serves the next dump
	}

	silence := a.silence()
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if usageErr == nil {
		report = describe(a.usages)
	}
	if r.Detail == model.Detailed {
		report.Profiles = a.books.profiles()
	}
	complain := func(format string, args ...any) {
		report.Problems = append(report.Problems, problem(fmt.Sprintf(format, args...)))
	}
	switch {
	case a.failure != "":
		complain("its agent has given up: %s", a.failure)
	case a.exiting || errors.Is(usageErr, errGone):
	case errors.Is(usageErr, errBusy) && (r.Explicit || silence > notableSilence):
		complain("%v, so V8 has not answered; `memcensus heap %d` does not wait for it", errBusy, a.proc.PID)
	case usageErr != nil && !errors.Is(usageErr, errBusy):
		complain("V8 did not answer: %v", usageErr)
	case errors.Is(profileErr, errBusy):
		complain("V8's heap profile came too late for this dump; raise --timeout")
	case profileErr != nil:
		complain("V8 gave no heap profile (%v); the program may have used the sampler itself", profileErr)
	case a.samplerTaken:
		report.Problems = []model.Problem{{Source: sourceName, Text: "V8's allocations are not sampled, because --heap-prof uses the sampler", Informational: true}}
	}
	return report
}

func (a *agent) wantsProfile(explicit bool) bool {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	return a.tracking.on && !a.samplerTaken && (explicit || a.profiling.Due())
}

func (a *agent) askWithin(ctx context.Context, timeout time.Duration, op string) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return a.ask(ctx, request{Op: op})
}

// explainAbsence says why a process has no agent, if it should have one.
func (p *Profiler) explainAbsence(subject source.Subject) []model.Problem {
	if problems := p.obstacleOf(subject.Proc); problems != nil {
		return problems
	}
	p.mutex.Lock()
	cause := p.causes[subject.Proc.Image]
	p.mutex.Unlock()
	if cause == "" && !p.isAttached() && time.Since(p.host.Start())-subject.Proc.Start > notableSilence &&
		findPages(subject.Sample.Maps).heap > 0 && p.Manages(subject.Proc) {
		cause = "it lacks the heap shim or MEMCENSUS_NODE, which `memcensus record --heap` does not need, " +
			"or may not use its inspector"
	}
	if cause == "" {
		return nil
	}
	return notProfiled(cause)
}
