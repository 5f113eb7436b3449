package diff

import (
	"math"

	"github.com/memcensus/memcensus/internal/analysis/calltree"
	"github.com/memcensus/memcensus/internal/model"
)

// blocks are some allocations of one stack, as sampling estimated them.
type blocks struct{ Bytes, Count int64 }

// variance returns the variance of an estimate of the blocks' bytes or count. A block of
// size s is sampled with probability p = 1 - exp(-s/interval), and then stands for
// 1/p blocks.
func (b blocks) variance(interval int64, ofCount bool) float64 {
	if interval <= 0 || b.Bytes <= 0 {
		return 0
	}
	count := float64(max(b.Count, 1))
	size := float64(b.Bytes) / count
	variance := count / math.Expm1(size/float64(interval))
	if ofCount {
		return variance
	}
	return variance * size * size
}

// counters are the sums of the samples of one stack.
type counters struct {
	Allocated, Freed blocks
	Interval         int64
}

// add adds a sample of a profile with a sampling interval.
func (c *counters) add(sample *model.Sample, interval int64) {
	c.Allocated = blocks{c.Allocated.Bytes + sample.AllocatedBytes, c.Allocated.Count + sample.AllocatedCount}
	c.Freed = blocks{c.Freed.Bytes + sample.FreedBytes, c.Freed.Count + sample.FreedCount}
	c.Interval = max(c.Interval, interval)
}

func (b blocks) minus(other blocks) blocks {
	return blocks{b.Bytes - other.Bytes, b.Count - other.Count}
}

// varianceOfChange returns the variance of the change in one stack. isSameRun is true if the later
// counters continue the earlier ones; the samples that both hold then cancel.
func varianceOfChange(before, after counters, measure calltree.Measure, isSameRun bool) float64 {
	of := func(c counters) float64 {
		if measure.IsLive {
			return c.Allocated.minus(c.Freed).variance(c.Interval, measure.IsCount)
		}
		return c.Allocated.variance(c.Interval, measure.IsCount)
	}
	apart := of(before) + of(after)
	if after.Allocated.Bytes < before.Allocated.Bytes {
		before, after = after, before
	}
	if !isSameRun || after.Freed.Bytes < before.Freed.Bytes {
		return apart
	}
	between := after.Allocated.minus(before.Allocated).variance(after.Interval, measure.IsCount)
	if measure.IsLive {
		between += after.Freed.minus(before.Freed).variance(after.Interval, measure.IsCount)
	}
	return min(apart, between)
}
