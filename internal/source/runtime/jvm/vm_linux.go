package jvm

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/runtime/jvm/hotspot"
	"github.com/memcensus/memcensus/internal/target"
)

// pollInterval is the time between two looks for collections.
const pollInterval = 50 * time.Millisecond

// vm is a process that is a JVM, or may come to be one.
type vm struct {
	target   target.Process
	host     source.Host
	detector hotspot.Detector

	mutex       sync.Mutex
	nextPoll    *time.Timer       // nil until a dump has found a JVM
	counters    *hotspot.Counters // nil while countersErr says why
	countersErr error
	layout      hotspot.Layout
	heapFile    model.FileID
	log         collections
	buffers     directBuffers
	// hasAgent is true while another source reports the collections.
	hasAgent bool
}

// Collect implements source.Instance.
func (v *vm) Collect(_ context.Context, subject source.Subject, request source.Request) (result source.Result) {
	if request.Detail == model.Background || !v.detector.IsJVM(v.target, subject.Sample) {
		return result
	}
	v.mutex.Lock()
	defer v.mutex.Unlock()
	if v.nextPoll == nil {
		v.nextPoll = time.AfterFunc(pollInterval, v.poll)
	}
	v.hasAgent = subject.Covered.Has(wellknown.Java, source.Collections)
	maps := subject.Sample.Maps
	v.open(maps)
	v.refresh()

	var parts resident
	var layoutErr error
	if len(maps) > 0 {
		parts, layoutErr = v.measure(maps)
		result.Nodes, result.Regions = parts.nodes(), parts.regions
	}
	switch {
	case v.counters != nil:
		result.Nodes = append(result.Nodes, counterNodes(v.counters.Counters, &v.log, parts.heap, v.heapFile)...)
		result.Problems = explainGap("what is resident of the JVM's heap and code is unknown", layoutErr)
	case parts.heap.IsKnown():
		whole := model.NewNode("java/whole-heap", parts.heap)
		whole.Segment = heapFile(maps)
		result.Nodes = append(result.Nodes, whole)
		fallthrough
	default:
		result.Problems = explainGap("what the Java heap holds is unknown", v.countersErr)
	}
	v.reportBuffers(maps, &result.Report)
	return result
}

// open finds the counters. It tries again at every dump while the JVM starts, and later at detailed ones.
func (v *vm) open(maps []model.Mapping) {
	if v.counters != nil {
		return
	}
	if len(maps) == 0 {
		if v.countersErr != nil && !errors.Is(v.countersErr, hotspot.ErrStarting) {
			return
		}
		maps, v.countersErr = v.target.Mappings()
		if v.countersErr != nil {
			return
		}
	}
	v.heapFile = heapFile(maps)
	v.counters, v.countersErr = hotspot.OpenCounters(v.target, maps)
}

// explainGap returns the note that something is unknown because of err.
func explainGap(gap string, err error) []model.Problem {
	if err == nil || errors.Is(err, hotspot.ErrStarting) || errors.Is(err, target.ErrExited) {
		return nil // it is starting, or has ended
	}
	return []model.Problem{{Source: sourceName, Text: gap + ": " + err.Error(), Informational: true}}
}

// refresh reads the counters and reports new collections. The mutex is held.
func (v *vm) refresh() {
	if v.counters == nil {
		return
	}
	v.countersErr = v.counters.Refresh()
	if v.countersErr != nil {
		v.counters.Close()
		v.counters = nil
		return
	}
	start := v.host.Start()
	for _, event := range v.log.update(v.counters.Counters, start, time.Since(start)) {
		if !v.hasAgent {
			v.host.Event(v.target.Info().PID, event)
		}
	}
}

// poll looks for collections, and goes on doing so until Close.
func (v *vm) poll() {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	if v.nextPoll != nil {
		v.refresh()
		v.nextPoll.Reset(pollInterval)
	}
}

// Close implements source.Instance. It reads the counters once more, since their file outlives the
// JVM while it is open.
func (v *vm) Close() {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	v.refresh()
	if v.counters != nil {
		v.counters.Close()
	}
	v.counters, v.nextPoll = nil, nil
}
