package model

import "time"

// Evidence says how a Spike is known.
type Evidence string

// The kinds of evidence.
const (
	SeenByPoll    Evidence = "poll"
	HighWaterMark Evidence = "high-water mark"
	ExitAccount   Evidence = "exit accounting"
	CgroupPeak    Evidence = "cgroup peak"
	HeapPeak      Evidence = "heap peak"
	PageFaults    Evidence = "page faults"
	// CounterError is page faults that the kernel's approximate counters of RSS may not show yet.
	CounterError Evidence = "counter error"
	// GapInPolls is page faults that were taken while no poll came.
	GapInPolls Evidence = "gap"
)

// Spike is a size that lay between two dumps, and above both.
type Spike struct {
	Time time.Duration
	// Proc is the process whose share it is, or 0 for the whole footprint. The spikes of
	// several processes have the same Time only if they held those bytes together.
	Proc ProcessID
	// Bytes is the least that was held, or with Possible the most that may have been.
	Bytes    int64
	Possible bool
	Evidence Evidence
	// Unnamed is the part of Bytes in a process that ended before it was seen.
	Unnamed int64
}
