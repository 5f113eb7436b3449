package model

import (
	"slices"
	"time"
)

// Trigger says why a dump was taken.
type Trigger string

// The triggers of a stored dump.
const (
	Periodic Trigger = "periodic"
	Explicit Trigger = "explicit"
	Peak     Trigger = "peak"
	AtExit   Trigger = "exit"
)

// Detail says how much a dump measures. The levels are ordered.
type Detail uint8

// The levels of detail.
const (
	Background Detail = iota // cheap counters
	Light                    // the kernel's totals, providers' summaries
	Detailed                 // mappings, whole trees, heap profiles
)

var detailNames = [...]string{"background", "light", "detailed"}

func (d Detail) String() string { return detailNames[min(d, Detailed)] }

// ParseDetail returns the level with the given name.
func ParseDetail(name string) (Detail, bool) {
	level := slices.Index(detailNames[:], name)
	return Detail(max(level, 0)), level >= 0
}

// Dump is one measurement of a group of processes. Every process that was
// asked appears exactly once in Processes, also if it could not be read.
type Dump struct {
	// Time counts from the start of the recording. If reading took a while, it is when the average byte was read.
	Time    time.Duration
	Trigger Trigger
	Detail  Detail
	// Settled is false if processes kept starting, ending or shrinking while
	// they were read.
	Settled bool
	// Partial marks a dump of chosen processes only.
	Partial bool
	// HeapPeak marks a dump whose profiles are those of the heap's peak, which lies
	// a moment before it.
	HeapPeak bool
	// ModulesOnly marks a dump whose Maps hold only executables and libraries.
	ModulesOnly bool
	Processes   []ProcessSample
	Objects     []Object
	// Heaps holds what the recorder's sources declare, whether or not a process has them. See HeapsOf.
	Heaps  Heaps
	Cgroup *Cgroup
	// Exclusive is the anonymous memory that no process outside the group maps.
	// It is measured only when the group is part of a larger fork group.
	Exclusive Amount
	// ExclusiveIsFloor is true if pages that members share with each other could
	// not be checked, and are left out of Exclusive.
	ExclusiveIsFloor bool
	// Margin is how far the footprint may be off either way, where the kernel does not say which pages
	// are shared. The processes' proportional sizes are then estimates. It is 0 on Linux.
	Margin int64
	// Departed holds heap profiles of processes that are gone by Time.
	Departed []Departure
	// WebPage is empty unless `memcensus page` took the dump.
	WebPage WebPage
}

// ProcessSample is what one dump knows about one process.
type ProcessSample struct {
	Proc ProcessID
	// Missing says why the kernel's counters are absent or only estimated.
	Missing string
	// Gone marks a process that exited or called exec while the dump was taken.
	Gone bool
	// Observer marks a process that runs only because memcensus observes the target.
	Observer bool
	// Borrows names the process whose address space this one runs in, as a
	// vfork child does. Its memory is counted there.
	Borrows ProcessID
	// Requested is the private memory that heap dumps and collections, which memcensus asked
	// for, have added. It is no part of the footprint. RequestedPath is the ledger's row that
	// has it once the runtime has freed it.
	Requested     int64
	RequestedPath string
	// ReadAfter and AnsweredAfter say when the kernel's counters and the providers' were read,
	// from the dump's Time.
	ReadAfter, AnsweredAfter time.Duration
	Counters
	Holdings []Holding
	Maps     []Mapping
	Report
}

// Counters holds the kernel's measurements of one process, in bytes unless the name
// says otherwise.
type Counters struct {
	// From status and stat, which are cheap.
	RSS, RSSAnon, RSSFile, RSSShmem Amount
	Swap, PageTables, Hugetlb       Amount
	PeakRSS                         Amount // since the previous dump
	FaultCount, ThreadCount         Amount
	CPUTime                         Amount // in nanoseconds, of all its threads since it began

	// From smaps_rollup, which walks the page tables.
	PSS, PSSAnon, PSSFile, PSSShmem, PSSDirty Amount
	PrivateClean, PrivateDirty                Amount
	SharedClean, SharedDirty                  Amount
	Anonymous, AnonHuge, LazyFree             Amount
	SwapPSS, Locked                           Amount

	// BorneByOthers stands in for the rollup when that was too costly to read:
	// the part of RSSAnon + Swap that other processes bore at the last reading.
	BorneByOthers Amount

	// StandIn is the nearest metric to the process's anonymous memory, where what
	// the footprint needs could not be had. Info.StandIn names it.
	StandIn Amount
}

// Cgroup is the state of the memory cgroup that the target runs in.
type Cgroup struct {
	Path    string
	Version int
	Usage   Amount
	// Limit is the tightest limit of the cgroup and its ancestors; unknown if
	// there is none.
	Limit    Amount
	OOMKills Amount
	// The parts of Usage. Cache is the page cache without Shmem.
	Anon, Shmem, Cache, Kernel Amount
}
