package malloc

import (
	"cmp"
	"slices"
	"sync"

	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/agent"
)

// peakWatch remembers which peak the recorder has been given.
type peakWatch struct {
	mutex    sync.Mutex
	reported int64
	// naming delivers the peak whose frames are being named; nil if there is none.
	naming chan []source.HeapState
}

// PassedPeak implements source.Profiler. Naming frames can take a second, so
// unless closing is set, a peak is returned by a later poll than the one that found it.
func (s *Source) PassedPeak(closing bool) []source.HeapState {
	watch := &s.peaks
	watch.mutex.Lock()
	defer watch.mutex.Unlock()

	s.mutex.Lock()
	s.drain()
	peak := s.tracker.Peak()
	isNews := peak > watch.reported
	if !closing {
		isOver := agent.IsPastPeak(s.tracker.Live(), peak)
		isNews = watch.naming == nil && isOver && agent.IsNewPeak(peak, watch.reported)
	}
	if isNews {
		states, naming := s.statesAtPeak(), make(chan []source.HeapState, 1)
		watch.reported, watch.naming = peak, naming
		go func() { naming <- nameAll(states) }()
	}
	s.mutex.Unlock()

	if watch.naming == nil || !closing && len(watch.naming) == 0 {
		return nil
	}
	heaps := <-watch.naming
	watch.naming = nil
	return heaps
}

func (s *Source) statesAtPeak() (states []state) {
	processes := append(s.members(func(p *process) bool { return p.heap.WasAtPeak() }), s.leftPeak...)
	slices.SortFunc(processes, func(a, b *process) int { return cmp.Compare(a.proc.Start, b.proc.Start) })
	for _, p := range processes {
		st := p.state(p.heap.AtPeak())
		st.time = s.highestAt
		states = append(states, st)
	}
	return states
}
