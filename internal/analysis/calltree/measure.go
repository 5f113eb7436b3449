package calltree

import (
	"fmt"
	"slices"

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

// LiveBytes is the measure of blocks that have not been freed, and of mappings whether resident or not.
var LiveBytes = Measure{"live_bytes", false, true, (*model.Sample).LiveBytes}

// ResidentBytes is the measure of the memory that mappings take up. It is 0 where that is not known.
var ResidentBytes = Measure{"resident_bytes", false, true, func(s *model.Sample) int64 { return s.Resident.OrZero() }}

// BySize is the default, and the zero Measure. It has no values until For has made it another.
var BySize Measure

// IsBySize reports whether the measure is BySize.
func (m Measure) IsBySize() bool { return m.Of == nil }

// For turns BySize into resident bytes if some of the profiles have them, and else into live bytes.
func (m Measure) For(profiles ...model.ProcessProfile) Measure {
	switch {
	case !m.IsBySize():
		return m
	case slices.ContainsFunc(profiles, func(p model.ProcessProfile) bool { return p.HasResident() }):
		return ResidentBytes
	}
	return LiveBytes
}

// Measures lists all measures.
var Measures = []Measure{
	LiveBytes,
	{"live_count", true, true, (*model.Sample).LiveCount},
	{"total_bytes", false, false, func(s *model.Sample) int64 { return s.AllocatedBytes }},
	{"total_count", true, false, func(s *model.Sample) int64 { return s.AllocatedCount }},
	{"freed_bytes", false, false, func(s *model.Sample) int64 { return s.FreedBytes }},
	{"freed_count", true, false, func(s *model.Sample) int64 { return s.FreedCount }},
	ResidentBytes,
}

// ParseMeasure returns the measure with a name.
func ParseMeasure(name string) (Measure, error) {
	for _, measure := range Measures {
		if measure.Name == name {
			return measure, nil
		}
	}
	return Measure{}, fmt.Errorf("%q is no measure; "+
		"use live_bytes, live_count, total_bytes, total_count, freed_bytes, freed_count or resident_bytes", name)
}
