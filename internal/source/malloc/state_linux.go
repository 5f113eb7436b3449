package malloc

import (
	"fmt"
	"slices"
	"time"

	"github.com/memcensus/memcensus/internal/format/perfmap"
	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/malloc/tracker"
	"github.com/memcensus/memcensus/internal/symbol"
)

// state is a source.HeapState whose frames have no names yet.
type state struct {
	proc     model.ProcessInfo
	time     time.Duration // of a peak
	snapshot tracker.Snapshot
	perfMap  *perfmap.Map
	problems []model.Problem
	// program is nil if there is no need to look in it for an allocator.
	program *symbol.Binary
	// mayBeBlind is true if an empty profile would mean "not seen", not "nothing".
	mayBeBlind bool
	// damaged is true if the buffer, and so its count of losses, cannot be trusted.
	damaged bool
	// check is nil unless providers named blocks.
	check *blockCheck
}

func (p *process) state(snapshot tracker.Snapshot) state {
	st := state{
		proc: p.proc, snapshot: snapshot, problems: p.problems(), damaged: p.failure() != "", program: p.group.program,
	}
	st.perfMap = p.perfMap
	st.mayBeBlind = len(st.problems) > 0 && (p.heap.Lost == 0 || st.damaged)
	if st.proc.PID == 0 {
		st.proc.PID = p.innerPID
	}
	return st
}

// named returns the state with names for its frames. That is slow, and so must not be called under the mutex.
func (st state) named() source.HeapState {
	heap := source.HeapState{Proc: st.proc, Time: st.time, Profiles: st.snapshot.Profiles(), Problems: st.problems}
	st.perfMap.Name(heap.Profiles)
	if allocator := builtInAllocator(st.program); allocator != "" {
		st.mayBeBlind = true
		heap.Problems = append(slices.Clip(heap.Problems), problem(fmt.Sprintf(
			"the program has %s built in, whose blocks cannot be seen; "+
				"build it with the system's allocator", allocator)))
	}
	for i := 0; i < len(heap.Profiles) && st.damaged; i++ {
		heap.Profiles[i].Lost = 0
	}
	if st.mayBeBlind {
		heap.Profiles = slices.DeleteFunc(heap.Profiles, func(p model.Profile) bool { return len(p.Samples) == 0 })
	}
	return heap
}

func nameAll(states []state) (heaps []source.HeapState) {
	for _, st := range states {
		heaps = append(heaps, st.named())
	}
	return heaps
}

// builtInAllocator names an allocator that a program calls under a name other than malloc, as a Rust
// program with a global allocator does.
func builtInAllocator(program *symbol.Binary) string {
	if program == nil {
		return ""
	}
	var names, functions []string
	for _, allocator := range wellknown.Allocators {
		if allocator.Internal != "" {
			names, functions = append(names, allocator.Name), append(functions, allocator.Internal)
		}
	}
	if i := program.FindName(functions...); i >= 0 {
		return names[i]
	}
	return ""
}
