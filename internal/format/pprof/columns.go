package pprof

import (
	"slices"

	"github.com/google/pprof/profile"

	"github.com/memcensus/memcensus/internal/model"
)

const absent = -1

// columns says where each counter is among a sample's values.
type columns struct{ liveBytes, liveCount, totalBytes, totalCount, resident int }

func findColumns(types []*profile.ValueType) (columns, error) {
	find := func(names ...string) int {
		return slices.IndexFunc(types, func(t *profile.ValueType) bool { return slices.Contains(names, t.Type) })
	}
	// The short names are those of text profiles and of TCMalloc.
	c := columns{
		find(inuseSpace, "space"), find(inuseObjects, "objects"), find(allocSpace), find(allocObjects), find(residentSpace),
	}
	switch {
	case len(types) == 0:
		return c, errNotPprof
	case c.liveBytes == absent:
		return c, notHeapError(types[len(types)-1].Type)
	}
	// Where only the live blocks are reported, nothing is known to have been freed.
	if c.totalBytes == absent {
		c.totalBytes = c.liveBytes
	}
	if c.totalCount == absent {
		c.totalCount = c.liveCount
	}
	return c, nil
}

func (c columns) addTo(sample *model.Sample, values []int64) {
	value := func(column int) int64 {
		if column == absent {
			return 0
		}
		return values[column]
	}
	sample.AllocatedBytes += value(c.totalBytes)
	sample.AllocatedCount += value(c.totalCount)
	sample.FreedBytes += value(c.totalBytes) - value(c.liveBytes)
	sample.FreedCount += value(c.totalCount) - value(c.liveCount)
	if c.resident != absent {
		sample.Resident.Add(values[c.resident])
	}
}

// couldOverflow reports whether a sum or difference of the samples' values might
// not fit into 64 bits.
func couldOverflow(samples []*profile.Sample) bool {
	var sum float64
	for _, sample := range samples {
		for _, value := range sample.Value {
			sum += max(float64(value), -float64(value))
		}
	}
	return sum > 1<<61
}
