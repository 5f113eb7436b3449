package perfetto

import (
	"cmp"

	"github.com/memcensus/memcensus/internal/format/protowalk"
)

// clocks holds what to add to a time on each of the system's clocks to get the time
// since boot. The first offset that is seen for a clock holds, so that equal times stay equal.
type clocks map[uint64]int64

func (c clocks) toBoot(clock uint64, at int64) int64 {
	if _, known := c[clock]; !known && clock < firstSequenceClock {
		c[clock] = 0
	}
	return at + c[clock]
}

// localClock is a clock that a sequence defines, to write short timestamps.
type localClock struct {
	incremental bool
	unit        int64
	// It read base at the time origin since boot, and read last for the latest packet.
	base, last, origin int64
}

func (r *reader) noteClocks(snapshot protowalk.Message, seq *sequence) {
	system, local := map[uint64]int64{}, map[uint64]*localClock{}
	var reference uint64
	for snapshot.NextOf(snapshotClocks) {
		clock := snapshot.Inner()
		id, at := clock.Number(clockID), int64(clock.Number(clockTime))
		if id >= firstSequenceClock {
			local[id%(2*firstSequenceClock)] = &localClock{
				incremental: clock.Number(clockIncremental) != 0,
				unit:        max(1, int64(clock.Number(clockUnit))), base: at, last: at,
			}
			continue
		}
		system[id] = at
		if reference == 0 || id == clockBoot {
			reference = id
		}
	}
	if reference == 0 {
		return
	}
	now := r.clocks.toBoot(reference, system[reference])
	for id, at := range system {
		if _, known := r.clocks[id]; !known {
			r.clocks[id] = now - at
		}
	}
	for id, clock := range local {
		clock.origin = now
		define(&seq.clocks, id, clock)
	}
	if len(local) == 0 {
		r.index.See(now)
	}
	if wall, known := system[clockRealtime]; known {
		r.index.SetWallClock(now, wall)
	}
}

// timeOf returns a packet's time since boot. It must see every packet of a sequence once.
func (r *reader) timeOf(h *header, seq *sequence) int64 {
	id := cmp.Or(h.clock, seq.defaultClock, clockBoot)
	clock := seq.clocks[id]
	switch {
	case clock == nil:
		return r.clocks.toBoot(id, int64(h.time))
	case clock.incremental:
		clock.last += int64(h.time)
	default:
		clock.last = int64(h.time)
	}
	return clock.origin + (clock.last-clock.base)*clock.unit
}
