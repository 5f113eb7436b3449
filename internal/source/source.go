// Package source defines what the recorder asks of those who measure. A Platform follows the
// target's processes and gives the operating system's view of them. Each Source adds what one
// allocator, runtime or browser knows. Both are packages below this one, and package all lists
// the sources.
package source

import (
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/pace"
	"github.com/memcensus/memcensus/internal/target"
)

// Factory declares a source.
type Factory struct {
	// Name is the source's word in a model.Problem.
	Name string
	// Title is what messages call a process whose heap it can dump, such as "a JVM".
	Title string
	Rank  Rank
	// Heaps are stored with every dump.
	Heaps []model.Heap
	// Enabled reports whether a recording wants the source. If it is nil, every one does, so the
	// source must then do nothing that a process could notice.
	Enabled func(Options) bool
	// New starts the source. Under `run` only an OptionError keeps the command from starting.
	New func(Host, Options) (Source, error)

	// ReadsFromOutside marks a source that needs nothing of a process, and so is also asked about
	// one that is stopped at its exit.
	ReadsFromOutside bool
	// IsHelper, unless nil, recognizes the processes that the target starts to answer the source.
	// Their memory counts as the observer's.
	IsHelper func(model.ProcessInfo) bool
	// ProfilesAtStop marks a Profiler whose profiles arrive only when tracking stops.
	ProfilesAtStop bool
	// AttachDelay is how long a new process runs before its Attacher is called. If it is 0, only
	// the processes that ran at the start are attached to.
	AttachDelay time.Duration
}

// Rank is a source's precedence. Sources are asked in this order, and by name within a rank. Each
// learns from Subject.Covered what those before it have described, and the first that can capture
// a process's heap does.
type Rank int

// The ranks, from the highest precedence down.
const (
	// Program is what a program says of itself.
	Program Rank = iota
	// AllocatorAgent and RuntimeAgent have code of ours inside the process.
	AllocatorAgent
	RuntimeAgent
	// Browser asks one process about all those of a browser.
	Browser
	// Allocator and Runtime read a process from outside. A runtime may stand on an allocator.
	Allocator
	Runtime
	// Device reports memory that stands beside the footprint.
	Device
)

// Source is a started Factory. It is safe for concurrent use, and may also be a Launcher, a
// GroupSource, an ExitObserver or a Profiler.
type Source interface {
	// Open returns the source's state for one process, or false if that is never its concern. It is
	// called once for each process, when that is first asked about, and must be cheap.
	Open(process target.Process) (Instance, bool)
	// Close delivers the events that are still on their way. All instances are closed by then.
	Close() error
}

// Instance is what a source keeps about one process. The recorder owns it. It may also be a
// Minimizer, a BlockChecker, an OwnerFinder, a Capturer, an Estimator, a Forcer, an Ignorer or an Attacher.
//
// The calls of a dump never overlap, but those of a capture may run beside them.
type Instance interface {
	// Collect returns promptly once ctx is done, with what has arrived.
	Collect(ctx context.Context, subject Subject, request Request) Result
	// Close comes once the process or the recording has ended, and every other call has returned.
	Close()
}

// Subject is one process as it stands in one dump.
type Subject struct {
	Proc model.ProcessInfo
	// Sample holds what the platform has just read. It has Maps only in a detailed dump.
	// Sources must not change it.
	Sample *model.ProcessSample
	// Activity changes whenever the process has run, so a source need not look
	// again at one in which it found nothing.
	Activity uint64
	// Covered and Blocks come from the sources of higher precedence.
	Covered Coverage
	Blocks  []NamedBlocks
}

// Request says what a dump wants.
type Request struct {
	// Generation rises with each request. An answer to another one is stale.
	Generation uint64
	Detail     model.Detail
	Anonymize  bool
	// Explicit is true if a person asked for this dump, or it closes a `record`. The CPU budget
	// does not apply to it.
	Explicit bool
	// Climbing is true while the footprint rises fast, so that a later dump is likely to matter more.
	Climbing bool
	// NameBlocks is true if a BlockChecker is waiting for Result.Blocks.
	NameBlocks bool
	// ProviderTimeout is how long one provider may take. The context carries the
	// deadline of the whole process.
	ProviderTimeout time.Duration
}

// Result is one source's part of a dump. A failure is one of its Problems.
type Result struct {
	model.Report
	// Covers says what sources of lower precedence need not report.
	Covers Coverage
	// Type is the role that the process declared, if it did.
	Type string
	// Labels, unless nil, replace those of the process.
	Labels []string
	// Blocks are for a BlockChecker, and are not recorded.
	Blocks []NamedBlocks
	// Regions correct the categories of the process's mappings. Only those of one category may overlap.
	Regions []Region
}

// Coverage says what has been described of each heap, by the heap's name.
type Coverage map[string]Aspect

// Aspect is a set of things that can be said of a heap.
type Aspect uint8

// The aspects of a heap.
const (
	// Sizes are its live and free bytes, and Parts a division of the live ones.
	Sizes Aspect = 1 << iota
	Parts
	// Stacks is its profile, and Collections are its events.
	Stacks
	Collections
	// Replaced says that the process has an allocator of its own in the place of the usual one.
	Replaced
	// Unreadable says that the heap exists, and that its sizes could not be had.
	Unreadable
)

// Has reports whether any of some aspects of a heap is covered.
func (c Coverage) Has(heap string, aspects Aspect) bool { return c[heap]&aspects != 0 }

// Cover adds some aspects of a heap to what a result covers.
func (r *Result) Cover(heap string, aspects Aspect) {
	if r.Covers == nil {
		r.Covers = Coverage{}
	}
	r.Covers[heap] |= aspects
}

// Region is a range of addresses that a runtime is known to use for one category.
type Region struct {
	Start, Size uint64
	Category    string
}

// NamedBlocks are the malloc blocks that one node says it counts.
type NamedBlocks struct {
	Path string
	// Addresses are those that malloc returned, in any order. They may repeat.
	Addresses []uint64
}

// Host is the recorder, as its sources see it. It is safe for concurrent use.
type Host interface {
	// Start is the moment from which the recording counts time.
	Start() time.Time
	// Budget pays for all work that nobody has asked for.
	Budget() *pace.Budget
	// Event adds an event of the process pid to the timeline. The host fills in
	// Proc, and drops the event if the process is not part of the target. It never blocks.
	Event(pid int, event model.Event)
	// Backfill stores a partial dump of a past moment.
	Backfill(dump *model.Dump)
}

// Minimizer is an Instance that can ask its process to collect garbage and return free memory.
// The recorder does that before the platform reads the process.
type Minimizer interface {
	Minimize(ctx context.Context, subject Subject, request Request) []model.Problem
}

// BlockChecker is an Instance that knows its process's live blocks, and so can tell which of them
// providers reported.
type BlockChecker interface {
	// WatchBlocks is called in a detailed dump before any source is asked, and
	// reports whether names are of use. Collect always follows, and passes no
	// verdict on the blocks that were allocated in between.
	WatchBlocks(subject Subject, request Request) bool
}

// OwnerFinder is an Instance that knows who made its process's mappings.
type OwnerFinder interface {
	// FindOwners follows each Collect, once the mappings have their last categories and the nodes' ranges
	// are placed. regions are those of all sources, in any order.
	FindOwners(sample *model.ProcessSample, regions []Region) []model.Owner
}

// GroupSource is a Source that learns about many processes from one request, as it does from a
// browser. Both calls have Options.BrowserTimeout. The members are those of the dump, which may be
// a single process.
type GroupSource interface {
	// CollectGroup is called once for each dump, before the Collect of each member, which then
	// hands out what was learnt.
	CollectGroup(ctx context.Context, members []Member, request Request)
	// MinimizeGroup reports its failures through the next Collect.
	MinimizeGroup(ctx context.Context, members []Member, request Request)
}

// Member is a process of a dump, with what a GroupSource has opened for it.
type Member struct {
	Subject
	Instance Instance
}

// ExitObserver is a Source that hears of every process that has ended or called exec, also of one
// that was too short to be opened. A call to the process's Instance may still be under way.
type ExitObserver interface {
	Exited(proc model.ProcessInfo)
}

// Launcher is a Source that needs something of the command that `run` starts.
type Launcher interface {
	Prepare(command *Command) error
}

// Command is a command that is about to be started.
type Command struct {
	Args, Env []string
	// Files become its descriptors from 3 on, and are closed once it has them.
	Files []*os.File
}

// Setenv gives a variable a value, whatever it had.
func (c *Command) Setenv(name, value string) {
	isOld := func(entry string) bool { return strings.HasPrefix(entry, name+"=") }
	c.Env = append(slices.DeleteFunc(slices.Clone(c.Env), isOld), name+"="+value)
}
