package malloc

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/pace"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/agent"
	"github.com/memcensus/memcensus/internal/source/malloc/tracker"
	"github.com/memcensus/memcensus/internal/source/malloc/wire"
	"github.com/memcensus/memcensus/internal/symbol"
	"github.com/memcensus/memcensus/internal/target/inject"
)

// Factory declares the profiler.
var Factory = source.Factory{
	Name: sourceName, Rank: source.AllocatorAgent, Enabled: source.WithHeap,
	// Most new processes are forked with the shim in them, and say so within this time.
	AttachDelay: 30 * time.Millisecond,
	New: func(host source.Host, options source.Options) (source.Source, error) {
		return New(host, *options.Heap)
	},
}

// Source is the profiler. It is safe for concurrent use.
//
// It keeps each program's heap itself, since those begin before the recorder has seen a process
// and outlast it. An instance holds only what is known of a process without a shim.
type Source struct {
	host     source.Host
	interval int64
	slots    int // of each ring
	shim     inject.Library
	resolver *symbol.Resolver
	stopped  chan struct{} // closed when the draining goroutine has returned
	trial    sync.Once
	// entering lets one process be attached to at a time, so that none waits for a core while it is stopped.
	entering sync.Mutex
	peaks    peakWatch
	surveys  *pace.Account

	// mutex guards the rest. Nothing slow, such as naming frames, happens under it.
	mutex     sync.Mutex
	closed    bool
	listener  *listener
	stateFile *stateFile
	tracker   *tracker.Tracker
	instances map[model.ProcessID]*instance
	groups    []*forkGroup // oldest first
	byPID     map[int]*process
	foreign   []*process // forked into another pid namespace, and not yet found in ours
	// paused is the state that a program starts in if it has no profiled parent.
	paused     bool
	generation uint64 // of the last request that the arenas were drained for
	// highest is the tracker's peak at the last drain, and highestAt when that was set.
	highest   int64
	highestAt time.Duration
	// finished waits for Ended; leftPeak holds the ended that had a part in the peak.
	finished []state
	leftPeak []*process
	ended    endedPrograms
	keptOut  keptOutPrograms
	// isLaunching is true once a command has been prepared. Otherwise processes are attached to.
	isLaunching bool
	// commandMismatch is why that command, and so all that it starts, was not given the shim.
	commandMismatch wire.Aside
}

var _ interface {
	source.Launcher
	source.Profiler
	source.ExitObserver
} = (*Source)(nil)

// New starts the profiler.
func New(host source.Host, options source.HeapOptions) (*Source, error) {
	slots, optionsErr := ringSlots(options)
	shim, err := readShim(options.ShimPath)
	if err := cmp.Or(optionsErr, err); err != nil {
		return nil, source.OptionError{Err: err}
	}
	shim.Path, err = agent.Install(shimPrefix, ".so", shim.Image)
	if err != nil {
		return nil, err
	}
	listener, err := listen(agent.SocketPath(shim.Path), wire.HeaderBytes+slots*wire.SlotBytes)
	if err != nil {
		return nil, err
	}
	stateFile, err := createStateFile(listener.path)
	if err != nil {
		return nil, errors.Join(err, listener.close())
	}
	interval := options.IntervalOr(DefaultInterval)
	s := &Source{
		host: host, interval: interval, slots: slots, shim: shim, listener: listener, stateFile: stateFile,
		resolver: symbol.NewResolver(options.DebugDirs).WithServers(options.Servers),
		stopped:  make(chan struct{}), paused: options.Paused,
		tracker: tracker.New(interval), instances: map[model.ProcessID]*instance{}, byPID: map[int]*process{},
		ended: endedPrograms{}, keptOut: keptOutPrograms{},
		surveys: host.Budget().Account(surveyWeight, surveyCredit, surveyCredit),
	}
	go s.keepDraining()
	return s, nil
}

// settings returns what a shim needs to report to this source, with a token.
func (s *Source) settings(token string) string {
	return wire.Settings(s.interval, s.slots, token, s.listener.path)
}

// Overhead implements source.Profiler.
func (s *Source) Overhead() int64 { return int64(s.listener.arenaBytes) }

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

// members returns the members of all fork groups that pass a test.
func (s *Source) members(passes func(*process) bool) (chosen []*process) {
	for _, g := range s.groups {
		for _, p := range g.members {
			if passes(p) {
				chosen = append(chosen, p)
			}
		}
	}
	return chosen
}

// Exited implements source.ExitObserver.
func (s *Source) Exited(proc model.ProcessInfo) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.drain()
	if p := s.find(proc); p != nil {
		// /proc decides whether it is over, since proc may be an earlier program that looks the same.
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
	s.ended.expire(time.Now())
	finished := slices.Concat(s.finished, s.keptOut.takeUnseen(time.Now()))
	s.finished = nil
	s.mutex.Unlock()
	return nameAll(finished)
}

// Close implements source.Source. Processes that live on stop reporting.
func (s *Source) Close() error {
	s.mutex.Lock()
	if s.closed {
		s.mutex.Unlock()
		return nil
	}
	s.drain()
	s.closed = true
	for _, g := range s.groups {
		for _, p := range g.members {
			p.unwatch()
		}
		g.release()
	}
	s.groups = nil
	clear(s.byPID)
	s.stateFile.close()
	err := s.listener.close()
	s.mutex.Unlock()
	<-s.stopped
	return errors.Join(err, s.resolver.Close())
}

func problem(text string) model.Problem { return model.Problem{Source: sourceName, Text: text} }
