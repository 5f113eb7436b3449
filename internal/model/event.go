package model

import "time"

// The kinds of event.
const (
	EventStart   = "start"
	EventExec    = "exec"
	EventExit    = "exit"
	EventOOMKill = "oom-kill"
	// EventCrash is a crash that only the process's browser knows of. Its Name says of which page.
	EventCrash = "crash"
	EventMark  = "mark"
	EventSpan  = "span"
	EventGC    = "gc"
	// EventTrack turns allocation tracking on or off. Its Name is TrackStopped for the latter.
	EventTrack = "track"
	// EventHeapDump spans the writing of a heap dump. Its Name is the file's path.
	EventHeapDump = "heap-dump"
	// EventDied says how a process ended during a heap dump or a collection that we asked for.
	EventDied = "died"
	// EventGap spans a time in which no poll came.
	EventGap = "gap"
)

// TrackStopped is the Name of an EventTrack that turned tracking off.
const TrackStopped = "stopped"

// Meaning says what an event tells the analyses, beyond its kind. An event's Name is only for people.
type Meaning string

// The meanings of an event. Most events have none.
const (
	// FullCollection is an EventGC that left no garbage. Any other may have left the old objects alone.
	FullCollection Meaning = "full-collection"
	// RequestedCollection is the EventSpan of a collection that memcensus asked for, and that succeeded.
	RequestedCollection Meaning = "requested-collection"
	// CollectionRefused is the EventMark for a collection that could not be forced. It has a Reason.
	CollectionRefused Meaning = "collection-refused"
	// HeapDumpRefused is the EventMark for a threshold at which --heap-dump wrote none. It has a Reason.
	HeapDumpRefused Meaning = "heap-dump-refused"
)

// Event is something that happened at a moment, or over a span of time.
type Event struct {
	Time     time.Duration // since the start of the recording
	Duration time.Duration
	Proc     ProcessID // 0 if it concerns no single process
	Kind     string
	Name     string
	Meaning  Meaning
	Reason   string // why a request was refused, as a clause
	Private  bool   // Name and Reason must not survive anonymizing
	// Requested marks a heap dump or a collection that memcensus asked for. Added is the most
	// that this made the process grow by, and Kept what was left of that at its end.
	Requested   bool
	Added, Kept Amount
}
