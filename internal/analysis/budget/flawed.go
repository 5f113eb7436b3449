package budget

import (
	"maps"
	"slices"

	"github.com/memcensus/memcensus/internal/model"
)

// A dump that is partial or unsettled errs low. So it can break a budget, and cannot clear one.

// raise lifts the peak to a value that no line of the series has, such as that of a partial dump.
func (s *series) raise(floor point) {
	if floor.bytes > 0 && (s.lines == nil && s.polled.dump >= 0 || floor.bytes > s.peak().bytes) {
		s.polled, s.spike = point{noDump, floor.time, floor.bytes}, nil
	}
}

// addPartialDumps raises the peak of the whole footprint to that of the largest partial dump.
func (s *series) addPartialDumps(recording *model.Recording) {
	var floor point
	for _, totals := range recording.Dumps {
		if totals.Partial && totals.Footprint > floor.bytes {
			floor = point{noDump, totals.Time, totals.Footprint}
		}
	}
	s.raise(floor)
}

// doubtLowEnd notes a doubt if a line ends in dumps that err low, which would hide the growth
// before them. low has the dumps that do so although they are settled.
func (s *series) doubtLowEnd(recording *model.Recording, w window, low map[int]bool) {
	for _, line := range slices.Sorted(maps.Keys(s.lines)) {
		points := s.lines[line]
		for len(points) > 0 && points[len(points)-1].time > w.to {
			points = points[:len(points)-1]
		}
		for i, p := range slices.Backward(points) {
			if p.time < w.from {
				break
			}
			if end := points[len(points)-1]; i < len(points)-1 {
				s.suspect(p.bytes, describeDump(end.dump, end.time, "was taken while processes were ending or "+
					"shrinking, and may be low; end the period before it with --to"))
			}
			if recording.Dumps[p.dump].Settled && !low[p.dump] {
				break
			}
		}
	}
}
