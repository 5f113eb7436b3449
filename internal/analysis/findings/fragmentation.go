package findings

import (
	"fmt"
	"slices"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

// A heap is named if a trim would return this much, and this part of it.
const (
	leastTrimBytes = 8 << 20
	leastTrimPart  = 10
)

// windingDown is the time before its exit in which a program may be freeing its
// data. What a scheduled dump finds then is no fragmentation.
const windingDown = time.Second

// fragmented is a process's latest walk, which found much to trim.
type fragmented struct {
	finding Finding
	// curedAt is the memory of the process at which half of that has been returned.
	curedAt int64
}

// fragmentation names the processes whose malloc sits on much free memory, and
// still did when they were last seen.
type fragmentation struct {
	recording *model.Recording
	standing  map[model.ProcessID]fragmented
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
			f.standing[proc.ID] = fragmented{finding, memory - walk.trim/2}
		case walked, measured && memory <= f.standing[proc.ID].curedAt:
			delete(f.standing, proc.ID)
		}
	}
}

// wasHeapDumped is true only in recordings that do not say what a heap dump has left.
func (f *fragmentation) wasHeapDumped(id model.ProcessID, before time.Duration) bool {
	return slices.ContainsFunc(f.recording.Events, func(e model.Event) bool {
		return e.Kind == model.EventHeapDump && !e.Requested && e.Proc == id && e.Time < before
	})
}

func (f *fragmentation) findings() (found []Finding) {
	for _, heap := range f.standing {
		found = append(found, heap.finding)
	}
	return found
}

// isFragmented leaves what a fork inherited, and still shares, to its parent.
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
	if w.trimShared > w.trim/10 {
		text += fmt.Sprintf(", %s of it only once the processes that share it have trimmed too", units.Bytes(w.trimShared))
	}
	return text
}
