package findings

import (
	"fmt"
	"slices"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

const (
	// A heap is reported if a trim would return leastTrimBytes, and one part in leastTrimPart of it.
	leastTrimBytes = 8 << 20
	leastTrimPart  = 10
	// What other processes share of that is mentioned above one part in notableSharedPart.
	notableSharedPart = 10
)

// windingDown is the time before its exit in which a program may be freeing its
// data. What a scheduled dump finds then is no fragmentation.
const windingDown = time.Second

// fragmented is the finding from a process's latest heap walk, which found much to trim.
type fragmented struct {
	finding Finding
	// curedAt is the memory of the process at which half of that has been returned.
	curedAt int64
}

// fragmentation is the visitor that finds the processes whose malloc kept much free memory,
// and still did when they were last seen.
type fragmentation struct {
	recording *model.Recording
	current   map[model.ProcessID]fragmented
}

func newFragmentation(recording *model.Recording) *fragmentation {
	return &fragmentation{recording, map[model.ProcessID]fragmented{}}
}

func (f *fragmentation) dumps() []int { return dumpsSinceFirstWalk(f.recording) }

func (f *fragmentation) see(n int, dump *model.Dump) {
	for i := range dump.Processes {
		process := &dump.Processes[i]
		proc := f.recording.Proc(process.Proc)
		if dump.Trigger != model.Explicit && proc.Exit != nil && proc.Exit.Time-dump.Time < windingDown {
			continue
		}
		memory, measured := process.RSSAnon.Plus(process.Swap).Get()
		walk, walked := readWalk(process)
		// What our own heap dump has left is not the program's doing.
		memory, walk = memory-process.Requested, walk.without(process.Requested)
		switch {
		case walked && walk.isFragmented(proc.Forked && f.recording.Procs[proc.Parent] != nil):
			finding := Finding{
				Kind: Fragmentation, Proc: proc.ID, Time: dump.Time, Dump: model.Known(int64(n)),
				Bytes: model.Known(walk.trim), Text: proc.Label() + ": " + walk.describe(),
			}
			if f.wasHeapDumped(proc.ID, dump.Time) {
				finding.Text += "; the heap dump that it wrote may have left that behind"
			}
			f.current[proc.ID] = fragmented{finding, memory - walk.trim/2}
		case walked, measured && memory <= f.current[proc.ID].curedAt:
			delete(f.current, proc.ID)
		}
	}
}

// wasHeapDumped reports whether a process wrote a heap dump whose cost the recording does not state.
func (f *fragmentation) wasHeapDumped(id model.ProcessID, before time.Duration) bool {
	return slices.ContainsFunc(f.recording.Events, func(e model.Event) bool {
		return e.Kind == model.EventHeapDump && !e.Requested && e.Proc == id && e.Time < before
	})
}

func (f *fragmentation) findings() (found []Finding) {
	for _, heap := range f.current {
		found = append(found, heap.finding)
	}
	return found
}

// isFragmented reports whether a trim would return much. What a fork still shares counts for its parent.
func (w heapWalk) isFragmented(hasParent bool) bool {
	trim := w.trim
	if hasParent {
		trim -= w.trimShared
	}
	return trim >= max(leastTrimBytes, (w.live+w.free)/leastTrimPart)
}

// without takes bytes off what is free, and the rest of them off what is live.
func (w heapWalk) without(bytes int64) heapWalk {
	free := min(bytes, w.free)
	w.live, w.free, w.trim = max(0, w.live-(bytes-free)), w.free-free, max(0, w.trim-free)
	w.trimShared = min(w.trimShared, w.trim)
	return w
}

func (w heapWalk) describe() string {
	verdict := "That is fragmentation, not a leak"
	if w.free < w.live {
		verdict = "The free part is fragmentation"
	}
	text := fmt.Sprintf("malloc holds %s: %s live, %s free but resident. %s; malloc_trim would return %s",
		units.Bytes(w.live+w.free), units.Bytes(w.live), units.Bytes(w.free), verdict, units.Bytes(w.trim))
	if w.trimShared > w.trim/notableSharedPart {
		text += fmt.Sprintf(", %s of it only once the processes that share it have trimmed too",
			units.Bytes(w.trimShared))
	}
	return text
}
