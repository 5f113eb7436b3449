package jvmti

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/agent"
	"github.com/memcensus/memcensus/internal/source/runtime/jvm/hotspot"
	"github.com/memcensus/memcensus/internal/target"
)

// scheduledTimeout is how long a dump that nobody asked for waits for the agent.
const scheduledTimeout = 200 * time.Millisecond

// instance is a process that has the agent, or may come to need it.
type instance struct {
	*agent.Handle[*session]
	profiler *profiler
	target   target.Process
	detector hotspot.Detector
	// hadChance is true once the JVM has had an agent, or its one attempt to attach has begun.
	hadChance atomic.Bool
	// stopAttaching, unless nil, ends the attempt that a dump has begun, and waits for that.
	stopAttaching func()
	// lacksNMT is set once it is clear that Native Memory Tracking cannot be asked.
	lacksNMT bool
}

// Close implements source.Instance.
func (i *instance) Close() {
	if i.stopAttaching != nil {
		i.stopAttaching()
	}
	i.Handle.Close()
}

// Collect implements source.Instance.
func (i *instance) Collect(ctx context.Context, subject source.Subject, request source.Request) (result source.Result) {
	s := i.Session()
	if s == nil {
		if i.detector.IsJVM(i.target, subject.Sample) {
			result.Problems = i.attachInBackground(subject)
		}
		return result
	}
	i.hadChance.Store(true)
	result.Cover(wellknown.Java, source.Collections)
	if request.Detail < model.Detailed {
		result.Report, _ = s.report(request.Detail, false)
		return result
	}
	timeout := scheduledTimeout
	if request.Explicit {
		timeout = answerTimeout
	}
	isCurrent := s.catchUp(ctx, timeout)
	report, snapshot := s.report(request.Detail, request.Explicit)
	result.Report = report
	if !isCurrent && request.Explicit {
		result.Problems = append(result.Problems,
			problem("it is stopped or busy, so its Java profile may lack the last moments"))
	}

	// Names that come too late are kept for the next dump.
	named := make(chan []model.Profile, 1)
	go func() { named <- snapshot.Profiles() }()
	select {
	case result.Profiles = <-named:
	case <-ctx.Done():
		result.Problems = append(result.Problems,
			problem("its symbols were still being read; a later dump has its Java profile"))
	}
	if isCurrent && !s.IsDone() {
		result.Nodes = append(result.Nodes, i.nativeMemory(ctx, timeout)...)
	}
	return result
}
