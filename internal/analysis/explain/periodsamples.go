package explain

import (
	"fmt"
	"strings"
	"time"

	"github.com/memcensus/memcensus/internal/model"
)

// OlderFreed counts the blocks of a stack that were allocated before a period, and freed in it.
type OlderFreed struct{ Bytes, Count int64 }

// periodSample counts what was allocated in a period.
type periodSample struct {
	model.Sample
	older OlderFreed
}

func withoutCounters(sample model.Sample) periodSample {
	sample.AllocatedBytes, sample.AllocatedCount, sample.FreedBytes, sample.FreedCount = 0, 0, 0, 0
	sample.Resident = model.Amount{}
	return periodSample{Sample: sample}
}

// fromHistory sums the lifetimes that began in a period. A step of the history counts wholly where its middle lies.
func fromHistory(profile model.Profile, start, end time.Duration) []periodSample {
	samples := make([]periodSample, len(profile.Samples))
	for i := range samples {
		samples[i] = withoutCounters(profile.Samples[i])
	}
	inPeriod := func(step time.Duration) bool { return start <= step+profile.Grain/2 && step+profile.Grain/2 < end }
	for _, life := range profile.Lifetimes {
		if life.Sample < 0 || life.Sample >= len(samples) {
			continue
		}
		s, freed := &samples[life.Sample], life.Freed && inPeriod(life.Died)
		switch {
		case inPeriod(life.Born):
			s.AllocatedBytes, s.AllocatedCount = s.AllocatedBytes+life.Bytes, s.AllocatedCount+life.Count
			if freed {
				s.FreedBytes, s.FreedCount = s.FreedBytes+life.Bytes, s.FreedCount+life.Count
			}
		case freed:
			s.older = OlderFreed{s.older.Bytes + life.Bytes, s.older.Count + life.Count}
		}
	}
	return samples
}

// fromCounters subtracts two profiles. It cannot tell which blocks were freed, and takes them to be the newest.
func fromCounters(before, after []model.Sample) (samples []periodSample) {
	indexOf := map[string]int{}
	add := func(list []model.Sample, sign int64) {
		for i := range list {
			key := siteOf(&list[i])
			if _, known := indexOf[key]; !known {
				indexOf[key], samples = len(samples), append(samples, withoutCounters(list[i]))
			}
			s := &samples[indexOf[key]]
			s.Reported, s.Reporters = model.Amount{}, ""
			s.Add(&list[i], sign)
		}
	}
	add(after, 1)
	add(before, -1)
	// A source that reports only what is live has counters that fall.
	divide := func(allocated, freed *int64) (older int64) {
		growth := *allocated - *freed
		*allocated = max(*allocated, growth, 0)
		*freed = *allocated - max(growth, 0)
		return max(-growth, 0)
	}
	for i := range samples {
		s := &samples[i]
		s.Resident = model.Amount{} // nobody knows when a page was touched
		s.older = OlderFreed{divide(&s.AllocatedBytes, &s.FreedBytes), divide(&s.AllocatedCount, &s.FreedCount)}
	}
	return samples
}

// siteOf returns a key that is the same for one stack in any two dumps.
func siteOf(sample *model.Sample) string {
	var key strings.Builder
	fmt.Fprintln(&key, sample.Thread, sample.Class, sample.Loader, sample.Stack.Names())
	for _, frame := range sample.Stack.Frames {
		fmt.Fprint(&key, frame.Address, frame.Lines)
	}
	return key.String()
}
