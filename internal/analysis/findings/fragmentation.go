package findings

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

const (
	// A heap is reported if a trim and a compaction would return leastTrimBytes, and one part in leastTrimPart of it.
	leastTrimBytes = 8 << 20
	leastTrimPart  = 10
	// A part of that is mentioned if it is above one in notablePart.
	notablePart = 10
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
		walk, walked := readWalk(process, dump.HeapsOf(process))
		// What our own heap dump has left is not the program's doing.
		memory, walk = memory-process.Requested, walk.without(process.Requested)
		switch {
		case walked && walk.isFragmented(proc.Forked && f.recording.Procs[proc.Parent] != nil):
			finding := Finding{
				Kind: Fragmentation, Proc: proc.ID, Time: dump.Time, Dump: model.Known(int64(n)),
				Bytes: model.Known(walk.trim + walk.stranded), Text: proc.Label() + ": " + walk.describe(proc.PID),
			}
			if f.wasHeapDumped(proc.ID, dump.Time) {
				finding.Text += "; the heap dump that it wrote may have left that behind"
			}
			f.current[proc.ID] = fragmented{finding, memory - (walk.trim+walk.stranded)/2}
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

// isFragmented reports whether much could be got back. What a fork still shares counts for its parent.
func (w heapWalk) isFragmented(hasParent bool) bool {
	bytes := w.trim + w.stranded
	if hasParent {
		bytes -= w.trimShared + w.strandedShared
	}
	return bytes >= max(leastTrimBytes, (w.live+w.free)/leastTrimPart)
}

// without takes bytes off what is free, and the rest of them off what is live.
func (w heapWalk) without(bytes int64) heapWalk {
	free := min(bytes, w.free)
	w.live, w.free, w.trim = max(0, w.live-(bytes-free)), w.free-free, max(0, w.trim-free)
	w.trimShared, w.stranded = min(w.trimShared, w.trim), min(w.stranded, w.free-w.trim)
	return w
}

func (w heapWalk) describe(pid int) string {
	verdict, about := "That is fragmentation, not a leak", ""
	if w.free < w.live {
		verdict = "The free part is fragmentation"
	}
	if w.isEstimate {
		about = "about "
	}
	clauses := []string{fmt.Sprintf("malloc holds %s: %s%s live, %s free but resident. %s",
		units.Bytes(w.live+w.free), about, units.Bytes(w.live), units.Bytes(w.free), verdict)}
	notable := (w.trim + w.stranded) / notablePart
	if w.stranded > notable {
		clause := units.Bytes(w.stranded) + " lies between live blocks"
		if w.compactWith != "" {
			clause += ": " + w.compactWith
		}
		clauses = append(clauses, clause)
	}
	if w.trim > notable {
		clauses = append(clauses, w.describeTrim(pid))
	}
	return strings.Join(clauses, "; ")
}

func (w heapWalk) describeTrim(pid int) string {
	subject := w.trimWith
	if w.trimAdvice != "" {
		subject = "a trim"
	}
	text := subject + " would return " + units.Bytes(w.trim)
	if w.trimShared > w.trim/notablePart {
		text += fmt.Sprintf(", %s of it only once the processes that share it have trimmed too",
			units.Bytes(w.trimShared))
	}
	if w.trimAdvice != "" {
		text += ": " + strings.ReplaceAll(w.trimAdvice, " PID ", fmt.Sprintf(" %d ", pid))
	}
	return text
}
