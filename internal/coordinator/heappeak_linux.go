package coordinator

import (
	"slices"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/malloc/books"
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
	names[books.MmapHeap] = names[books.MallocHeap]
	return names
}

func (r *Recorder) notePassedHeapPeak(closing bool) {
	for i, profiler := range r.profilers {
		if states := profiler.PassedPeak(closing); states != nil {
			if r.heapPeak == nil {
				r.heapPeak = make(heapPeaks, len(r.profilers))
			}
			r.heapPeak[i] = states
		}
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

// identifyAtPeak also knows the procs that the roster has forgotten.
func (r *Recorder) identifyAtPeak(seen model.Proc) model.ProcID {
	if proc, found := r.roster.find(seen.Image); found {
		return proc.ID
	}
	if id, found := r.departed.find(seen.Image); found {
		return id
	}
	return r.identify(seen).ID
}

// useHeapPeak gives a dump the profiles of the peaks that lie a moment before it.
// Other heaps keep their own, or in a process that has just ended their last.
func (r *Recorder) useHeapPeak(d *draft) {
	peaked := d.peaks.heaps()
	others := func(profiles []model.Profile) []model.Profile {
		return slices.DeleteFunc(slices.Clone(profiles), func(p model.Profile) bool { return peaked[p.Heap] })
	}
	running := map[model.ProcID]*model.Process{}
	for i := range d.dump.Processes {
		process := &d.dump.Processes[i]
		process.Profiles, running[process.Proc] = others(process.Profiles), process
	}
	for _, state := range slices.Concat(d.peaks...) {
		id := r.identifyAtPeak(state.Proc)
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
