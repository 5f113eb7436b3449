package pprof

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/google/pprof/profile"

	"github.com/memcensus/memcensus/internal/model"
)

// Write writes the profiles as one gzipped pprof profile, whose default sample
// type is inuse_space. Labels name each sample's process, thread and heap.
func Write(w io.Writer, profiles []model.ProcessProfile) error {
	b := newBuilder()
	b.hasResident = slices.ContainsFunc(profiles, func(p model.ProcessProfile) bool { return p.HasResident() })
	if b.hasResident {
		b.out.SampleType = append(b.out.SampleType, &profile.ValueType{Type: residentSpace, Unit: "bytes"})
	}
	for i := range profiles {
		b.add(&profiles[i])
	}
	// Profile.Write drops an error from its last flush, and a bufio.Writer keeps it.
	out := bufio.NewWriter(w)
	if err := cmp.Or(b.out.Write(out), out.Flush()); err != nil {
		return fmt.Errorf("write the pprof profile: %w", err)
	}
	return nil
}

// builder interns mappings, locations and functions.
type builder struct {
	out       *profile.Profile
	mappings  map[model.Module]*profile.Mapping
	locations map[*model.Frame]*profile.Location
	functions map[functionKey]*profile.Function
	cut       *model.Frame
	// hasResident is true if samples have a fifth value.
	hasResident bool
}

type functionKey struct{ name, file string }

func newBuilder() *builder {
	return &builder{
		out: &profile.Profile{
			SampleType: []*profile.ValueType{
				{Type: allocObjects, Unit: "count"},
				{Type: allocSpace, Unit: "bytes"},
				{Type: inuseObjects, Unit: "count"},
				{Type: inuseSpace, Unit: "bytes"},
			},
			DefaultSampleType: inuseSpace,
			PeriodType:        &profile.ValueType{Type: "space", Unit: "bytes"},
			Comments:          []string{exportComment},
		},
		mappings:  map[model.Module]*profile.Mapping{},
		locations: map[*model.Frame]*profile.Location{},
		functions: map[functionKey]*profile.Function{},
		cut:       &model.Frame{Lines: []model.Line{{Function: model.CutName}}},
	}
}

func (b *builder) add(from *model.ProcessProfile) {
	proc := cmp.Or(from.Proc, &model.ProcessInfo{})
	b.out.Period = max(b.out.Period, from.Interval)
	if from.Lost > 0 {
		b.out.Comments = append(b.out.Comments,
			fmt.Sprintf("pid %d lost %d events of its heap %q", proc.PID, from.Lost, from.Heap))
	}
	for i := range from.Samples {
		sample := &from.Samples[i]
		labels := map[string][]string{}
		label := func(key, value string) {
			if value != "" {
				labels[key] = []string{value}
			}
		}
		label(labelPID, strconv.Itoa(proc.PID))
		label(labelProc, strconv.FormatUint(uint64(proc.ID), 10))
		label(labelProcess, proc.Name)
		label(labelHeap, from.Heap)
		label(labelInterval, strconv.FormatInt(from.Interval, 10))
		label(labelThread, sample.Thread)
		label(labelClass, sample.Class)
		if from.Ended {
			label(labelEnded, "true")
		}
		values := []int64{sample.AllocatedCount, sample.AllocatedBytes, sample.LiveCount(), sample.LiveBytes()}
		if b.hasResident {
			values = append(values, sample.Resident.OrZero())
		}
		b.out.Sample = append(b.out.Sample, &profile.Sample{Location: b.stack(sample.Stack), Value: values, Label: labels})
	}
}

// stack returns the locations innermost first, as pprof has them.
func (b *builder) stack(stack *model.Stack) []*profile.Location {
	if stack == nil {
		return nil
	}
	locations := make([]*profile.Location, 0, len(stack.Frames)+1)
	for _, frame := range slices.Backward(stack.Frames) {
		locations = append(locations, b.location(frame))
	}
	if stack.Cut {
		locations = append(locations, b.location(b.cut))
	}
	return locations
}

func (b *builder) location(frame *model.Frame) *profile.Location {
	if location := b.locations[frame]; location != nil {
		return location
	}
	location := &profile.Location{ID: uint64(len(b.out.Location) + 1), Address: frame.Address}
	if frame.Module != nil {
		location.Mapping = b.mapping(*frame.Module)
		location.Mapping.Limit = max(location.Mapping.Limit, frame.Address+1)
	}
	// A frame without a symbol gets its place for a name, or pprof would merge all
	// those of a library into one.
	for i, name := range slices.Backward(frame.Names()) {
		var line model.Line
		if i < len(frame.Lines) {
			line = frame.Lines[i]
		}
		location.Line = append(location.Line, profile.Line{Function: b.function(name, line.File), Line: int64(line.Number)})
	}
	b.locations[frame] = location
	b.out.Location = append(b.out.Location, location)
	return location
}

func (b *builder) mapping(module model.Module) *profile.Mapping {
	if b.mappings[module] == nil {
		// The flags keep pprof from looking for symbols itself.
		b.mappings[module] = &profile.Mapping{
			ID: uint64(len(b.out.Mapping) + 1), File: module.Path, BuildID: module.BuildID,
			HasFunctions: true, HasFilenames: true, HasLineNumbers: true, HasInlineFrames: true,
		}
		b.out.Mapping = append(b.out.Mapping, b.mappings[module])
	}
	return b.mappings[module]
}

func (b *builder) function(name, file string) *profile.Function {
	key := functionKey{name, file}
	if b.functions[key] == nil {
		// With a system name, pprof would shorten the name once more.
		b.functions[key] = &profile.Function{ID: uint64(len(b.out.Function) + 1), Name: name, Filename: file}
		b.out.Function = append(b.out.Function, b.functions[key])
	}
	return b.functions[key]
}
