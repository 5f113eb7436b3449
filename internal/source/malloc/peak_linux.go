package malloc

import (
	"cmp"
	"slices"

	"github.com/memcensus/memcensus/internal/source"
)

const (
	// A peak is over when the total has fallen by this part of it, and is worth a
	// dump when it lies this part above the last one.
	peakMargin = 8
	// smallestPeak keeps a program's start from yielding one peak after another.
	smallestPeak = 1 << 20
)

type peakWatch struct {
	reported int64
	// naming delivers the peak whose frames are being named; nil if there is none.
	naming chan []source.HeapState
}

// PassedPeak implements source.Profiler. Naming frames can take a second, so
// unless closing is set, a peak is returned by a later poll than the one that found it.
func (s *Source) PassedPeak(closing bool) []source.HeapState {
	s.peakMutex.Lock()
	defer s.peakMutex.Unlock()
	watch := &s.peaks

	s.mutex.Lock()
	s.drain()
	peak := s.books.Peak()
	isNews := peak > watch.reported
	if !closing {
		isOver := s.books.Live() < peak-peak/peakMargin
		isNews = watch.naming == nil && isOver && peak > max(watch.reported+watch.reported/peakMargin, smallestPeak)
	}
	if isNews {
		states, naming := s.statesAtPeak(), make(chan []source.HeapState, 1)
		watch.reported, watch.naming = peak, naming
		go func() { naming <- s.nameAll(states) }()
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
	processes := slices.Clone(s.leftPeak)
	for _, f := range s.families {
		for _, p := range f.members {
			if p.heap.WasAtPeak() {
				processes = append(processes, p)
			}
		}
	}
	slices.SortFunc(processes, func(a, b *process) int { return cmp.Compare(a.proc.Start, b.proc.Start) })
	for _, p := range processes {
		st := p.state(p.heap.AtPeak())
		st.time = s.highestAt
		states = append(states, st)
	}
	return states
}
