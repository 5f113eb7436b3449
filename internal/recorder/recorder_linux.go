package recorder

import (
	"cmp"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/analysis/secret"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/recorder/spikes"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/platform/linux"
)

// Recorder measures one target into one sink. It is safe for concurrent use.
type Recorder struct {
	config    Config
	inbox     *inbox
	sources   []source.Source
	profilers []source.Profiler
	attachers []source.Attacher // those that Attach has started
	// semaphore is held by the one dump that may ask providers. Go serves those who
	// wait for a channel in order, which makes it the queue of explicit requests.
	semaphore chan struct{}
	captures  *captures
	// growing is held by the one request that may make a process grow.
	growing chan struct{}
	// measuring is held by the one dump that reads the kernel's figures. It is taken before mutex.
	measuring sync.Mutex
	// outOfTurn holds the dumps that do not hold the turn.
	outOfTurn sync.WaitGroup
	out       outbox
	poller    PollSink // the sink, if it is one
	// notices holds the calls to sources that polls cause.
	notices       queue
	isSeekingPeak atomic.Bool

	// mutex guards the rest. Polls take it, so nothing that is slow or may block happens under it.
	mutex     sync.Mutex
	group     *linux.Group
	timing    pollTiming
	spikes    spikes.Keeper
	schedule  *schedule
	timeline  timeline
	alarm     alarm
	processes processTable
	// isEnding is true once no more dumps may start out of turn, and finished once none may at all.
	isEnding, finished bool
	end                model.End

	dumpCount  int
	generation uint64
	// waitingSince is when the holder of the turn began to wait for others, and 0 until then.
	waitingSince time.Duration
	isOutOfTurn  bool
	lateTick     *plan // a periodic dump that waits for the turn
	nextFlush    time.Duration
	lastCgroup   model.Cgroup
	// discount is the observer's memory in the last dump that had answers.
	discount int64
	charges  map[model.ProcessID]*charge
	// reporting holds the processes whose providers have answered before.
	reporting map[model.ProcessID]bool
	heapPeak  heapPeaks
	departed  departedIDs
	// heapsSeen holds the names of the heaps that dumps have had profiles of.
	heapsSeen map[string]bool
	finals    []model.Departure
}

// New finds the target and prepares the sources. Nothing is recorded until Begin.
func New(config Config) (*Recorder, error) {
	start := time.Now()
	group, err := linux.NewGroup(config.Target, linux.Options{ResetPeak: config.ResetPeak}, start)
	if err != nil {
		return nil, err
	}
	r := &Recorder{
		config:    config,
		inbox:     &inbox{start: start},
		semaphore: make(chan struct{}, 1),
		group:     group,
		schedule:  newSchedule(config),
		timeline:  timeline{longest: config.DumpInterval},
		processes: processTable{},
		reporting: map[model.ProcessID]bool{},
		heapsSeen: map[string]bool{},
		captures:  newCaptures(),
		growing:   make(chan struct{}, 1),
		charges:   map[model.ProcessID]*charge{},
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
		if filler, ok := s.(source.Filler); ok {
			group.AllowFor(filler.Overhead())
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
	info.PollInterval, info.DumpInterval, info.HasSpikes = r.config.PollInterval, r.config.DumpInterval, true
	if !r.config.Target.Launched {
		info.Target = r.config.Target.String()
	}
	*info = secret.Masker{}.Info(*info)
}

// Begin starts the recording. No secret reaches the sink.
func (r *Recorder) Begin(sink model.Sink) error {
	r.poller, _ = sink.(PollSink)
	r.out.sink = model.Rewrite(sink, secret.Masker{})
	return r.out.sink.Begin(r.config.Info)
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

// Finish takes the last dumps and ends the recording, after Run has returned.
// outcome gives the fields of model.End that only the caller knows.
func (r *Recorder) Finish(outcome model.End) error {
	// The last poll comes first, so that a dump under way makes no gap.
	r.whileRecording(func() {
		r.poll()
		r.timeline.close(r.out.Poll)
		r.end.Time = r.now()
		for _, spike := range r.group.Largest(outcome.LargestRSS.OrZero()) {
			r.spikes.Note(spike)
		}
	})
	r.awaitDumps()
	r.notices.wait()
	r.notePassedHeapPeak(true)
	r.mutex.Lock()
	heapPeak := r.heapPeak != nil
	r.mutex.Unlock()

	last := job{plan: plan{model.AtExit, r.config.Detail}, closing: !r.config.Target.Launched}
	if heapPeak {
		r.take(job{plan: plan{model.Peak, last.detail}, heapPeak: true})
	}
	r.take(last)
	<-r.semaphore
	return r.End(outcome)
}

// awaitDumps takes the turn, and waits for the dumps that are out of it.
func (r *Recorder) awaitDumps() {
	r.whileRecording(func() { r.isEnding = true })
	r.semaphore <- struct{}{}
	r.outOfTurn.Wait()
}

// End closes the sources and ends the recording with no further dump.
func (r *Recorder) End(outcome model.End) error {
	r.awaitDumps()
	defer func() { <-r.semaphore }()
	closeErr := r.Close()

	r.mutex.Lock()
	r.recordChanges()
	r.recordEvents()
	r.out.Spikes(r.spikes.Take(nil, nil))
	r.end.Time, r.end.ExitCode = cmp.Or(r.end.Time, r.now()), outcome.ExitCode
	end := r.end
	r.mutex.Unlock()

	r.out.wait()
	end.RecorderCPU, end.RecorderPeakRSS = ownCost()
	return errors.Join(r.out.sink.End(&end), closeErr)
}

// Close lets go of the target without ending the recording.
func (r *Recorder) Close() error {
	r.captures.abandon()
	r.measuring.Lock()
	r.mutex.Lock()
	r.finished = true
	r.group.Close()
	r.mutex.Unlock()
	r.measuring.Unlock()
	r.notices.wait()
	r.out.wait()
	var errs []error
	for _, s := range r.sources {
		errs = append(errs, s.Close())
	}
	return errors.Join(errs...)
}
