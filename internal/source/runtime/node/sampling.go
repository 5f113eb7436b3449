package node

import "github.com/memcensus/memcensus/internal/source/agent"

// DefaultInterval is the mean number of bytes between two samples.
const DefaultInterval = 64 << 10

const (
	// everyAllocation is the interval at which V8 leaves none out.
	everyAllocation = 1
	maxInterval     = 1 << 30
	wordBytes       = 8
	// intervalGrain is a multiple of the common sizes of objects. At such an interval
	// each of them scales up to a value of its own, which lets objectCount undo that.
	intervalGrain = 840 * wordBytes
	// fewestGrains is the interval from which it is rounded to the grain.
	fewestGrains = 4
)

// forV8 returns the interval that the agent is given, which is 0 for no sampling.
func forV8(tracking agent.Tracking) int64 {
	if !tracking.On {
		return 0
	}
	return v8Interval(tracking.Interval)
}

// v8Interval returns the interval that V8 is given for the one that the user chose.
func v8Interval(chosen int64) int64 {
	if chosen < fewestGrains*intervalGrain {
		return max(chosen, everyAllocation)
	}
	return (min(chosen, maxInterval) + intervalGrain/2) / intervalGrain * intervalGrain
}

// objectCount returns how many objects a sample stands for. V8 gives only that
// number times their size, so this looks for the smallest size that it scales so.
func objectCount(scaled, interval int64) int64 {
	fits := func(size int64) bool {
		count := int64(agent.Weight(float64(size), interval) + 0.5)
		return size%wordBytes == 0 && size*count == scaled
	}
	best := int64(1)
	// From about 1.1 intervals on, an object stands only for itself, so no smaller one scales beyond this.
	const mostIntervals = 3
	for low := int64(1); low*low <= scaled && scaled <= mostIntervals*interval; low++ {
		if high := scaled / low; low*high != scaled {
			continue
		} else if fits(low) {
			return high
		} else if fits(high) {
			best = low
		}
	}
	return best
}
