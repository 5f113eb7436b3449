package perfetto

import (
	"cmp"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/memcensus/memcensus/internal/format/trace"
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

func (h *heaps) noteConfig(config message) {
	for config.next() {
		if config.field == configSources {
			h.interval = cmp.Or(int64(config.inner().child(sourceConfig).child(sourceSampler).number(samplerBytes)), h.interval)
		}
	}
}

// dropLastSamples leaves out the round that a cut may have fallen into. Nothing marks its end.
func (h *heaps) dropLastSamples() {
	if h.last != nil {
		h.last.Parts = nil
	}
}

func threadOf(task message) thread {
	return thread{int(int32(task.number(taskPID))), int(int32(task.number(taskTID)))}
}

func heapOf(counter message) string {
	if counter.number(weightUnit) != weightUnitBytes {
		return ""
	}
	return cmp.Or(counter.textOf(weightName), model.CategoryMalloc)
}

// stackSample is one live allocation that Chromium sampled.
type stackSample struct {
	thread
	heap          string
	stack, weight uint64
}

func readStackSample(m message, names *stackNames) (s stackSample) {
	for m.next() {
		switch m.field {
		case stackTask:
			s.thread = threadOf(m.inner())
		case stackTaskID:
			s.thread = names.tasks[m.value]
		case stackCounter:
			s.heap = heapOf(m.inner())
		case stackCounterID:
			s.heap = names.counters[m.value]
		case stackCallstack:
			s.stack = m.value
		case stackWeight:
			s.weight = m.value
		}
	}
	return s
}

func (r *reader) noteStackSample(m message, seq *sequence, now int64, at part) {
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

func (r *reader) decodeStackSample(m message, of *profileRef, dump *trace.Dump) {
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

func refOf(heap message, names *stackNames) profileRef {
	ref := profileRef{names: names, heap: model.CategoryMalloc}
	for heap.next() {
		switch name := heap.bytes(); {
		case heap.field == heapPID:
			ref.pid = heap.pid()
		case heap.field == heapTime:
			ref.time = heap.value
		case heap.field == heapName && string(name) == "com.android.art":
			ref.heap = model.CategoryJava
		case heap.field == heapName && len(name) > 0 && string(name) != "libc.malloc":
			ref.heap = string(name)
		}
	}
	return ref
}

func (r *reader) noteProfile(m message, seq *sequence, now int64, at part) {
	names := seq.stackNames()
	isContinued := m.number(profileContinued) != 0
	for m.next() {
		for _, table := range inlineTables[m.field] {
			seq.define(table, m.inner())
		}
		if m.field != profileDumps {
			continue
		}
		ref, when := refOf(m.inner(), names), now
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

func (r *reader) decodeProfile(packet message, of *profileRef, dump *trace.Dump) {
	for packet.next() {
		if packet.field != profileDumps || refOf(packet.inner(), of.names) != *of {
			continue
		}
		process := dump.Process(of.pid)
		process.Profile(of.heap)
		for m := packet.inner(); m.next(); {
			switch {
			case m.field == heapSamples:
				process.AddSample(of.heap, decodeHeapSample(m.inner(), of.names, process))
			case m.field == heapInterval && m.value > 1:
				process.Profile(of.heap).Interval = int64(m.value)
			case m.value != 0 && profileFaults[m.field] != "":
				process.Flag(profileFaults[m.field])
			}
		}
	}
}

func decodeHeapSample(m message, names *stackNames, process *trace.Process) model.Sample {
	sample := model.Sample{Stack: unknownStack}
	for m.next() {
		switch m.field {
		case sampleCallstack:
			sample.Stack = names.stack(m.value)
		// A profile taken at the heap's peak has only what was live then.
		case sampleAllocated, sampleMax:
			sample.AllocatedBytes = process.Bytes(m.value, 1)
		case sampleAllocatedCount, sampleMaxCount:
			sample.AllocatedCount = int64(m.value)
		case sampleFreed:
			sample.FreedBytes = process.Bytes(m.value, 1)
		case sampleFreedCount:
			sample.FreedCount = int64(m.value)
		}
	}
	return sample
}
