package diff

import (
	"math"

	"github.com/memcensus/memcensus/internal/model"
)

// Blocks are some allocations of one stack, as sampling estimated them.
type Blocks struct{ Bytes, Count int64 }

// Variance returns that of an estimate of the blocks' bytes or count. A block of
// size s is sampled with probability p = 1 - exp(-s/interval), and then stands for
// 1/p blocks.
func (b Blocks) Variance(interval int64, ofCount bool) float64 {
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

// Counters are the sums of the samples of one stack.
type Counters struct {
	Allocated, Freed Blocks
	Interval         int64
}

// Add adds a sample of a profile with a sampling interval.
func (c *Counters) Add(sample *model.Sample, interval int64) {
	c.Allocated = Blocks{c.Allocated.Bytes + sample.AllocatedBytes, c.Allocated.Count + sample.AllocatedCount}
	c.Freed = Blocks{c.Freed.Bytes + sample.FreedBytes, c.Freed.Count + sample.FreedCount}
	c.Interval = max(c.Interval, interval)
}

func (b Blocks) minus(other Blocks) Blocks {
	return Blocks{b.Bytes - other.Bytes, b.Count - other.Count}
}

// Sampling says what is compared, for the variance of a change.
type Sampling struct {
	// Live is false for all that was ever allocated.
	Live    bool
	OfCount bool
	// SameRun is true if the later counters continue the earlier ones. The samples
	// that both hold then cancel.
	SameRun bool
}

// Variance returns that of the change in one stack.
func (s Sampling) Variance(before, after Counters) float64 {
	of := func(c Counters) float64 {
		if s.Live {
			return c.Allocated.minus(c.Freed).Variance(c.Interval, s.OfCount)
		}
		return c.Allocated.Variance(c.Interval, s.OfCount)
	}
	apart := of(before) + of(after)
	if after.Allocated.Bytes < before.Allocated.Bytes {
		before, after = after, before
	}
	if !s.SameRun || after.Freed.Bytes < before.Freed.Bytes {
		return apart
	}
	between := after.Allocated.minus(before.Allocated).Variance(after.Interval, s.OfCount)
	if s.Live {
		between += after.Freed.minus(before.Freed).Variance(after.Interval, s.OfCount)
	}
	return min(apart, between)
}
