package calltree

import (
	"fmt"

	"github.com/memcensus/memcensus/internal/model"
)

// Measure is one of the values of a sample, by which stacks are weighed.
type Measure struct {
	Name string
	// IsCount is true for a number of blocks, and false for bytes.
	IsCount bool
	// IsLive is true if freed blocks are taken off.
	IsLive bool
	Of     func(*model.Sample) int64
}

// LiveBytes is the default measure.
var LiveBytes = Measure{"live_bytes", false, true, (*model.Sample).LiveBytes}

// Measures lists all measures.
var Measures = []Measure{
	LiveBytes,
	{"live_count", true, true, (*model.Sample).LiveCount},
	{"total_bytes", false, false, func(s *model.Sample) int64 { return s.AllocatedBytes }},
	{"total_count", true, false, func(s *model.Sample) int64 { return s.AllocatedCount }},
	{"freed_bytes", false, false, func(s *model.Sample) int64 { return s.FreedBytes }},
	{"freed_count", true, false, func(s *model.Sample) int64 { return s.FreedCount }},
}

// ParseMeasure returns the measure with a name.
func ParseMeasure(name string) (Measure, error) {
	for _, measure := range Measures {
		if measure.Name == name {
			return measure, nil
		}
	}
	return Measure{}, fmt.Errorf(
		"%q is no measure; use live_bytes, live_count, total_bytes, total_count, freed_bytes or freed_count", name)
}
