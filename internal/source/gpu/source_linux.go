package gpu

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/pace"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/target"
)

const (
	sourceName = "gpu"
	// rescanPeriod is the time between looks at a process that has no device open.
	rescanPeriod = 5 * time.Second
)

var (
	errNoSMI     = errors.New("nvidia-smi is not on the PATH")
	errOtherPIDs = errors.New("nvidia-smi does not list it, and in a container may know it by another pid; " +
		"run memcensus on the host")
)

// Source reports device memory.
type Source struct {
	machine
	smi    *smi // nil if there is no such program
	stop   context.CancelFunc
	budget *pace.Budget
}

// process is the source.Instance of any process. It keeps the last scan of the descriptors.
type process struct {
	source *Source
	pid    int
	holdings
	at       time.Time
	activity uint64
	backoff  pace.Backoff
}

// Factory declares the source, for the drivers that the machine has at its start.
var Factory = source.Factory{
	Name: sourceName, Rank: source.Device,
	New: func(host source.Host, _ source.Options) (source.Source, error) {
		return newSource(host, probeMachine("")), nil
	},
}

func newSource(host source.Host, m machine) *Source {
	ctx, stop := context.WithCancel(context.Background())
	s := &Source{machine: m, stop: stop, budget: host.Budget()}
	if m.smiPath != "" {
		s.smi = &smi{path: m.smiPath, ctx: ctx, backoff: s.budget.Backoff(pauseFactor, shortestPause, longestPause)}
	}
	return s
}

// Open implements source.Source.
func (s *Source) Open(p target.Process) (source.Instance, bool) {
	hasDrivers := s.hasDevices || s.hasNVIDIAFiles || s.smi != nil
	return &process{source: s, pid: p.Info().PID, backoff: s.budget.Task()}, hasDrivers
}

// Close implements source.Instance.
func (p *process) Close() {
	if p.source.smi != nil {
		p.source.smi.forget(p.pid)
	}
}

// Collect implements source.Instance.
func (p *process) Collect(ctx context.Context, subject source.Subject, request source.Request) (result source.Result) {
	s := p.source
	var held holdings
	if s.hasDevices || s.hasNVIDIAFiles {
		var err error
		held, err = p.refresh(ctx, subject, request)
		if err != nil {
			result.Problems = problem("looking through its descriptors ran out of time; raise --timeout")
			return result
		}
	}
	result.Devices = held.memory
	// nvidia-smi wakes a sleeping card, so it is not run for a process that is known to use none.
	if !held.opensNVIDIA && (s.hasNVIDIAFiles || s.smi == nil) {
		return result
	}
	memory, err := s.askNVIDIA(ctx, subject.Proc.PID, request)
	result.Devices = slices.Concat(held.memory, memory)
	if err != nil && held.opensNVIDIA {
		result.Devices = append(result.Devices, model.DeviceMemory{Device: "nvidia"})
		result.Problems = problem(err.Error())
	}
	return result
}

// problem returns a problem that is only informational, since nothing is missing from the footprint.
func problem(reason string) []model.Problem {
	return []model.Problem{{Source: sourceName, Text: "its GPU memory is unknown: " + reason, Informational: true}}
}

func (s *Source) askNVIDIA(ctx context.Context, pid int, request source.Request) ([]model.DeviceMemory, error) {
	if s.smi == nil {
		return nil, errNoSMI
	}
	memory, err := s.smi.memoryOf(ctx, pid, request)
	if err == nil && len(memory) == 0 && s.inContainer {
		err = errOtherPIDs
	}
	return memory, err
}

func (p *process) refresh(ctx context.Context, subject source.Subject, request source.Request) (_ holdings, err error) {
	if p.at.IsZero() || request.Explicit || p.mayHaveChanged(subject, request) && p.backoff.Due() {
		p.backoff.Run(func() { p.holdings, err = scan(ctx, p.source.root+"/proc/"+strconv.Itoa(subject.Proc.PID)) })
		p.at, p.activity = time.Now(), subject.Activity
	}
	return p.holdings, err
}

// mayHaveChanged reports whether a new scan is worthwhile. A driver may move the buffers of a
// process that is idle.
func (p *process) mayHaveChanged(subject source.Subject, request source.Request) bool {
	ran, isDue := p.activity != subject.Activity, request.Detail == model.Detailed || time.Since(p.at) >= rescanPeriod
	if p.isEmpty() {
		return ran && isDue
	}
	return ran || isDue
}

// Close implements source.Source. It ends a run of nvidia-smi that is under way.
func (s *Source) Close() error {
	s.stop()
	return nil
}
