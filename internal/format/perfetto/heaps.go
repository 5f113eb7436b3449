package perfetto

import (
	"cmp"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/memcensus/memcensus/internal/format/protowalk"
	"github.com/memcensus/memcensus/internal/format/trace"
	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
)

// heaps is what the heap profiles of a trace have in common.
type heaps struct {
	stacks  *trace.Stacks
	modules map[string]*model.Module
	symbols map[symbolKey][]model.Line
	// interval is that of Chromium's sampler: from the trace's configuration, or else
	// the smallest weight.
	interval, smallestWeight int64
	// last is the group that got the latest of Chromium's samples.
	last *trace.Group[part]
}

func newHeaps() heaps {
	return heaps{stacks: trace.NewStacks(), modules: map[string]*model.Module{}, symbols: map[symbolKey][]model.Line{}}
}

// profileRef says which profile the packets of a part add to.
type profileRef struct {
	names *stackNames
	pid   int
	// heap and time pick one of the profiles in a packet of heapprofd.
	heap string
	time uint64
}

func (h *heaps) noteConfig(config protowalk.Message) {
	for config.NextOf(configSources) {
		sampler := config.Inner().Child(sourceConfig).Child(sourceSampler)
		h.interval = cmp.Or(int64(sampler.Number(samplerBytes)), h.interval)
	}
}

// dropLastSamples leaves out the round that a cut may have fallen into. Nothing marks its end.
func (h *heaps) dropLastSamples() {
	if h.last != nil {
		h.last.Parts = nil
	}
}

func threadOf(task protowalk.Message) thread {
	return thread{task.Int32Of(taskPID), task.Int32Of(taskTID)}
}

func heapOf(counter protowalk.Message) string {
	if counter.Number(weightUnit) != weightUnitBytes {
		return ""
	}
	return cmp.Or(counter.TextOf(weightName), model.CategoryMalloc)
}

// stackSample is one live allocation that Chromium sampled.
type stackSample struct {
	thread
	heap          string
	stack, weight uint64
}

func readStackSample(m protowalk.Message, names *stackNames) (s stackSample) {
	for m.Next() {
		switch m.Field {
		case stackTask:
			s.thread = threadOf(m.Inner())
		case stackTaskID:
			s.thread = names.tasks[m.Value]
		case stackCounter:
			s.heap = heapOf(m.Inner())
		case stackCounterID:
			s.heap = names.counters[m.Value]
		case stackCallstack:
			s.stack = m.Value
		case stackWeight:
			s.weight = m.Value
		}
	}
	return s
}

func (r *reader) noteStackSample(m protowalk.Message, seq *sequence, now int64, at part) {
	names := seq.stackNames()
	sample := readStackSample(m, names)
	if sample.heap == "" {
		return // a sample of time
	}
	if weight := int64(sample.weight); weight > 0 {
		r.heaps.smallestWeight = min(weight, cmp.Or(r.heaps.smallestWeight, weight))
	}
	names.isUsed, at.profile = true, &profileRef{names: names, pid: sample.pid}
	r.heaps.last = r.index.Profile(now, sample.pid, "")
	r.heaps.last.Parts = join(r.heaps.last.Parts, at)
}

func (r *reader) decodeStackSample(m protowalk.Message, of *profileRef, dump *trace.Dump) {
	sample, process := readStackSample(m, of.names), dump.Process(of.pid)
	process.AddSample(sample.heap, model.Sample{
		Stack: of.names.stack(sample.stack), Thread: r.threads[sample.thread],
		AllocatedBytes: process.Bytes(sample.weight, 1), AllocatedCount: 1,
	})
	process.Profile(sample.heap).Interval = cmp.Or(r.heaps.interval, r.heaps.smallestWeight)
}

// inlineTables maps the tables in Android 10's profiles to those of InternedData.
var inlineTables = map[protowire.Number][]protowire.Number{
	profileStrings:    {internedFunctions, internedPaths, internedBuildIDs},
	profileFrames:     {internedFrames},
	profileCallstacks: {internedCallstacks},
	profileMappings:   {internedMappings},
}

func refOf(heap protowalk.Message, names *stackNames) profileRef {
	ref := profileRef{names: names, heap: model.CategoryMalloc}
	for heap.Next() {
		switch name := heap.Bytes(); {
		case heap.Field == heapPID:
			ref.pid = heap.Int32()
		case heap.Field == heapTime:
			ref.time = heap.Value
		case heap.Field == heapName && string(name) == "com.android.art":
			ref.heap = wellknown.Java
		case heap.Field == heapName && len(name) > 0 && string(name) != "libc.malloc":
			ref.heap = string(name)
		}
	}
	return ref
}

func (r *reader) noteProfile(m protowalk.Message, seq *sequence, now int64, at part) {
	names := seq.stackNames()
	isContinued := m.Number(profileContinued) != 0
	for m.Next() {
		for _, table := range inlineTables[m.Field] {
			seq.define(table, m.Inner())
		}
		if m.Field != profileDumps {
			continue
		}
		ref, when := refOf(m.Inner(), names), now
		if ref.time != 0 {
			when = r.clocks.toBoot(clockMonotonicCoarse, int64(ref.time))
		}
		names.isUsed, at.profile = true, &ref
		profile := r.index.Profile(when, ref.pid, ref.heap)
		profile.Parts = join(profile.Parts, at)
		seq.continued = append(seq.continued, profile)
	}
	if !isContinued {
		seq.continued = nil
	}
}

// profileFaults words what heapprofd flags in a profile.
var profileFaults = map[protowire.Number]string{
	heapRejected:     "heapprofd could not profile it, because another session already does",
	heapDisconnected: "heapprofd lost its connection to it, so its profile ends early",
	heapOverran:      "heapprofd could not keep up with it, so its profile ends early; sample less often",
	heapCorrupted:    "heapprofd's buffer in it was overwritten, so its profile ends early",
	heapGuardrail:    "heapprofd reached its own limit of memory or time, so its profile ends early",
}

func (r *reader) decodeProfile(packet protowalk.Message, of *profileRef, dump *trace.Dump) {
	for packet.NextOf(profileDumps) {
		if refOf(packet.Inner(), of.names) != *of {
			continue
		}
		process := dump.Process(of.pid)
		process.Profile(of.heap)
		for m := packet.Inner(); m.Next(); {
			switch {
			case m.Field == heapSamples:
				process.AddSample(of.heap, decodeHeapSample(m.Inner(), of.names, process))
			case m.Field == heapInterval && m.Value > 1:
				process.Profile(of.heap).Interval = int64(m.Value)
			case m.Value != 0 && profileFaults[m.Field] != "":
				process.Flag(profileFaults[m.Field])
			}
		}
	}
}

func decodeHeapSample(m protowalk.Message, names *stackNames, process *trace.Process) model.Sample {
	sample := model.Sample{Stack: unknownStack}
	for m.Next() {
		switch m.Field {
		case sampleCallstack:
			sample.Stack = names.stack(m.Value)
		// A profile taken at the heap's peak has only what was live then.
		case sampleAllocated, sampleMax:
			sample.AllocatedBytes = process.Bytes(m.Value, 1)
		case sampleAllocatedCount, sampleMaxCount:
			sample.AllocatedCount = int64(m.Value)
		case sampleFreed:
			sample.FreedBytes = process.Bytes(m.Value, 1)
		case sampleFreedCount:
			sample.FreedCount = int64(m.Value)
		}
	}
	return sample
}
