package model

import (
	"sort"
	"time"
)

// Recording is the outline of a file: all that is small enough to keep in
// memory. The dumps themselves are loaded one at a time.
type Recording struct {
	Info   Info
	Procs  map[ProcessID]*ProcessInfo
	Dumps  []Totals // in time order
	Polls  []Poll   // in time order
	Spikes []Spike  // in time order
	Events []Event  // in time order
	End    *End     // nil if the recorder did not finish
	// Warnings says what was damaged or cut.
	Warnings []string
	// Load returns the dump that Dumps[n] describes.
	Load func(n int) (*Dump, error)
	// Detour, unless nil, says how many other dumps Load(n) may have to decode first. A caller that
	// can choose among dumps saves time with those for which it is low.
	Detour func(n int) int
	// NewScanner, unless nil, gives a quicker way through many dumps than Load.
	NewScanner func() Scanner
	// Symbols says where Load looks for the names that frames lack.
	Symbols SymbolSearch
}

// SymbolSearch says where a reader looks for debug files, beside the system's places.
type SymbolSearch struct {
	// InDirs is true if the user has named folders.
	InDirs bool
	// Asks reports whether a host is among the debuginfod servers, and Unfetched says why they have not
	// supplied the file of a build id, or is empty. Both are nil without servers.
	Asks      func(host string) bool
	Unfetched func(buildID string) string
}

// Complete reports whether the recorder finished and the file is whole.
func (r *Recording) Complete() bool { return r.End != nil && len(r.Warnings) == 0 }

// Proc returns the identity of id. A damaged file may have lost it; then only
// the id is set.
func (r *Recording) Proc(id ProcessID) *ProcessInfo {
	if proc := r.Procs[id]; proc != nil {
		return proc
	}
	return &ProcessInfo{ID: id}
}

// DumpsWhere returns the numbers of the dumps that fit, in order.
func (r *Recording) DumpsWhere(fits func(*Totals) bool) (numbers []int) {
	for n := range r.Dumps {
		if fits(&r.Dumps[n]) {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

// DumpAfter returns the number of the first dump that is later than a moment, or len(Dumps).
func (r *Recording) DumpAfter(moment time.Duration) int {
	return sort.Search(len(r.Dumps), func(n int) bool { return r.Dumps[n].Time > moment })
}

// Info says what was recorded, and how.
type Info struct {
	Version string // of memcensus
	Start   time.Time
	Command []string // what `run` started
	Target  string   // what `record` or `snap` was given
	Host    string
	Kernel  string
	// Privileged is true if the recorder ran as root, and Confined if it lacked root's powers all the same, as
	// in a container.
	Privileged, Confined bool
	// Profiled is true if --heap was on, whether or not a profiler could be used.
	Profiled     bool
	PageSize     int64
	PollInterval time.Duration
	DumpInterval time.Duration
	// EveryProcess is true if exits were traced, so that no process was missed.
	EveryProcess bool
	// HasSpikes is true if the recorder looked for spikes, so that their lack means something.
	HasSpikes  bool
	Anonymized bool
	// StandIn names the metric that takes the place of the footprint, as a noun phrase
	// such as "Chromium's private footprint". It is empty if none does.
	StandIn string
	// KeptFrom is the time before which the recording was dropped, to bound its size.
	KeptFrom time.Duration
	// Labels are the operator's, each as "name=value", in order.
	Labels []string
}

// Totals describes one dump on the timeline.
type Totals struct {
	Time    time.Duration
	Trigger Trigger
	Detail  Detail
	Settled bool
	Partial bool

	Footprint  int64
	FileBacked Amount
	Device     Amount // like FileBacked, it stands beside the footprint
	Exclusive  Amount // of Footprint, where that was measured
	LowerBound bool
	Estimated  bool
	Margin     int64 // see Dump
	Processes  int
	Missing    int

	HasMaps  bool
	HasNodes bool
	// LiveHeap is the sum of its heap profiles; unknown if it has none.
	LiveHeap Amount
	// HasChecked is true if some sample of a profile says how often it was reported.
	HasChecked bool
	// HasFinals is true if it holds the final profiles of ended processes.
	HasFinals bool
	// HasWebPage is true if it measured a web page.
	HasWebPage bool
}

// Poll is the footprint as estimated from cheap counters between dumps. It
// errs low.
type Poll struct {
	Time      time.Duration
	Footprint int64
}

// End says how a recording finished.
type End struct {
	Time time.Duration
	// ExitCode is that of the command, as a shell reports it: 128+n for signal n.
	ExitCode Amount
	// LargestRSS is the kernel's peak RSS of the largest process that the command
	// waited for. It is known only if that is well above any RSS that was seen.
	LargestRSS Amount
	// LongestGap is the longest time between two polls.
	LongestGap time.Duration
	// SkippedTicks counts the periodic dumps that would have piled up.
	SkippedTicks int
	// The recorder's own cost.
	RecorderCPU     time.Duration
	RecorderPeakRSS Amount
}
