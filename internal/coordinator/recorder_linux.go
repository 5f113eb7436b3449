package coordinator

import (
	"cmp"
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/analysis/secret"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/kernel"
)

const (
	// flushPeriod and one poll stay within the promise that a record reaches the
	// file in a second.
	flushPeriod = 500 * time.Millisecond
	// pollCostShare is the most of a core that polls may take; beyond it they
	// come less often.
	pollCostShare = 0.05
	// rosterMemory is how long an ended process can still be spoken of, beyond
	// the next periodic dump.
	rosterMemory = 10 * time.Second
)

// Recorder measures one target into one sink. It is safe for concurrent use.
type Recorder struct {
	config    Config
	inbox     *inbox
	sources   []source.Source
	profilers []source.Profiler
	attachers []source.Attacher // those that Attach has started
	// turn is held by the one dump that may ask providers. Go serves those who
	// wait for a channel in order, which makes it the queue of explicit requests.
	turn     chan struct{}
	captures *captures
	// growing is held by the one request that may make a process grow.
	growing chan struct{}

	mutex    sync.Mutex
	group    *kernel.Group
	sink     model.Sink
	poller   ProcPoller // the sink, if it is one
	schedule *schedule
	timeline timeline
	alarm    alarm
	roster   roster
	finished bool
	end      model.End

	dumpCount      int
	generation     uint64
	turnTaken      time.Duration
	lateTick       *plan // a periodic dump that waits for the turn
	lastTickLength time.Duration
	nextFlush      time.Duration
	lastCgroup     model.Cgroup
	// discount is the observer's memory in the last dump that had answers.
	discount int64
	charges  map[model.ProcID]*charge
	// reporting holds the processes whose providers have answered before.
	reporting map[model.ProcID]bool
	heapPeak  heapPeaks
	departed  departedIDs
	// heapsSeen holds the names of the heaps that dumps have had profiles of.
	heapsSeen map[string]bool
	finals    []model.Departure
}

// New finds the target and prepares the sources. Nothing is recorded until Begin.
func New(config Config) (*Recorder, error) {
	start := time.Now()
	group, err := kernel.NewGroup(config.Target, kernel.Options{ResetPeak: config.ResetPeak}, start)
	if err != nil {
		return nil, err
	}
	r := &Recorder{
		config:    config,
		inbox:     &inbox{start: start},
		turn:      make(chan struct{}, 1),
		group:     group,
		schedule:  newSchedule(config),
		timeline:  timeline{longest: config.DumpInterval},
		roster:    roster{},
		reporting: map[model.ProcID]bool{},
		heapsSeen: map[string]bool{},
		captures:  newCaptures(),
		growing:   make(chan struct{}, 1),
		charges:   map[model.ProcID]*charge{},
	}
	r.describeMachine(&r.config.Info)
	for _, create := range config.Sources {
		s, err := create(r.inbox)
		if err != nil {
			return nil, errors.Join(err, r.Close())
		}
		r.sources = append(r.sources, s)
		if host, ok := s.(source.HelperHost); ok {
			group.NoteHelpers(host.IsHelper)
		}
		if profiler, ok := s.(source.Profiler); ok {
			r.profilers = append(r.profilers, profiler)
		}
	}
	return r, nil
}

func (r *Recorder) describeMachine(info *model.Info) {
	var system unix.Utsname
	_ = unix.Uname(&system)
	info.Host, info.Kernel = unix.ByteSliceToString(system.Nodename[:]), unix.ByteSliceToString(system.Release[:])
	info.Start, info.Privileged, info.PageSize = r.inbox.start, os.Geteuid() == 0, int64(os.Getpagesize())
	info.PollInterval, info.DumpInterval = r.config.PollInterval, r.config.DumpInterval
	if !r.config.Target.Launched {
		info.Target = r.config.Target.String()
	}
	*info = secret.Masker{}.Info(*info)
}

// Begin starts the recording. No secret reaches the sink.
func (r *Recorder) Begin(sink model.Sink) error {
	r.poller, _ = sink.(ProcPoller)
	r.sink = model.Rewrite(sink, secret.Masker{})
	return r.sink.Begin(r.config.Info)
}

// Environ returns env with what the sources need in a launched command.
func (r *Recorder) Environ(env []string) []string {
	for _, s := range r.sources {
		if launcher, ok := s.(source.Launcher); ok {
			env = launcher.Environ(env)
		}
	}
	return env
}

func (r *Recorder) now() time.Duration { return time.Since(r.inbox.start) }

// Run polls and takes the scheduled dumps, until ctx is done or a target that
// was not launched has no process left. It calls failed once if the sink fails,
// and carries on.
func (r *Recorder) Run(ctx context.Context, failed func(error)) {
	var sinceLook time.Duration
	for reported := false; ctx.Err() == nil; {
		next, err := r.tick(sinceLook)
		if err != nil && !reported {
			reported = true
			failed(err)
		}
		if next.watch == nil {
			return
		}
		sinceLook = next.watch.Wait(ctx, next.period, next.atMost)
	}
}

// pause says how to wait for the next poll. It has no watch if there is none.
type pause struct {
	watch          *kernel.Watch
	period, atMost time.Duration
}

// tick makes one poll. sinceLook is how long the target went unwatched before it.
func (r *Recorder) tick(sinceLook time.Duration) (next pause, err error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	began := r.now()
	r.end.LongestGap = max(r.end.LongestGap, sinceLook+r.lastTickLength)
	var estimate kernel.Estimate
	cost := source.CPUCost(func() { estimate = r.poll() })
	running := r.group.Running() > 0
	if running {
		r.startDueDump(estimate)
		r.checkAlarm(estimate.Footprint)
	}
	if now := r.now(); now >= r.nextFlush {
		// Waking for a flush costs a poll, so with slow polls it waits for the next of them.
		r.nextFlush = began + min(max(flushPeriod, r.config.PollInterval), 2*flushPeriod)
		r.roster.prune(now - r.config.DumpInterval - rosterMemory)
		err = r.sink.Flush()
	}
	if !running && !r.config.Target.Launched && !r.config.Target.Waits {
		return pause{}, err
	}
	now := r.now()
	r.lastTickLength = now - began
	next = pause{r.group.Watch(), max(r.config.PollInterval, time.Duration(float64(cost)/pollCostShare)), r.nextFlush - now}
	if running {
		next.atMost = min(next.atMost, r.schedule.nextPeriodic-now)
	}
	if r.lateTick != nil || r.schedule.climbing {
		next.atMost = min(next.atMost, next.period)
	}
	return next, err
}

func (r *Recorder) poll() kernel.Estimate {
	estimate := r.group.Poll()
	now := r.now()
	// Until the first dump, nothing is known of what running processes share.
	if r.dumpCount > 0 || r.config.Target.Launched {
		r.timeline.add(model.Poll{Time: now, Footprint: estimate.Footprint}, r.sink.Poll)
	}
	r.recordChanges()
	if r.poller != nil && r.dumpCount > 0 {
		r.poller.PollEach(now, r.group.Shares)
	}
	r.recordEvents()
	return estimate
}

func (r *Recorder) recordChanges() {
	for _, proc := range r.group.Changes() {
		if proc.Root && proc.Args == nil {
			proc.Args = r.config.Info.Command // it ended before they could be read
		}
		r.roster.update(proc)
		r.sink.Proc(proc)
		if proc.Exit == nil {
			for _, attacher := range r.attachers {
				attacher.Notice(proc)
			}
			continue
		}
		delete(r.reporting, proc.ID)
		delete(r.charges, proc.ID)
		for _, s := range r.sources {
			s.Forget(proc)
		}
	}
}

func (r *Recorder) recordEvents() {
	for _, event := range r.inbox.take() {
		if event.pid != 0 {
			proc, known := r.roster.at(event.pid, event.Time)
			if !known && !r.config.Target.Launched {
				continue
			}
			if !known {
				proc = r.identify(model.Proc{Image: model.Image{PID: event.pid}, Start: event.Time})
			}
			event.Proc = proc.ID
		}
		r.sink.Event(event.Event)
	}
}

// Finish takes the last dumps and ends the recording, after Run has returned.
// outcome gives the fields of model.End that only the caller knows.
func (r *Recorder) Finish(outcome model.End) error {
	r.turn <- struct{}{}
	r.mutex.Lock()
	r.poll()
	r.timeline.close(r.sink.Poll)
	r.end.Time = r.now()
	r.notePassedHeapPeak(true)
	heapPeak := r.heapPeak != nil
	r.mutex.Unlock()

	last := job{plan: plan{model.AtExit, r.config.Detail}, closing: !r.config.Target.Launched}
	if heapPeak {
		r.take(job{plan: plan{model.Peak, last.detail}, heapPeak: true})
	}
	r.take(last)
	<-r.turn
	return r.End(outcome)
}

// End closes the sources and ends the recording with no further dump.
func (r *Recorder) End(outcome model.End) error {
	r.turn <- struct{}{}
	defer func() { <-r.turn }()
	closeErr := r.Close()

	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.recordChanges()
	r.recordEvents()
	r.end.Time, r.end.ExitCode = cmp.Or(r.end.Time, r.now()), outcome.ExitCode
	if seen := r.group.HighestRSS(); outcome.LargestRSS.OrZero() > seen+seen/4 {
		r.end.LargestRSS = outcome.LargestRSS
	}
	r.end.RecorderCPU, r.end.RecorderPeakRSS = ownCost()
	return errors.Join(r.sink.End(&r.end), closeErr)
}

// Close lets go of the target without ending the recording.
func (r *Recorder) Close() error {
	r.captures.abandon()
	r.mutex.Lock()
	r.finished = true
	r.group.Close()
	r.mutex.Unlock()
	var errs []error
	for _, s := range r.sources {
		errs = append(errs, s.Close())
	}
	return errors.Join(errs...)
}
