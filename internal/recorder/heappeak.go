package recorder

import (
	"cmp"
	"math"
	"slices"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
)

// heapPeaks holds the peaks that wait for a dump, by the profiler's place in
// Recorder.profilers. It is nil if there are none.
type heapPeaks [][]source.HeapState

// heaps returns the names of the heaps whose peaks these are.
func (p heapPeaks) heaps() map[string]bool {
	names := map[string]bool{}
	for _, state := range slices.Concat(p...) {
		for _, profile := range state.Profiles {
			names[profile.Heap] = true
		}
	}
	// These two peak together, and the second is left out where it was empty.
	names[model.MmapHeap] = names[model.CategoryMalloc]
	return names
}

// seekHeapPeak has the profilers asked for a peak, which a later poll then finds.
func (r *Recorder) seekHeapPeak() {
	if len(r.profilers) > 0 && !r.isSeekingPeak.Swap(true) {
		r.sourceCalls.add(func() {
			r.notePassedHeapPeak(false)
			r.isSeekingPeak.Store(false)
		})
		r.sourceCalls.start()
	}
}

func (r *Recorder) notePassedHeapPeak(closing bool) {
	for i, profiler := range r.profilers {
		if states := profiler.PassedPeak(closing); states != nil {
			held := heldAtPeak(states)
			r.whileRecording(func() {
				if r.heapPeak == nil {
					r.heapPeak = make(heapPeaks, len(r.profilers))
				}
				r.heapPeak[i] = states
				r.noteHeapSpikes(states, held)
			})
		}
	}
}

// heldAtPeak returns the least that each process had from malloc, allowing for the error of sampling.
func heldAtPeak(states []source.HeapState) []int64 {
	const surelySampled, standardErrors = 8, 3
	held := make([]int64, len(states))
	for i, state := range states {
		at := slices.IndexFunc(state.Profiles, func(p model.Profile) bool { return p.Heap == model.CategoryMalloc })
		// A forked process's heap may be its parent's pages.
		if at >= 0 && !state.Proc.Forked {
			profile := &state.Profiles[at]
			var variance float64
			for _, sample := range profile.Samples {
				live, count := sample.LiveBytes(), sample.AllocatedCount-sample.FreedCount
				// A block far above the interval is always sampled.
				held[i] += live
				if live < surelySampled*profile.Interval*count {
					variance += float64(live) * float64(profile.Interval)
				}
			}
			held[i] = max(0, held[i]-int64(standardErrors*math.Sqrt(variance)))
		}
	}
	return held
}

// noteHeapSpikes takes a heap's peak for the footprint's. Blocks that were never touched
// are no part of that, so it counts only where page faults could have brought it all in.
func (r *Recorder) noteHeapSpikes(states []source.HeapState, held []int64) {
	if r.poller == nil {
		return
	}
	total := model.Spike{Time: r.now(), Evidence: model.HeapPeak}
	isFresh := false
	for i, state := range states {
		total.Bytes, total.Time = total.Bytes+held[i], cmp.Or(state.Time, total.Time)
		if id := r.identifyAtPeak(state.Proc, &isFresh); r.poller.Allows(id, held[i]) {
			r.noteSpike(model.Spike{Time: total.Time, Proc: id, Bytes: held[i], Evidence: model.HeapPeak})
		}
	}
	if r.poller.Allows(0, total.Bytes) {
		r.noteSpike(total)
	}
}

// noteSpike hands a spike to whoever keeps them.
func (r *Recorder) noteSpike(spike model.Spike) {
	if r.pollSink != nil {
		r.out.Spikes([]model.Spike{spike})
	} else {
		r.spikes.Note(spike)
	}
}

func (r *Recorder) noteHeaps(dump *model.Dump) {
	for i := range dump.Processes {
		for _, profile := range dump.Processes[i].Profiles {
			r.heapsSeen[profile.Heap] = true
		}
	}
}

// heapPeakDetail is detailed if there are other heaps, which give profiles only then.
func (r *Recorder) heapPeakDetail() model.Detail {
	peaked := r.heapPeak.heaps()
	for name := range r.heapsSeen {
		if !peaked[name] {
			return r.config.Detail
		}
	}
	return r.schedule.affordable()
}

// identifyAtPeak also knows the procs that the process table has forgotten.
func (r *Recorder) identifyAtPeak(seen model.ProcessInfo, isFresh *bool) model.ProcessID {
	if proc, found := r.processes.find(seen.Image); found {
		return proc.ID
	}
	if id, found := r.departed.find(seen.Image); found {
		return id
	}
	return r.identify(seen, isFresh).ID
}

// useHeapPeak gives a dump the profiles of the peaks that lie a moment before it.
// Other heaps keep their own, or in a process that has just ended their last.
func (r *Recorder) useHeapPeak(d *pendingDump) {
	peaked := d.peaks.heaps()
	others := func(profiles []model.Profile) []model.Profile {
		return slices.DeleteFunc(slices.Clone(profiles), func(p model.Profile) bool { return peaked[p.Heap] })
	}
	running := map[model.ProcessID]*model.ProcessSample{}
	for i := range d.dump.Processes {
		process := &d.dump.Processes[i]
		process.Profiles, running[process.Proc] = others(process.Profiles), process
	}
	isFresh := false
	for _, state := range slices.Concat(d.peaks...) {
		id := r.identifyAtPeak(state.Proc, &isFresh)
		if process := running[id]; process != nil {
			process.Profiles = join(process.Profiles, state.Profiles)
			continue
		}
		isSame := func(departure model.Departure) bool { return departure.Proc == id }
		at := slices.IndexFunc(d.dump.Departed, isSame)
		if at < 0 {
			at = len(d.dump.Departed)
			d.dump.Departed = append(d.dump.Departed, model.Departure{Proc: id})
			if final := slices.IndexFunc(r.finals, isSame); final >= 0 {
				d.dump.Departed[at].Profiles = others(r.finals[final].Profiles)
			}
		}
		d.dump.Departed[at].Profiles = join(d.dump.Departed[at].Profiles, state.Profiles)
	}
}
