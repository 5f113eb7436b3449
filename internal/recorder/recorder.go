package recorder

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/secret"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/pace"
	"github.com/memcensus/memcensus/internal/recorder/spikes"
	"github.com/memcensus/memcensus/internal/source"
)

// Recorder measures one target into one sink. It is safe for concurrent use.
type Recorder struct {
	config    Config
	host      *host
	sources   []startedSource
	heaps     []model.Heap // that the sources declare
	profilers []source.Profiler
	// hasProfilesAtStop is true if a profiler's profiles arrive only when tracking stops.
	hasProfilesAtStop bool
	// platformErr is the failure that ended Run, if it was the platform's.
	platformErr error
	// semaphore is held by the one dump that may ask the sources. Go serves those who
	// wait for a channel in order, which makes it the queue of explicit requests.
	semaphore chan struct{}
	captures  *captureTable
	// growing is held by the one request that may make a process grow.
	growing chan struct{}
	// measuring is held by the one dump that reads the platform. It is taken before mutex.
	measuring sync.Mutex
	// sideDumps holds the dumps that do not hold the semaphore.
	sideDumps sync.WaitGroup
	out       outbox
	pollSink  PollSink // the sink, if it is one
	// sourceCalls holds the calls to sources that polls cause.
	sourceCalls   queue
	isSeekingPeak atomic.Bool
	// acquired counts the members that are acquired, so that no source is closed during a call.
	acquired sync.WaitGroup

	// mutex guards the rest. Polls take it, so nothing that is slow or may block happens under it.
	mutex    sync.Mutex
	platform source.Platform
	// poller and guard are the platform, if it is such a one.
	poller    source.Poller
	guard     source.Guard
	instances map[model.ProcessID]*process
	// attaching is the context in which new processes are attached to, and nil if they are not.
	attaching context.Context
	timing    pollTiming
	spikes    spikes.Keeper
	schedule  *schedule
	timeline  timeline
	alarm     alarm
	processes processTable
	// isEnding is true once no more dumps may start beside another, and finished once none may at all.
	isEnding, finished bool
	end                model.End
	// footprint is the latest estimate, or without polls that of the latest whole dump.
	footprint int64

	dumpCount  int
	generation uint64
	// waitingSince is when the holder of the semaphore began to wait for others, and 0 until then.
	waitingSince time.Duration
	hasSideDump  bool
	lateTick     *plan // a periodic dump that waits for the semaphore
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

// New finds the target and starts the sources. Nothing is recorded until Begin.
func New(config Config) (*Recorder, error) {
	start := time.Now()
	platform, err := config.Platform(start)
	if err != nil {
		return nil, err
	}
	budget := pace.NewBudget(config.cpuShare(), func() time.Duration { return time.Since(start) })
	r := &Recorder{
		config:    config,
		semaphore: make(chan struct{}, 1),
		platform:  platform,
		instances: map[model.ProcessID]*process{},
		schedule:  newSchedule(&config, budget),
		timeline:  timeline{longest: config.DumpInterval},
		processes: processTable{},
		reporting: map[model.ProcessID]bool{},
		heapsSeen: map[string]bool{},
		captures:  newCaptureTable(),
		growing:   make(chan struct{}, 1),
		charges:   map[model.ProcessID]*charge{},
	}
	r.host = &host{start: start, budget: budget, backfill: r.backfill}
	r.poller, _ = platform.(source.Poller)
	r.guard, _ = platform.(source.Guard)
	info := &r.config.Info
	info.Profiled = r.config.Options.Heap != nil
	info.Start, info.Command, info.DumpInterval = start, config.Options.Command, config.DumpInterval
	if r.poller != nil {
		info.PollInterval, info.HasSpikes = config.PollInterval, true
	}
	platform.Describe(info)
	*info = secret.Masker{}.Info(*info)
	if err := r.startSources(); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// Begin starts the recording. No secret reaches the sink.
func (r *Recorder) Begin(sink model.Sink) error {
	r.pollSink, _ = sink.(PollSink)
	r.out.sink = model.Rewrite(sink, secret.Masker{})
	return r.out.sink.Begin(r.config.Info)
}

// whileRecording does some work under the mutex, unless the recording has ended, and then records
// the changes of the processes.
func (r *Recorder) whileRecording(work func()) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if !r.finished {
		work()
		r.recordChanges()
	}
}

func (r *Recorder) isLaunched() bool { return r.config.Options.Command != nil }

func (r *Recorder) now() time.Duration { return time.Since(r.host.start) }

// Conclude fetches what takes long and may be given up, between Run and Finish: the profiles that
// arrive only when tracking stops, and a heap dump that was wanted at the end. If the platform has
// failed, it returns that failure, having saved what it could.
func (r *Recorder) Conclude(ctx context.Context) error {
	// A request from elsewhere may be waiting for a device, and holding up this one.
	defer context.AfterFunc(ctx, r.captures.cancel)()
	err := r.fetchLastProfiles(ctx)
	switch {
	case r.platformErr != nil:
		return r.platformErr
	case r.config.HeapDumpDir == "" || !r.config.DumpAbove.IsZero():
		return err
	case len(r.Status().PIDs) == 0:
		return errors.Join(err, errors.New("the program ended before its heap could be dumped"))
	}
	return errors.Join(err, r.dumpOneHeap(ctx, nil))
}

// fetchLastProfiles stops tracking, and takes the dump that holds the last profiles.
func (r *Recorder) fetchLastProfiles(ctx context.Context) (err error) {
	if !r.hasProfilesAtStop {
		return nil
	}
	r.semaphore <- struct{}{}
	defer func() { <-r.semaphore }()
	change := r.changeAll(source.Change{}, func(p source.Profiler) source.Change { return p.SetTracking(ctx, 0, false) })
	switch change.Outcome {
	case source.Failed:
		err = errors.New(change.Reason)
	case source.Changed:
		_, err = r.take(ctx, job{plan: plan{model.AtExit, r.config.Detail}, closing: true})
	}
	return err
}

// Finish takes the last dumps and ends the recording, after Run has returned.
// outcome gives the fields of model.End that only the caller knows.
func (r *Recorder) Finish(outcome model.End) error {
	if r.poller == nil {
		return r.End(outcome) // such a platform may be out of reach, and another dump would then hang
	}
	// The last poll comes first, so that a dump under way makes no gap.
	r.whileRecording(func() {
		r.poll()
		r.timeline.close(r.out.Poll)
		r.end.Time = r.now()
		for _, spike := range r.poller.Largest(outcome.LargestRSS.OrZero()) {
			r.spikes.Note(spike)
		}
	})
	r.awaitDumps()
	r.sourceCalls.wait()
	r.notePassedHeapPeak(true)
	r.mutex.Lock()
	heapPeak := r.heapPeak != nil
	r.mutex.Unlock()

	last := job{plan: plan{model.AtExit, r.config.Detail}, closing: !r.isLaunched()}
	if heapPeak {
		_, _ = r.take(r.captures.ctx, job{plan: plan{model.Peak, last.detail}, heapPeak: true})
	}
	_, _ = r.take(r.captures.ctx, last) // a Poller's dumps do not fail
	<-r.semaphore
	return r.End(outcome)
}

// takeSemaphore waits for a semaphore, and reports false if ctx is done first.
func takeSemaphore(ctx context.Context, semaphore chan<- struct{}) bool {
	select {
	case semaphore <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

// awaitDumps takes the semaphore, and waits for the dumps that run beside it.
func (r *Recorder) awaitDumps() {
	r.mutex.Lock()
	r.isEnding = true
	r.mutex.Unlock()
	r.semaphore <- struct{}{}
	r.sideDumps.Wait()
}

// End closes the sources and ends the recording with no further dump.
func (r *Recorder) End(outcome model.End) error {
	closeErr := r.Close()

	r.mutex.Lock()
	r.recordChanges()
	r.recordEvents()
	r.out.Spikes(r.spikes.Take(nil, nil))
	r.end.Time, r.end.ExitCode = cmp.Or(r.end.Time, r.now()), outcome.ExitCode
	end := r.end
	r.mutex.Unlock()

	r.out.wait()
	if r.poller != nil {
		end.RecorderCPU, end.RecorderPeakRSS = r.poller.OwnCost()
	}
	return errors.Join(r.out.sink.End(&end), closeErr)
}

// Close lets go of the target without ending the recording.
func (r *Recorder) Close() error {
	r.captures.abandon()
	r.awaitDumps()
	defer func() { <-r.semaphore }()
	r.measuring.Lock()
	r.mutex.Lock()
	r.finished = true
	r.platform.Close()
	instances := r.instances
	r.instances = nil
	r.mutex.Unlock()
	r.measuring.Unlock()
	r.acquired.Wait()
	r.sourceCalls.wait()
	r.out.wait()
	for _, p := range instances {
		p.release()
	}
	var errs []error
	for _, s := range r.sources {
		errs = append(errs, s.Close())
	}
	return errors.Join(errs...)
}
