package recorder

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/pace"
	"github.com/memcensus/memcensus/internal/source"
)

// stuckAfter is how long a dump may wait for providers before peaks are taken
// without them.
const stuckAfter = 250 * time.Millisecond

// job is a dump to be taken. It goes through three steps: measure reads the
// platform, complete asks the sources, and store hands it to the sink.
// Polls go on throughout.
type job struct {
	plan
	request Request // of an explicit dump
	// exiting is a process that is stopped at its exit, and cannot answer.
	exiting int
	// closing marks the last dump of processes that run on, which is worth any cost.
	closing bool
	// heapPeak gives the dump the profiles of the heap's peak in place of its own.
	heapPeak bool
	// measured, unless nil, is closed once the platform has been read.
	measured chan struct{}
}

// pendingDump is a dump between its steps.
type pendingDump struct {
	job
	dump   *model.Dump
	number int
	// members has one for each process of the dump. That of a process that has ended has no instances.
	members []member
	peaks   heapPeaks
	// charges holds the generation of each charge that the dump can revise.
	charges map[model.ProcessID]int
}

// startDueDump starts the dump that the schedule asks for. The mutex is held.
func (r *Recorder) startDueDump(estimate source.Estimate) {
	r.seekHeapPeak()
	due, ok := r.schedule.next(r.now(), estimate)
	if r.lateTick != nil {
		if ok && due.trigger == model.Periodic {
			r.end.SkippedTicks++
			due.detail = max(due.detail, r.lateTick.detail)
		} else if len(r.semaphore) == 0 {
			due, ok = plan{model.Periodic, max(due.detail, r.lateTick.detail)}, true
		}
	}
	switch {
	case ok:
		if due.trigger == model.Periodic {
			r.lateTick = nil
		}
		r.start(job{plan: due})
	case r.heapPeak != nil:
		r.start(job{plan: plan{model.Peak, r.heapPeakDetail()}, heapPeak: true})
	}
}

// start takes a scheduled dump without making the caller wait. The mutex is held.
func (r *Recorder) start(j job) {
	select {
	case r.semaphore <- struct{}{}:
	default:
		r.startWhileBusy(j)
		return
	}
	r.waitingSince = 0
	j.request.Minimize = r.config.Minimize && j.trigger == model.Periodic
	go func() {
		_, _ = r.take(r.captures.ctx, j) // a Poller's dumps do not fail
		<-r.semaphore
	}()
}

// startWhileBusy handles a dump that comes due while another is under way. A periodic one
// can wait until the next is due; a peak or an exit will not come again.
func (r *Recorder) startWhileBusy(j job) {
	switch {
	case j.trigger == model.Periodic:
		r.postpone(j.detail)
	case j.heapPeak:
	case j.trigger == model.AtExit || !r.hasSideDump && r.waitingSince > 0 && r.now()-r.waitingSince > stuckAfter:
		r.hasSideDump = true
		r.sideDumps.Go(func() { r.takeSideDump(j) })
	}
}

func (r *Recorder) takeSideDump(j job) {
	defer r.whileRecording(func() { r.hasSideDump = false })
	d, _ := r.measure(r.captures.ctx, j)
	if d == nil {
		return
	}
	defer r.release(d.members...)
	r.mutex.Lock()
	for i := range d.dump.Processes {
		if process := &d.dump.Processes[i]; r.reporting[process.Proc] {
			const text = "its providers were not asked, because another dump was still waiting for answers"
			process.Problems = []model.Problem{{Source: "recorder", Text: text}}
		}
	}
	// A browser is often still answering when it peaks, and mostly stays there.
	if j.trigger == model.Peak && len(sourcesOf[source.GroupSource](r.sources)) > 0 {
		r.postpone(d.dump.Detail)
	}
	r.mutex.Unlock()
	r.store(d)
}

// postpone asks for a periodic dump as soon as the semaphore is free.
func (r *Recorder) postpone(detail model.Detail) {
	if r.lateTick == nil || r.lateTick.detail < detail {
		r.lateTick = &plan{model.Periodic, detail}
	}
}

// take makes a whole dump, or returns nil if it turns out not to be worth keeping. The caller holds
// the semaphore, and not the mutex.
func (r *Recorder) take(ctx context.Context, j job) (*pendingDump, error) {
	isWaiting := func(since time.Duration) { r.whileRecording(func() { r.waitingSince = since }) }
	var problems map[model.ProcessID][]model.Problem
	if j.request.Minimize {
		isWaiting(r.now())
		problems = r.minimize(j)
	}
	isWaiting(0)
	d, err := r.measure(ctx, j)
	if d == nil {
		return nil, err
	}
	isWaiting(r.now())
	defer isWaiting(0)
	r.complete(d, problems)
	r.release(d.members...)
	if j.request.Complete != nil {
		if err := j.request.Complete(d.result()); err != nil {
			return nil, err
		}
	}
	r.store(d)
	return d, nil
}

func (d *pendingDump) result() Result {
	result := Result{Dump: d.dump, Number: d.number, Procs: map[model.ProcessID]*model.ProcessInfo{}}
	for i := range d.members {
		if proc := &d.members[i].Proc; proc.ID != 0 {
			result.Procs[proc.ID] = proc
		}
	}
	return result
}

// measure has the platform read the processes, and acquires them for the dump that it returns, if any.
func (r *Recorder) measure(ctx context.Context, j job) (_ *pendingDump, err error) {
	if j.measured != nil {
		defer close(j.measured)
	}
	r.measuring.Lock()
	defer r.measuring.Unlock()
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.finished {
		return nil, ErrFinished
	}
	explicit := j.trigger == model.Explicit
	request := source.DumpRequest{Detail: j.detail, PID: j.request.PID, Fresh: explicit, Exclusive: explicit || r.dumpCount == 0}
	d := &pendingDump{job: j, charges: r.followedCharges()}
	var measured *footprint.Footprint
	cost := pace.CPUCost(func() {
		d.dump, measured, err = r.platform.Dump(ctx, request, &r.mutex)
		// The largest dump is the one that people open, so it gets full detail.
		mayDeepen := !explicit && j.detail == model.Light && r.config.Detail == model.Detailed
		if err == nil && mayDeepen && r.schedule.isPeak(measured.Total-r.discount) {
			d.dump, measured, err = r.platform.Dump(ctx, source.DumpRequest{Detail: model.Detailed}, &r.mutex)
		}
	})
	if err != nil {
		return nil, err
	}
	total := measured.Total - r.discount
	if !explicit && j.detail > model.Background {
		r.schedule.spend(cost)
	}
	r.recordChanges()
	r.noteOOMKills(d.dump)
	r.noteLimit(d.dump)

	switch {
	case j.request.PID != 0 && len(d.dump.Processes) == 0:
		return nil, fmt.Errorf("pid %d %w", j.request.PID, ErrNotMember)
	case j.heapPeak:
		d.peaks, r.heapPeak = r.heapPeak, nil
	case j.trigger == model.Peak && !r.schedule.isPeak(total):
		return nil, nil
	case !explicit && len(d.dump.Processes)+len(d.dump.Departed) == 0:
		r.mutex.Unlock()
		r.noteFinals()
		r.mutex.Lock()
		if len(r.finals) == 0 {
			return nil, nil
		}
	}
	d.dump.Trigger, d.dump.Heaps = j.trigger, r.heaps
	r.chooseMembers(d)
	if !j.request.SummaryOnly {
		d.dump.HeapPeak, d.number = j.heapPeak, r.dumpCount
		r.dumpCount++
		if !d.dump.Partial {
			r.schedule.taken(d.dump, total)
			if len(d.charges) > 0 {
				r.schedule.hastenDetail() // only a detailed dump shows what is left of them
			}
			r.endPeriod(d.dump, measured)
		}
	}
	return d, nil
}

// endPeriod stores what polls have learnt since the last whole dump.
func (r *Recorder) endPeriod(dump *model.Dump, measured *footprint.Footprint) {
	if r.poller == nil {
		r.footprint = measured.Total
		return
	}
	r.poller.RestartPeaks()
	r.out.Spikes(r.spikes.Take(dump, measured))
}

func (r *Recorder) chooseMembers(d *pendingDump) {
	running := map[model.ProcessID]member{}
	for _, m := range r.acquire(d.request.PID) {
		running[m.Proc.ID] = m
	}
	if d.request.PID != 0 {
		d.dump.Partial, d.dump.Exclusive = true, model.Amount{}
		d.dump.Processes = slices.DeleteFunc(d.dump.Processes, func(p model.ProcessSample) bool {
			return running[p.Proc].process == nil
		})
	}
	d.members = make([]member, len(d.dump.Processes))
	for i := range d.dump.Processes {
		sample := &d.dump.Processes[i]
		d.members[i] = running[sample.Proc]
		d.members[i].Sample = sample
		delete(running, sample.Proc)
	}
	// The others have begun since the platform was read. They still run, so this closes nothing.
	r.release(slices.Collect(maps.Values(running))...)
}

// complete adds what the sources say. The caller holds the semaphore.
func (r *Recorder) complete(d *pendingDump, earlier map[model.ProcessID][]model.Problem) {
	r.sourceCalls.wait()
	request := r.newRequest(d.job, d.dump.Detail)
	r.mutex.Lock()
	request.Climbing = r.schedule.climbing
	r.mutex.Unlock()
	r.askGroups(d.members, request, source.GroupSource.CollectGroup)
	notes := make([]source.Annotation, len(d.members))
	r.askEach(d.members, func(ctx context.Context, i int) {
		m, sample := d.members[i], d.members[i].Sample
		if m.process == nil || sample.Gone || sample.Borrows != 0 {
			return
		}
		all := source.Result{Report: sample.Report}
		all.Problems = join(all.Problems, earlier[m.Proc.ID])
		result := m.collect(ctx, request, m.Proc.PID == d.exiting)
		merge(&all, result)
		sample.Report, notes[i].Type, notes[i].Labels = all.Report, all.Type, all.Labels
		if len(result.Nodes)+len(result.Profiles) > 0 {
			sample.AnsweredAfter = (r.now() - d.dump.Time).Truncate(source.TimeGrain)
		}
		sample.Maps = recategorize(sample.Maps, all.Regions)
		r.platform.PlaceRanges(m.Proc, sample)
		if m.Proc.PID != d.exiting {
			for finder := range instancesOf[source.OwnerFinder](m.process) {
				sample.Owners = join(sample.Owners, finder.FindOwners(sample, all.Regions))
			}
		}
	})
	r.annotate(d, notes)
}

// annotate hands what the sources have learnt back to the platform, in one step.
func (r *Recorder) annotate(d *pendingDump, notes []source.Annotation) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	var discount int64
	for i := range d.members {
		m := &d.members[i]
		m.Proc.Type = cmp.Or(notes[i].Type, m.Proc.Type)
		if len(m.Sample.Nodes) > 0 {
			notes[i].ObserverBytes = model.Known(footprint.ObserverBytes(m.Sample))
			discount += notes[i].ObserverBytes.OrZero()
			// What malloc says of itself is absent from most dumps anyway.
			r.reporting[m.Proc.ID] = d.dump.HeapsOf(m.Sample).HasProviderNodes(m.Sample)
		}
		r.platform.Annotate(m.Proc, notes[i])
	}
	if !d.dump.Partial {
		r.discount = discount
	}
	r.reviseCharges(d)
	r.recordChanges()
}

// store returns once the sink has the dump, so that dumps do not pile up before a slow disk.
func (r *Recorder) store(d *pendingDump) {
	r.noteFinals()
	r.mutex.Lock()
	r.noteHeaps(d.dump)
	if d.heapPeak {
		r.useHeapPeak(d)
	} else if !d.request.SummaryOnly {
		d.dump.Departed = join(d.dump.Departed, r.takeFinals(d))
	}
	r.mutex.Unlock()
	keepMaps(d.dump, d.request.Maps)
	if d.request.SummaryOnly {
		return
	}
	r.out.Dump(d.dump)
	if d.trigger == model.Explicit || d.number == 0 {
		// Whoever asked may open the file next. An error stays for Run to report.
		r.out.flush()
	}
	r.out.wait()
}

// backfill stores a dump of a past moment.
func (r *Recorder) backfill(dump *model.Dump) {
	r.whileRecording(func() {
		r.dumpCount++
		dump.Heaps = r.heaps
		r.out.Dump(dump)
	})
	r.out.wait()
}

func keepMaps(dump *model.Dump, option MapsOption) {
	dump.ModulesOnly = option == ModuleMaps
	for i := range dump.Processes {
		switch process := &dump.Processes[i]; option {
		case NoMaps:
			process.Maps = nil
		case ModuleMaps:
			process.Maps = slices.DeleteFunc(slices.Clone(process.Maps), func(m model.Mapping) bool {
				return m.Category != model.CategoryCode
			})
		}
	}
}

func (r *Recorder) noteOOMKills(dump *model.Dump) {
	if dump.Cgroup == nil {
		return
	}
	// A process may move, and another cgroup's count says nothing of this recording.
	before, known := r.lastCgroup.OOMKills.Get()
	if known && dump.Cgroup.Path == r.lastCgroup.Path && dump.Cgroup.OOMKills.OrZero() > before {
		r.out.Event(model.Event{Time: dump.Time, Kind: model.EventOOMKill})
	}
	r.lastCgroup = *dump.Cgroup
}
