package golang

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"sync/atomic"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/pace"
	"github.com/memcensus/memcensus/internal/source"
)

// notableHeap is the size from which on it is worth saying that the profiler is off.
const notableHeap = 8 << 20

// process is a process that runs a Go program.
type process struct {
	*program
	host source.Host
	proc model.ProcessInfo
	dir  string
	bias *uint64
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

	reader profileReader
	log    collectionLog
	// hasSDK is true once the process has answered, or failed to, from inside. Its
	// collections then arrive that way, between dumps.
	hasSDK bool
}

// wants says which readings a dump renews.
type wants struct{ state, measurement, profile bool }

// Close implements source.Instance.
func (p *process) Close() { p.use(-1) }

// Collect implements source.Instance.
func (p *process) Collect(ctx context.Context, subject source.Subject, request source.Request) source.Result {
	reportsClasses := subject.Covered.Has(wellknown.Go, source.Sizes)
	p.hasSDK = p.hasSDK || subject.Covered.Has(wellknown.Go, source.Collections)
	detailed := request.Detail == model.Detailed
	showsProfile := detailed && !subject.Covered.Has(wellknown.Go, source.Sizes|source.Stacks)

	// A process that has not run has not changed.
	changedSince := func(activity uint64) bool { return request.Explicit || activity != subject.Activity }
	want := wants{
		state:       p.state == nil || changedSince(p.stateAt),
		measurement: p.measurement == nil || changedSince(p.measuredAt) && (detailed || request.Explicit || p.measuring.Due()),
		profile: showsProfile && (p.profiles == nil && p.noProfile == nil ||
			changedSince(p.profiledAt) && (request.Explicit || p.profiling.Due())),
	}
	if want != (wants{}) {
		err := p.refresh(ctx, subject, want)
		p.noteOutcome(err)
		switch {
		case errors.Is(err, errExited) && p.measurement != nil && !reportsClasses:
			return p.lastKnown(subject.Sample)
		case err != nil:
			return p.excuse(err, subject)
		}
	}
	if events := p.log.advance(&p.state.counters, p.host.Start()); !p.hasSDK {
		for _, event := range events {
			p.host.Event(subject.Proc.PID, event)
		}
	}

	var answer source.Result
	answer.Nodes = p.measurement.nodes(p.version, subject.Sample)
	if !reportsClasses {
		answer.Nodes = append(answer.Nodes, p.state.nodes()...)
	}
	if detailed {
		answer.Nodes = append(answer.Nodes, restNode(p.executable, subject))
		answer.Regions = regions(p.state.heap, p.zeroed().plus(*p.bias))
	}
	if showsProfile {
		answer.Profiles = p.profiles
		if isOff := errors.Is(p.noProfile, errProfilerOff); p.noProfile != nil && (!isOff || p.state.objects >= notableHeap) {
			answer.Problems = []model.Problem{{Source: sourceName, Text: p.noProfile.Error(), Informational: isOff}}
		}
	}
	return answer
}

// lastKnown is for a process that ended after the kernel's figures were read. That
// dump is often the largest, and so the one that people open.
func (p *process) lastKnown(kernel *model.ProcessSample) (answer source.Result) {
	answer.Nodes = append(p.measurement.nodes(p.version, kernel), p.state.nodes()...)
	answer.Regions = regions(p.state.heap, p.zeroed().plus(*p.bias))
	answer.Problems = []model.Problem{{Source: sourceName, Text: "it was ending, so its Go figures are those of the dump before", Informational: true}}
	return answer
}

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

func (p *process) refresh(ctx context.Context, subject source.Subject, want wants) error {
	if err := errors.Join(p.unsupported, p.givenUp); err != nil {
		return err
	}
	mem, err := openProcFile(p.dir + "/mem")
	if err != nil {
		return err
	}
	defer mem.close()
	pagemap, err := openProcFile(p.dir + "/pagemap")
	if err != nil {
		return err
	}
	defer pagemap.close()

	v, err := p.view(memory{ctx, mem, pagemap}, subject.Sample)
	if err != nil {
		return err
	}
	now, err := v.readState()
	if err != nil {
		return err
	}
	p.state, p.stateAt = &now, subject.Activity
	p.systemAt.Store(v.bias + v.memstats + uint64(wordSize*v.systemCounters()))
	if want.measurement {
		var r residency
		kernel := subject.Sample
		sharesPages := kernel.Anonymous.OrZero()-kernel.PSSAnon.OrZero()+kernel.BorneByOthers.OrZero() >= int64(pageSize)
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

func (p *process) view(m memory, kernel *model.ProcessSample) (*view, error) {
	if p.bias == nil {
		entry, err := readEntry(p.dir)
		if err != nil {
			return nil, err
		}
		p.bias = new(entry - p.entry)
	}
	if p.notLocated != nil && !p.locating.Due() {
		return nil, p.notLocated
	}
	v := &view{memory: m, executable: p.executable, bias: *p.bias}
	var err error
	p.locating.Run(func() { v.landmarks, err = p.locate(m, v.bias) })
	p.notLocated = nil
	if !isStarting(kernel) {
		p.notLocated = err
	}
	return v, err
}

// isStarting relies on the runtime starting a second thread once its heap is set up.
func isStarting(kernel *model.ProcessSample) bool { return kernel.ThreadCount.OrZero() <= 1 }

// readEntry returns the address at which the executable's entry point was loaded.
func readEntry(dir string) (uint64, error) {
	const entryKey = 9 // AT_ENTRY
	vector, err := os.ReadFile(dir + "/auxv")
	if errors.Is(err, fs.ErrPermission) {
		return 0, err
	}
	for pairs := words(vector); pairs.count() >= 2; pairs = pairs.from(2) {
		if pairs.at(0) == entryKey {
			return pairs.at(1), nil
		}
	}
	return 0, errExited
}

func (p *process) refreshProfile(v *view) {
	profile, err := p.readProfile(p.dir, v, &p.reader)
	p.profiles, p.noProfile = nil, nil
	switch {
	case err == nil:
		p.profiles = []model.Profile{profile}
	case errors.Is(err, errProfilerOff), errors.Is(err, errTooManyFrames):
		p.noProfile = err
	case v.ctx.Err() != nil:
		p.noProfile = errors.New("reading its Go heap profile ran out of time; raise --timeout")
	case !errors.Is(err, errExited):
		p.noProfile = errNoProfiler
	}
}

// excuse leaves the process to the kernel's view, and says why.
func (p *process) excuse(err error, subject source.Subject) source.Result {
	reason := err.Error()
	switch {
	case errors.Is(err, errExited), errors.Is(err, errUnrecognized) && isStarting(subject.Sample), subject.Covered.Has(wellknown.Go, source.Sizes):
		return source.Result{}
	case errors.Is(err, fs.ErrPermission):
		reason = "reading it takes the permission to trace the process; start it with `memcensus run`, or run as root, with CAP_SYS_PTRACE"
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		reason = "reading it ran out of time; raise --timeout"
	}
	return source.Result{Report: model.Report{Problems: []model.Problem{{Source: sourceName, Text: "its Go memory is not divided up: " + reason}}}}
}
