package malloc

import (
	"slices"
	"strings"
	"time"

	"github.com/memcensus/memcensus/internal/format/perfmap"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/malloc/owners"
	"github.com/memcensus/memcensus/internal/source/malloc/tracker"
)

// state is a source.HeapState whose frames have no names yet.
type state struct {
	proc       model.ProcessInfo
	time       time.Duration // of a peak
	snapshot   tracker.Snapshot
	perfMap    *perfmap.Map
	problems   []model.Problem
	executable executable
	// mayBeBlind is true if an empty profile would mean "not seen", not "nothing".
	mayBeBlind bool
	// damaged is true if the buffer, and so its count of losses, cannot be trusted.
	damaged bool
	// check is nil unless providers named blocks.
	check *blockCheck
}

func (p *process) state(snapshot tracker.Snapshot) state {
	st := state{
		proc: p.proc, snapshot: snapshot, problems: p.problems(), damaged: p.failure() != "",
		executable: executable{p.group.program, p.group.hello.Linked, p.group.hello.Bypassed, p.group.attached},
	}
	st.perfMap = p.perfMap
	st.mayBeBlind = len(st.problems) > 0 && (p.heap.Lost == 0 || st.damaged)
	if st.proc.PID == 0 {
		st.proc.PID = p.innerPID
	}
	return st
}

// measured returns the state with the resident bytes of a survey, which may be nil.
func (st state) measured(survey *owners.Survey) state {
	if survey != nil {
		st.snapshot = st.snapshot.WithResident(survey.Sites, survey.Resident)
	}
	return st
}

// namedState is a state whose frames have names.
type namedState struct {
	source.HeapState
	hasUnseenAllocator bool
}

// named returns the state with names for its frames. That is slow, and so must not be called under the mutex.
func (st state) named() (heap namedState) {
	heap.HeapState = source.HeapState{
		Proc: st.proc, Time: st.time, Profiles: st.snapshot.Profiles(), Problems: st.problems,
	}
	st.perfMap.Name(heap.Profiles)
	if reason := st.executable.unseenAllocator(heap.Profiles); reason != "" {
		st.mayBeBlind, heap.hasUnseenAllocator = true, true
		isVaguer := func(p model.Problem) bool { return strings.HasPrefix(p.Text, ownMalloc) }
		heap.Problems = append(slices.DeleteFunc(slices.Clone(heap.Problems), isVaguer), problem(reason))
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
		heaps = append(heaps, st.named().HeapState)
	}
	return heaps
}
