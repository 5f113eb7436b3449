package malloc

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/malloc/tracker"
	"github.com/memcensus/memcensus/internal/source/malloc/wire"
	"github.com/memcensus/memcensus/internal/symbol"
	"github.com/memcensus/memcensus/internal/target"
)

// Source is the collector. It is safe for concurrent use.
type Source struct {
	host     source.Host
	options  Options
	shim     string
	resolver *symbol.Resolver
	stopped  chan struct{} // closed when the draining goroutine has returned

	trial sync.Once

	peakMutex sync.Mutex
	peaks     peakWatch

	// mutex guards the rest. Nothing slow, such as naming frames, happens under it.
	mutex    sync.Mutex
	closed   bool
	door     *door
	recorder *stateFile
	books    *tracker.Tracker
	families []*family // oldest first
	byPID    map[int]*process
	foreign  []*process // forked into another pid namespace, and not yet found in ours
	// paused is the state that a program starts in if it has no profiled parent.
	paused     bool
	generation uint64 // of the last request that the arenas were drained for
	// highest is the peak of the books at the last drain, and highestAt when that was set.
	highest   int64
	highestAt time.Duration
	// finished waits for Ended; leftPeak holds the ended that had a part in the peak.
	finished []state
	leftPeak []*process
	unhooked unhookedWatch
	keptOut  keptOutPrograms
	// commandMismatch is why the command of `run`, and so all that it starts, was not given the shim.
	commandMismatch wire.Aside
	attacher        *attacher // nil unless Attach was called
}

var _ interface {
	source.Source
	source.Launcher
	source.Attacher
	source.Profiler
} = (*Source)(nil)

// Factory declares the profiler.
var Factory = source.Factory{
	Name: sourceName, Rank: source.AllocatorAgent, Enabled: source.WithHeap,
	New: func(host source.Host, o source.Options) (source.Source, error) {
		options := Options{
			Interval: o.Heap.IntervalOr(DefaultInterval), BufferSize: o.Heap.BufferSize, Paused: o.Heap.Paused,
			ShimPath: o.Heap.ShimPath, DebugDirs: o.Heap.DebugDirs, Command: o.Command,
		}
		if _, err := readShim(options.ShimPath); options.check() != nil || err != nil {
			return nil, source.OptionError{Err: cmp.Or(options.check(), err)}
		}
		return New(host, options)
	},
}

// New starts a collector. It profiles the commands that get its Environ.
func New(host source.Host, options Options) (*Source, error) {
	if err := options.check(); err != nil {
		return nil, err
	}
	shim, err := installShim(options.ShimPath)
	if err != nil {
		return nil, err
	}
	door, err := openDoor(shim.directory, wire.HeaderBytes+options.slots()*wire.SlotBytes)
	if err != nil {
		return nil, err
	}
	recorder, err := createStateFile(door.path)
	if err != nil {
		return nil, errors.Join(err, door.close())
	}
	s := &Source{
		host: host, options: options, shim: shim.path, door: door, recorder: recorder,
		resolver: symbol.NewResolver(options.DebugDirs), stopped: make(chan struct{}),
		books: tracker.New(options.Interval), byPID: map[int]*process{},
		paused: options.Paused, unhooked: newUnhookedWatch(), keptOut: keptOutPrograms{},
	}
	go s.keepDraining()
	return s, nil
}

// instance asks the source about one process. The accounts are the source's, since they begin
// before a process is seen and outlast it.
type instance struct {
	source *Source
	pid    int
}

// Open implements source.Source.
func (s *Source) Open(p target.Process) (source.Instance, bool) {
	return instance{s, p.Info().PID}, true
}

// Close implements source.Instance.
func (instance) Close() {}

// Overhead implements source.Profiler.
func (s *Source) Overhead() int64 { return int64(wire.HeaderBytes + s.options.slots()*wire.SlotBytes) }

// Prepare implements source.Launcher. The shim goes first, so that it stands in
// front of an allocator that is preloaded too.
func (s *Source) Prepare(command *source.Command) error {
	env := command.Env
	s.trial.Do(s.tryOwnFilters)
	if mismatch := s.findCommandMismatch(); mismatch != 0 {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.commandMismatch = mismatch
		return nil
	}
	var others []string
	// AddressSanitizer would end a program in which its library is not the first.
	sanitizer := "ASAN_OPTIONS=verify_asan_link_order=0"
	result := make([]string, 0, len(env)+3)
	for _, entry := range env {
		switch name, value, _ := strings.Cut(entry, "="); name {
		case preloadVariable:
			others = strings.FieldsFunc(value, func(r rune) bool { return r == ':' || r == ' ' })
		case "ASAN_OPTIONS":
			sanitizer += ":" + value
		case wire.SettingsVariable:
		default:
			result = append(result, entry)
		}
	}
	preloads := append([]string{s.shim}, slices.DeleteFunc(others, isShimPath)...)
	command.Env = append(result,
		preloadVariable+"="+strings.Join(preloads, ":"), sanitizer,
		wire.SettingsVariable+"="+wire.Settings(s.options.Interval, s.options.slots(), s.door.token, s.door.path))
	return nil
}

// Collect implements source.Instance.
func (i instance) Collect(ctx context.Context, subject source.Subject, request source.Request) source.Result {
	s := i.source
	s.mutex.Lock()
	s.catchUp(subject)
	p := s.findFresh(subject.Proc, request.Generation)
	if p == nil {
		defer s.mutex.Unlock()
		return source.Result{Report: model.Report{Problems: s.explainUnhooked(subject.Proc)}}
	}
	var answer source.Result
	answer.Nodes, answer.Edges = p.nodes(subject.Sample)
	if subject.Covered.Has(model.CategoryMalloc, source.Parts) {
		// Providers divide the live bytes in their own way, and the two divisions overlap.
		answer.Nodes = slices.DeleteFunc(answer.Nodes, func(n model.Node) bool { return n.Path != model.MallocLive && model.Under(n.Path, model.MallocLive) })
	}
	if slices.ContainsFunc(answer.Nodes, func(n model.Node) bool { return n.Path == model.MallocLive }) {
		answer.Cover(model.CategoryMalloc, source.Sizes)
	}
	if request.Detail < model.Detailed {
		answer.Problems = p.problems()
		s.mutex.Unlock()
		return answer
	}
	current := s.stateToCheck(p, subject.Blocks)
	s.mutex.Unlock()

	// Names that come too late are kept for the next dump.
	named := make(chan source.HeapState, 1)
	go func() { named <- s.name(current.checked()) }()
	select {
	case heap := <-named:
		answer.Profiles, answer.Problems = heap.Profiles, heap.Problems
	case <-ctx.Done():
		answer.Problems = append(slices.Clone(current.problems), problem("its symbols were still being read; a later dump has its heap profile"))
	}
	return answer
}

// findFresh returns the record of a process, with its events read up to this request.
func (s *Source) findFresh(proc model.ProcessInfo, generation uint64) *process {
	if generation != s.generation || generation == 0 {
		s.generation = generation
		s.drain()
	}
	return s.find(proc)
}

// find returns the record of a running process, or nil.
func (s *Source) find(proc model.ProcessInfo) *process {
	if p := s.byPID[proc.PID]; p != nil && isSameProgram(p.proc, proc) {
		return p
	}
	return nil
}

// Exited implements source.ExitObserver.
func (s *Source) Exited(proc model.ProcessInfo) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.attacher != nil {
		delete(s.attacher.known, proc.ID)
	}
	s.drain()
	if p := s.find(proc); p != nil {
		// The kernel has the last word: proc may be an earlier program that looks the same.
		p.checkAlive()
		s.noteFilterAfterExec(p)
		s.drain()
		return
	}
	if problems := s.explainDeparted(proc); problems != nil {
		s.finished = append(s.finished, state{proc: proc, problems: problems, mayBeBlind: true})
	}
}

// Ended implements source.Profiler.
func (s *Source) Ended() []source.HeapState {
	s.mutex.Lock()
	s.drain()
	for _, p := range s.byPID {
		if p.pidfd < 0 {
			p.checkAlive()
		}
	}
	s.drain()
	s.unhooked.expire(time.Now())
	finished := slices.Concat(s.finished, s.keptOut.takeUnseen(time.Now()))
	s.finished = nil
	s.mutex.Unlock()
	return s.nameAll(finished)
}

// Close implements source.Source. Processes that live on stop reporting.
func (s *Source) Close() error {
	s.stopAttaching()
	s.mutex.Lock()
	if s.closed {
		s.mutex.Unlock()
		return nil
	}
	s.drain()
	s.closed = true
	for _, f := range s.families {
		for _, p := range f.members {
			p.unwatch()
		}
		f.release()
	}
	s.families = nil
	clear(s.byPID)
	s.recorder.close()
	err := s.door.close()
	s.mutex.Unlock()
	<-s.stopped
	return errors.Join(err, s.resolver.Close())
}

func problem(text string) model.Problem { return model.Problem{Source: sourceName, Text: text} }
