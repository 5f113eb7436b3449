package jvm

import (
	"errors"
	"os"
	"sync"
	"time"

	"github.com/memcensus/memcensus/internal/format/hsperf"
	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/runtime/jvm/hotspot"
)

// vm is one JVM that is being watched.
type vm struct {
	pid  int
	host source.Host

	mutex    sync.Mutex
	counters *hotspot.Counters // nil while countersErr says why
	structs  *hotspot.Structs  // likewise
	tables   []hotspot.Span
	heapFile model.FileID
	log      collections
	// hasAgent is true while another source reports the collections.
	hasAgent                bool
	countersErr, structsErr error
}

func (v *vm) collect(subject source.Subject) (answer source.Result) {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	v.hasAgent = subject.Covered.Has(wellknown.Java, source.Collections)
	maps := subject.Sample.Maps
	v.open(maps)
	v.refresh()

	var parts resident
	if len(maps) > 0 {
		if v.structs == nil {
			v.structs, v.structsErr = hotspot.OpenStructs(v.pid, maps)
		}
		parts = v.measure(maps)
		answer.Nodes, answer.Regions = parts.nodes(), parts.regions
	}
	switch {
	case v.counters != nil:
		answer.Nodes = append(answer.Nodes, counterNodes(v.counters.Counters, &v.log, parts.heap, v.heapFile)...)
		if len(maps) > 0 {
			answer.Problems = v.remark("what is resident of the JVM's heap and code is unknown", v.structsErr)
		}
	case parts.heap.IsKnown():
		whole := model.NewNode("java/whole-heap", parts.heap)
		whole.Segment = heapFile(maps)
		answer.Nodes = append(answer.Nodes, whole)
		fallthrough
	default:
		answer.Problems = v.remark("what the Java heap holds is unknown", v.countersErr)
	}
	return answer
}

// open tries again at every dump while the JVM starts, and later at detailed ones.
func (v *vm) open(maps []model.Mapping) {
	if v.counters != nil {
		return
	}
	if len(maps) == 0 {
		if v.countersErr != nil && !errors.Is(v.countersErr, hsperf.ErrNotReady) {
			return
		}
		maps, v.countersErr = procfs.ReadMaps(v.pid)
		if v.countersErr != nil {
			return
		}
	}
	v.heapFile = heapFile(maps)
	v.counters, v.countersErr = hotspot.OpenCounters(v.pid, maps)
}

func (v *vm) remark(gap string, err error) []model.Problem {
	if err == nil || errors.Is(err, hsperf.ErrNotReady) || errors.Is(err, os.ErrNotExist) {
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
			v.host.Event(v.pid, event)
		}
	}
}

func (v *vm) poll() {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	v.refresh()
}

// close reads the counters once more: their file outlives the JVM while it is open.
func (v *vm) close() {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	v.refresh()
	if v.counters != nil {
		v.counters.Close()
	}
	if v.structs != nil {
		v.structs.Close()
	}
	v.counters, v.structs = nil, nil
}
