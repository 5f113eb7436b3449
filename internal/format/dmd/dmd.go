// Package dmd reads the files of DMD, Firefox's detector of dark matter: the heap
// blocks of one process, where each was allocated, and who reported it.
package dmd

import (
	"io"
	"regexp"

	"github.com/memcensus/memcensus/internal/format/onedump"
	"github.com/memcensus/memcensus/internal/model"
)

// The modes of DMD.
const (
	darkMatter = "dark-matter"
	live       = "live"
	cumulative = "cumulative"
	scan       = "scan"
)

// opening allows for keys in any order. Firefox's profiler has a frameTable too,
// but not with such frames.
var opening = regexp.MustCompile(`(?s)^\s*\{.*?("(dmdEnvVar|blockList|traceTable)"\s*:|"frameTable"\s*:\s*\{\s*"\w+"\s*:\s*"#\d)`)

// Sniff reports whether a file is from DMD, given its first 4 KiB.
func Sniff(head []byte) bool { return opening.Match(head) }

// Read returns a DMD file as a recording of one dump, with one process that has
// nothing but a heap profile.
func Read(r io.Reader) (*model.Recording, error) {
	f, err := parse(r)
	if err != nil {
		return nil, err
	}
	samples, err := f.samples()
	if err != nil {
		return nil, err
	}
	proc := &model.ProcessInfo{ID: 1, Name: "firefox"}
	report := model.Report{Profiles: []model.Profile{{Heap: model.CategoryMalloc, Samples: samples}}}
	recording := onedump.Recording(model.Dump{Processes: []model.ProcessSample{{Proc: proc.ID, Report: report}}}, proc)
	if f.mode == cumulative {
		recording.Warnings = []string{"DMD's cumulative mode does not say which blocks are live, so none is shown as live; " +
			"use --table stacks --value total_bytes"}
	}
	return recording, nil
}

// samples returns one sample for each stack and set of reporters, in the order of the file.
func (f *file) samples() ([]model.Sample, error) {
	var samples []model.Sample
	positions := map[model.Sample]int{}
	stacks := newStackTable(f)
	for _, g := range f.groups {
		key, err := f.describe(g.origin, stacks)
		if err != nil {
			return nil, err
		}
		if _, seen := positions[key]; !seen {
			positions[key], samples = len(samples), append(samples, key)
		}
		sample := &samples[positions[key]]
		sample.AllocatedBytes += g.bytes
		sample.AllocatedCount += g.count
		if f.mode == cumulative {
			sample.FreedBytes, sample.FreedCount = sample.AllocatedBytes, sample.AllocatedCount
		}
	}
	return samples, nil
}

// describe returns a sample without its counters.
func (f *file) describe(o origin, stacks *stackTable) (sample model.Sample, err error) {
	sample.Stack, err = stacks.allocation(o.allocation)
	if err != nil || f.mode != darkMatter {
		return sample, err
	}
	sample.Reported = model.Known(int64(o.reportCount))
	sample.Reporters, err = stacks.reporters(o.reports[:o.reportCount])
	return sample, err
}
