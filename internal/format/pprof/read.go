package pprof

import (
	"cmp"
	"errors"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/pprof/profile"

	"github.com/memcensus/memcensus/internal/format/onedump"
	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/symbol"
)

// Read returns a heap profile as a recording of one dump, without the kernel's
// counters. It takes pprof's protobuf format, once it is unpacked, and the text formats
// of gperftools, jemalloc and Go, up to MaxBytes and MaxRecords.
//
// Frames that come without names get them from the files that the profile names,
// if those are on this machine.
func Read(r io.Reader) (*model.Recording, error) {
	data, err := readLimited(r)
	if err != nil {
		return nil, err
	}
	parsed, err := parse(data)
	if err != nil {
		return nil, err
	}
	columns, err := findColumns(parsed.SampleType)
	if err != nil {
		return nil, err
	}
	if couldOverflow(parsed.Sample) {
		return nil, errors.New("the pprof profile is damaged: its values add up to over 2 EiB; take it again")
	}
	var resolver *symbol.Resolver
	if !slices.Contains(parsed.Comments, exportComment) {
		resolver = symbol.NewResolver(nil)
		defer resolver.Close()
	}
	recording := assemble(gather(parsed, columns, newStackReader(resolver)))
	if parsed.TimeNanos != 0 {
		recording.Info.Start = time.Unix(0, parsed.TimeNanos)
	}
	if isCutText(data) {
		recording.Warnings = []string{"the profile is cut short, so stacks may be missing; copy or take it again"}
	}
	return recording, nil
}

// origin is the heap that a sample belongs to.
type origin struct {
	program
	heap     string
	interval int64
}

type program struct {
	pid        int
	proc, name string
	ended      bool
}

// heap is the samples of one origin.
type heap struct {
	origin
	samples []model.Sample
}

// gather sorts the samples into heaps, in the order of the file. It adds up those
// that differ only in labels that we do not keep, such as Go's block size.
func gather(parsed *profile.Profile, columns columns, stacks *stackReader) []*heap {
	type sampleKey struct {
		heap          *heap
		stack         *model.Stack
		thread, class string
	}
	fallback := defaultOrigin(parsed)
	if len(parsed.Sample) == 0 {
		return []*heap{{origin: fallback}}
	}
	var heaps []*heap
	byOrigin := map[origin]*heap{}
	positions := map[sampleKey]int{}
	for _, sample := range parsed.Sample {
		from := originOf(sample, fallback)
		if byOrigin[from] == nil {
			byOrigin[from] = &heap{origin: from}
			heaps = append(heaps, byOrigin[from])
		}
		into := byOrigin[from]
		key := sampleKey{into, stacks.stack(sample.Location), label(sample, labelThread), label(sample, labelClass)}
		if _, seen := positions[key]; !seen {
			positions[key] = len(into.samples)
			into.samples = append(into.samples, model.Sample{Stack: key.stack, Thread: key.thread, Class: key.class})
		}
		columns.addTo(&into.samples[positions[key]], sample.Value)
	}
	return heaps
}

// defaultOrigin guesses what other programs' profiles leave unsaid.
func defaultOrigin(parsed *profile.Profile) origin {
	guess := origin{program: program{name: "profile"}, heap: "malloc"}
	if len(parsed.Mapping) > 0 && parsed.Mapping[0].File != "" {
		guess.name = path.Base(parsed.Mapping[0].File)
	}
	if slices.ContainsFunc(parsed.Function, func(f *profile.Function) bool { return strings.HasSuffix(f.Filename, ".go") }) {
		guess.heap = "go"
	}
	// A period of 1 means every allocation.
	if parsed.Period > 1 {
		guess.interval = parsed.Period
	}
	return guess
}

func originOf(sample *profile.Sample, fallback origin) origin {
	from := origin{
		program: program{
			proc:  label(sample, labelProc),
			name:  cmp.Or(label(sample, labelProcess), fallback.name),
			ended: label(sample, labelEnded) == "true",
		},
		heap:     cmp.Or(label(sample, labelHeap), fallback.heap),
		interval: fallback.interval,
	}
	if pid, err := strconv.ParseUint(label(sample, labelPID), 10, 31); err == nil {
		from.pid = int(pid)
	}
	if interval, err := strconv.ParseUint(label(sample, labelInterval), 10, 63); err == nil {
		from.interval = int64(interval)
	}
	return from
}

// label returns a sample's label as text, or "".
func label(sample *profile.Sample, key string) string {
	if values := sample.Label[key]; len(values) > 0 {
		return values[0]
	}
	if values := sample.NumLabel[key]; len(values) > 0 {
		return strconv.FormatInt(values[0], 10)
	}
	return ""
}

// assemble makes a process of each program, and one dump of them all.
func assemble(heaps []*heap) *model.Recording {
	var programs []program
	profiles := map[program][]model.Profile{}
	for _, h := range heaps {
		if profiles[h.program] == nil {
			programs = append(programs, h.program)
		}
		profiles[h.program] = append(profiles[h.program], model.Profile{Heap: h.heap, Interval: h.interval, Samples: h.samples})
	}

	var procs []*model.ProcessInfo
	var dump model.Dump
	for i, p := range programs {
		proc := &model.ProcessInfo{ID: model.ProcessID(i + 1), Image: model.Image{PID: p.pid}, Name: p.name}
		procs = append(procs, proc)
		if p.ended {
			proc.Exit = &model.Exit{}
			dump.Departed = append(dump.Departed, model.Departure{Proc: proc.ID, Final: true, Profiles: profiles[p]})
		} else {
			report := model.Report{Profiles: profiles[p]}
			dump.Processes = append(dump.Processes, model.ProcessSample{Proc: proc.ID, Report: report})
		}
	}
	wellknown.Infer(&dump)
	return onedump.Recording(dump, procs...)
}
