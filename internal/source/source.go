// Package source defines what the coordinator asks of a live collector. Each
// collector is a package below this one. The kernel's figures come first, from
// package kernel; a Source then adds what one kind of provider knows.
package source

import (
	"context"
	"errors"
	"time"

	"github.com/memcensus/memcensus/internal/model"
)

// Source reports on the processes that it knows something about. Its methods
// may be called from several goroutines, though never twice at once for one
// process.
type Source interface {
	// Name is the word for this source in a model.Problem.
	Name() string
	// Collect returns promptly once ctx is done, with what has arrived. It is
	// called for every process of every dump, so it must cost next to nothing
	// for one that is not its concern; there it returns the zero Answer.
	Collect(ctx context.Context, subject Subject, request Request) Result
	// Forget says that a process has ended or called exec.
	Forget(proc model.ProcessInfo)
	// Close delivers the events that are still on their way, and lets go of all
	// processes.
	Close() error
}

// Subject is the process that a Source is asked about.
type Subject struct {
	Proc model.ProcessInfo
	// Kernel holds the figures that were just read. It has Maps only in a
	// detailed dump. Sources must not change it.
	Kernel *model.ProcessSample
	// Activity changes whenever the process has run, so a source need not look
	// again at one in which it found nothing.
	Activity uint64
	// Earlier is what the sources before this one have said in this dump.
	Earlier Result
}

// Request says what a dump wants.
type Request struct {
	// Generation rises with each request. An answer to another one is stale.
	Generation uint64
	Detail     model.Detail
	Anonymize  bool
	// Explicit is true if a person asked for this dump, or it closes a `record`. Its
	// cost is then not rationed.
	Explicit bool
	// NameBlocks is true if a BlockChecker is waiting for Answer.Blocks.
	NameBlocks bool
	// ProviderTimeout is how long one provider may take. The context carries the
	// deadline of the whole process.
	ProviderTimeout time.Duration
}

// Result is one source's part of a dump. A failure is one of its Problems.
type Result struct {
	model.Report
	// Type is the role that the process declared, if it did.
	Type string
	// Labels, unless nil, replace those of the Proc.
	Labels []string
	// Blocks are for a BlockChecker, and are not recorded.
	Blocks []NamedBlocks
	// Regions correct the categories of the process's mappings. They do not overlap.
	Regions []Region
}

// Region is a range of addresses that a runtime is known to use for one category.
type Region struct {
	Start, Size uint64
	Category    string
}

// Host is the recorder, as its sources see it. It is safe for concurrent use
// and never blocks for long.
type Host interface {
	// Start is the moment from which the recording counts time.
	Start() time.Time
	// Event adds an event of the process pid to the timeline. The host fills in
	// Proc, and drops the event if the process is not part of the target.
	Event(pid int, event model.Event)
}

// Outsider is a Source that needs nothing from a process, so it is also asked about
// one that is exiting.
type Outsider interface {
	ReadsFromOutside()
}

// Launcher is a Source that needs something in the environment of the command
// that `run` starts.
type Launcher interface {
	// Environ returns env with the source's additions.
	Environ(env []string) []string
}

// ErrNothingToEnter is an Attacher's word that no process runs its runtime yet.
var ErrNothingToEnter = errors.New("no process to enter")

// Attacher is a Source that has to enter processes that are already running.
type Attacher interface {
	// Attach is given the target's processes before the first dump. It fails only
	// if it could enter none; the dumps name the others. If none is its concern it
	// returns ErrNothingToEnter. Once ctx is done it enters no more.
	Attach(ctx context.Context, procs []model.ProcessInfo) error
	// Notice is told of each process that is new or has changed. It must not block.
	Notice(proc model.ProcessInfo)
}

// Minimizer is a Source that can ask a process to collect garbage and return
// free memory. The coordinator does that before it reads the kernel's figures.
type Minimizer interface {
	Minimize(ctx context.Context, subject Subject, request Request) []model.Problem
}
