package perfetto

import (
	"cmp"
	"encoding/hex"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/memcensus/memcensus/internal/model"
)

// profileWriter is what a Writer remembers from one heap profile to the next.
type profileWriter struct {
	// ids numbers the entries of InternedData by their content, and pending holds the
	// ones that are not yet written.
	ids     map[internKey]uint64
	pending encoder
	// callstacks saves looking a stack up by content twice in one dump.
	callstacks map[*model.Stack]uint64
	written    map[heapKey]map[uint64]heapTotals
	// ended has the processes whose final profiles are written.
	ended   map[model.ProcessID]bool
	packets uint64
}

type internKey struct {
	table   protowire.Number
	content string
}

type heapKey struct {
	pid  int
	heap string
}

// heapTotals are the running totals of one callstack.
type heapTotals struct{ bytes, count running }

type running struct{ allocated, freed int64 }

// after returns totals with the same live amount that are not below the earlier ones.
// Perfetto subtracts one profile from the next, and some of ours count only what is live.
func (r running) after(earlier running) running {
	live := max(0, r.allocated-r.freed)
	allocated := max(r.allocated, earlier.allocated, earlier.freed+live)
	return running{allocated, allocated - live}
}

func newProfileWriter() profileWriter {
	return profileWriter{
		ids: map[internKey]uint64{}, written: map[heapKey]map[uint64]heapTotals{}, ended: map[model.ProcessID]bool{},
	}
}

func (p *profileWriter) intern(table protowire.Number, fill func(*encoder)) uint64 {
	var content encoder
	fill(&content)
	key := internKey{table, string(content.data)}
	if p.ids[key] == 0 {
		p.ids[key] = uint64(len(p.ids) + 1)
		p.pending.message(table, func() {
			p.pending.number(internedID, p.ids[key])
			p.pending.data = append(p.pending.data, content.data...)
		})
	}
	return p.ids[key]
}

func (p *profileWriter) text(table protowire.Number, text string) uint64 {
	return p.intern(table, func(e *encoder) { e.anyText(internedText, text) })
}

func (p *profileWriter) mapping(module *model.Module) uint64 {
	module = cmp.Or(module, &model.Module{})
	return p.intern(internedMappings, func(e *encoder) {
		id, _ := hex.DecodeString(module.BuildID)
		e.number(mappingBuildID, p.text(internedBuildIDs, string(id)))
		for part := range strings.SplitSeq(strings.TrimPrefix(module.Path, "/"), "/") {
			e.number(mappingPath, p.text(internedPaths, part))
		}
	})
}

func (p *profileWriter) frame(frame *model.Frame, line model.Line) uint64 {
	return p.intern(internedFrames, func(e *encoder) {
		e.number(frameFunction, p.text(internedFunctions, line.Function))
		e.number(frameMapping, p.mapping(frame.Module))
		e.number(frameAddress, frame.Address)
		if line.File != "" {
			e.number(frameSource, p.text(internedSourcePaths, line.File))
			e.number(frameLine, uint64(line.Number))
		}
	})
}

// callstack returns the id of a stack. It makes a frame of each inlined function.
func (p *profileWriter) callstack(stack *model.Stack) uint64 {
	stack = cmp.Or(stack, unknownStack)
	if p.callstacks[stack] == 0 {
		p.callstacks[stack] = p.intern(internedCallstacks, func(e *encoder) {
			if stack.Cut {
				e.number(callstackFrames, p.frame(&model.Frame{}, model.Line{Function: model.CutName}))
			}
			for _, frame := range stack.Frames {
				if len(frame.Lines) == 0 {
					e.number(callstackFrames, p.frame(frame, model.Line{}))
				}
				for _, line := range frame.Lines {
					e.number(callstackFrames, p.frame(frame, line))
				}
			}
		})
	}
	return p.callstacks[stack]
}

// writeProfiles writes one profile for each pid and heap: that of the running process,
// or else the last of one that is gone.
func (w *Writer) writeProfiles(at time.Duration, dump *model.Dump) {
	chosen := map[heapKey]*model.Profile{}
	choose := func(id model.ProcessID, profiles []model.Profile) {
		for i := range profiles {
			chosen[heapKey{w.pid(id), profiles[i].Heap}] = &profiles[i]
		}
	}
	for _, departure := range dump.Departed {
		// A peak can be stored after its process's end. In a trace it would pass for the last state.
		if departure.Final || !w.profiles.ended[departure.Proc] {
			choose(departure.Proc, departure.Profiles)
		}
		if departure.Final && len(departure.Profiles) > 0 {
			w.profiles.ended[departure.Proc] = true
		}
	}
	for i := range dump.Processes {
		choose(dump.Processes[i].Proc, dump.Processes[i].Profiles)
	}
	w.profiles.callstacks = map[*model.Stack]uint64{}
	for _, key := range slices.SortedFunc(maps.Keys(chosen), func(a, b heapKey) int {
		return cmp.Or(cmp.Compare(a.pid, b.pid), cmp.Compare(a.heap, b.heap))
	}) {
		w.writeProfile(at, key, chosen[key])
	}
}

func (w *Writer) writeProfile(at time.Duration, key heapKey, profile *model.Profile) {
	p := &w.profiles
	totals := map[uint64]heapTotals{}
	for i := range profile.Samples {
		sample := &profile.Samples[i]
		id := p.callstack(sample.Stack)
		sum := totals[id]
		totals[id] = heapTotals{
			running{sum.bytes.allocated + sample.AllocatedBytes, sum.bytes.freed + sample.FreedBytes},
			running{sum.count.allocated + sample.AllocatedCount, sum.count.freed + sample.FreedCount},
		}
	}
	for id, earlier := range p.written[key] {
		totals[id] = heapTotals{totals[id].bytes.after(earlier.bytes), totals[id].count.after(earlier.count)}
	}
	p.written[key] = totals

	w.packet(at, func() {
		w.number(packetFlags, flagNeedsData)
		if len(p.pending.data) > 0 {
			w.message(packetInterned, func() { w.data = append(w.data, p.pending.data...) })
		}
		w.message(packetProfile, func() {
			w.number(profileIndex, p.packets)
			w.message(profileDumps, func() {
				w.number(heapPID, uint64(key.pid))
				w.number(heapTime, uint64(origin+at))
				w.text(heapName, key.heap)
				w.number(heapInterval, uint64(max(1, profile.Interval)))
				for _, id := range slices.Sorted(maps.Keys(totals)) {
					w.heapSample(id, totals[id])
				}
			})
		})
	})
	p.pending.data = nil
	p.packets++
}

func (w *Writer) heapSample(callstack uint64, totals heapTotals) {
	w.message(heapSamples, func() {
		w.number(sampleCallstack, callstack)
		w.number(sampleAllocated, uint64(totals.bytes.allocated))
		w.number(sampleFreed, uint64(totals.bytes.freed))
		w.number(sampleAllocatedCount, uint64(totals.count.allocated))
		w.number(sampleFreedCount, uint64(totals.count.freed))
	})
}
