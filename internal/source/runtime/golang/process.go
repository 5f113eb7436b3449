package golang

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync/atomic"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/pace"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/target"
)

// notableHeap is the size from which on it is worth saying that the profiler is off.
const notableHeap = 8 << 20

// process is the source.Instance of a process that runs a Go program.
type process struct {
	*program
	source *Source
	target target.Process
	// pages is open during a reading, and between two if isKeptOpen.
	pages      target.Memory
	isKeptOpen bool
	// located is nil until the runtime has been found.
	located *landmarks
	// loaded is zero until the process is first read.
	loaded target.Executable
	// givenUp stays set, so that no dump repeats the waits, nor the kernel its log of a refusal.
	givenUp  error
	failures int
	// systemAt is the address of counters.system, once those have added up.
	systemAt atomic.Uint64

	// The last readings, and the activity of the process at each.
	state                           *state
	measurement                     *measurement
	profiles                        []model.Profile
	noProfile                       error
	stateAt, measuredAt, profiledAt uint64

	locating, measuring, profiling pace.Backoff
	notLocated                     error

	profileReader profileReader
	log           collectionLog
	// hasSDK is true once the process has answered, or failed to, from inside. Its
	// collections then arrive that way, between dumps.
	hasSDK bool
}

// wants says which readings a dump renews.
type wants struct{ state, measurement, profile bool }

// Close implements source.Instance.
func (p *process) Close() {
	p.closeMemory()
	if p.isKeptOpen {
		p.source.keptOpen.Add(-1)
	}
	p.use(-1)
}

func (p *process) closeMemory() {
	if p.pages != nil {
		p.pages.Close()
		p.pages = nil
	}
}

// Collect implements source.Instance.
func (p *process) Collect(ctx context.Context, subject source.Subject, request source.Request) source.Result {
	reportsClasses := subject.Covered.Has(wellknown.Go, source.Sizes)
	p.hasSDK = p.hasSDK || subject.Covered.Has(wellknown.Go, source.Collections)
	detailed := request.Detail == model.Detailed
	showsProfile := detailed && !subject.Covered.Has(wellknown.Go, source.Sizes|source.Stacks)

	// A process that has not run has not changed.
	changedSince := func(activity uint64) bool { return request.Explicit || activity != subject.Activity }
	want := wants{
		state: p.state == nil || changedSince(p.stateAt),
		measurement: p.measurement == nil || changedSince(p.measuredAt) &&
			(detailed || request.Explicit || p.measuring.Due()),
		profile: showsProfile && (p.profiles == nil && p.noProfile == nil ||
			changedSince(p.profiledAt) && (request.Explicit || p.profiling.Due())),
	}
	if want != (wants{}) {
		err := p.refresh(ctx, subject, want)
		p.noteOutcome(err)
		if err != nil || !p.isKeptOpen {
			p.closeMemory()
		}
		switch {
		case errors.Is(err, target.ErrExited) && p.measurement != nil && !reportsClasses:
			// That dump is often the largest, and so the one that people open.
			return p.lastKnown(subject.Sample, "it was ending, so its Go sizes are those of the dump before")
		case errors.Is(err, target.ErrNotResident) && p.state != nil && !reportsClasses:
			return p.lastKnown(subject.Sample, "its Go counters are in swap, so its Go sizes are those of an earlier dump")
		case err != nil:
			return explainFailure(err, subject)
		}
	}
	if events := p.log.advance(&p.state.counters, p.source.host.Start()); !p.hasSDK {
		for _, event := range events {
			p.source.host.Event(subject.Proc.PID, event)
		}
	}

	var result source.Result
	result.Nodes = p.measurement.nodes(p.version, subject.Sample)
	if !reportsClasses {
		result.Nodes = append(result.Nodes, p.state.nodes()...)
	}
	if detailed {
		result.Nodes = append(result.Nodes, restNode(p.executable, subject))
		result.Regions = regions(p.state.heap, p.zeroed().plus(p.bias()))
	}
	if p.measurement == nil {
		result.Problems = problem("the list of its Go heap's addresses is in swap, "+
			"so its Go sizes may include pages that are not resident", false)
	}
	if showsProfile {
		result.Profiles = p.profiles
		isOff := errors.Is(p.noProfile, errProfilerOff)
		if p.noProfile != nil && (!isOff || p.state.objects >= notableHeap) {
			result.Problems = append(result.Problems, problem(p.noProfile.Error(), isOff)...)
		}
	}
	return result
}

// lastKnown repeats the last result, for a process whose counters can no longer be read.
func (p *process) lastKnown(kernel *model.ProcessSample, reason string) (result source.Result) {
	result.Nodes = append(p.measurement.nodes(p.version, kernel), p.state.nodes()...)
	result.Regions = regions(p.state.heap, p.zeroed().plus(p.bias()))
	result.Problems = problem(reason, true)
	return result
}

// noteOutcome gives up on a process that we may not read, or whose counters never add up.
func (p *process) noteOutcome(err error) {
	const mostFailures = 5
	p.failures++
	if !errors.Is(err, errUnsound) {
		p.failures = 0
	}
	if p.givenUp == nil && (p.failures == mostFailures || errors.Is(err, fs.ErrPermission)) {
		p.givenUp = err
	}
}

// refresh renews the counters, and the other readings that are wanted.
func (p *process) refresh(ctx context.Context, subject source.Subject, want wants) error {
	if err := errors.Join(p.unsupported, p.givenUp); err != nil {
		return err
	}
	// The longer readings need the mappings as they are now, and an open Memory remembers them.
	if p.pages == nil || want.measurement || want.profile {
		p.closeMemory()
		pages, err := p.target.OpenMemory()
		if err != nil {
			return err
		}
		p.pages = pages
	}

	v, err := p.view(memory{reader{ctx, p.pages}, p.pages}, subject.Sample)
	if err != nil {
		return err
	}
	now, err := v.readState(p.state)
	if err != nil {
		return err
	}
	p.state, p.stateAt = &now, subject.Activity
	p.systemAt.Store(v.bias + v.memstats + uint64(wordSize*v.systemCounters()))
	if want.measurement && now.heap != nil {
		var r residency
		kernel := subject.Sample
		sharedBytes := kernel.Anonymous.OrZero() - kernel.PSSAnon.OrZero() + kernel.BorneByOthers.OrZero()
		sharesPages := sharedBytes >= int64(pageSize)
		p.measuring.Run(func() { r, err = v.measure(now.heap, sharesPages) })
		if err != nil {
			return err
		}
		p.measurement, p.measuredAt = newMeasurement(r, &now.counters, kernel), subject.Activity
	}
	if want.profile {
		p.profiling.Run(func() { p.refreshProfile(v) })
		p.profiledAt = subject.Activity
	}
	return nil
}

// bias returns what the process adds to the executable's virtual addresses.
func (p *process) bias() uint64 { return p.loaded.Entry - p.entry }

// view locates the runtime, if that has not been done for this program.
func (p *process) view(m memory, kernel *model.ProcessSample) (*view, error) {
	if p.loaded.Entry == 0 {
		loaded, err := p.target.Executable()
		if err != nil {
			return nil, err
		}
		p.loaded = loaded
	}
	err := p.notLocated
	if p.located == nil && err == nil || (p.located == nil || p.located.isPartial()) && p.locating.Due() {
		p.locating.Run(func() { p.located, err = p.locate(m, p.bias()) })
		p.notLocated = nil
		if !isStarting(kernel) {
			p.notLocated = err
		}
	}
	return &view{memory: m, executable: p.executable, landmarks: p.located, bias: p.bias()}, err
}

// isStarting reports whether the heap is yet to be set up. The runtime starts a second thread after that.
func isStarting(kernel *model.ProcessSample) bool { return kernel.ThreadCount.OrZero() <= 1 }

func (p *process) refreshProfile(v *view) {
	profile, err := p.readProfile(p, v)
	p.profiles, p.noProfile = nil, nil
	switch {
	case err == nil:
		p.profiles = []model.Profile{profile}
	case errors.Is(err, errProfilerOff), errors.Is(err, errTooManyFrames):
		p.noProfile = err
	case v.ctx.Err() != nil:
		p.noProfile = errors.New("reading its Go heap profile ran out of time; raise --timeout")
	case errors.Is(err, target.ErrNotResident):
		p.noProfile = fmt.Errorf("its Go heap profile was not read: %w", err)
	case !errors.Is(err, target.ErrExited):
		p.noProfile = errNoProfiler
	}
}

// explainFailure leaves a process to the kernel's view, and says why.
func explainFailure(err error, subject source.Subject) source.Result {
	reason := err.Error()
	switch {
	case errors.Is(err, target.ErrExited), errors.Is(err, errUnrecognized) && isStarting(subject.Sample),
		subject.Covered.Has(wellknown.Go, source.Sizes):
		return source.Result{}
	case errors.Is(err, fs.ErrPermission):
		reason = "reading it takes the permission to trace the process; " +
			procfs.Remedy(procfs.SysPtrace, "start it with `memcensus run`, or run as root, with CAP_SYS_PTRACE")
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		reason = "reading it ran out of time; raise --timeout"
	}
	return source.Result{Report: model.Report{Problems: problem("its Go memory is not divided up: "+reason, false)}}
}

func problem(text string, isInformational bool) []model.Problem {
	return []model.Problem{{Source: sourceName, Text: text, Informational: isInformational}}
}
