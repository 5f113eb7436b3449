package recorder

import (
	"context"
	"slices"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/platform/linux"
)

// stuckAfter is how long a dump may wait for providers before peaks are taken
// without them.
const stuckAfter = 250 * time.Millisecond

// job is a dump to be taken. It goes through three steps: measure reads the
// kernel's figures, complete adds the providers', and store hands it to the sink.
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
	// measured, unless nil, is closed once the kernel's figures are read.
	measured chan struct{}
}

// pendingDump is a dump between its steps.
type pendingDump struct {
	job
	dump     *model.Dump
	number   int
	subjects []source.Subject // one for each process of the dump
	peaks    heapPeaks
	// charges holds the generation of each charge that the dump can revise.
	charges map[model.ProcessID]int
}

// startDueDump starts the dump that the schedule asks for. The mutex is held.
func (r *Recorder) startDueDump(estimate linux.Estimate) {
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
		r.startOutOfTurn(j)
		return
	}
	r.waitingSince = 0
	j.request.Minimize = r.config.Minimize && j.trigger == model.Periodic
	go func() {
		r.take(j)
		<-r.semaphore
	}()
}

// startOutOfTurn handles a dump that comes due while another is under way. A periodic one
// can wait until the next is due; a peak or an exit will not come again.
func (r *Recorder) startOutOfTurn(j job) {
	switch {
	case j.trigger == model.Periodic:
		r.postpone(j.detail)
	case j.heapPeak:
	case j.trigger == model.AtExit || !r.isOutOfTurn && r.waitingSince > 0 && r.now()-r.waitingSince > stuckAfter:
		r.isOutOfTurn = true
		r.outOfTurn.Go(func() { r.takeOutOfTurn(j) })
	}
}

func (r *Recorder) takeOutOfTurn(j job) {
	defer r.whileRecording(func() { r.isOutOfTurn = false })
	d := r.measure(j)
	if d == nil {
		return
	}
	r.mutex.Lock()
	for i := range d.dump.Processes {
		if process := &d.dump.Processes[i]; r.reporting[process.Proc] {
			process.Problems = []model.Problem{{Source: "recorder", Text: "its providers were not asked, because another dump was still waiting for answers"}}
		}
	}
	// A browser is often still answering when it peaks, and mostly stays there.
	if j.trigger == model.Peak && slices.ContainsFunc(r.sources, func(s source.Source) bool { _, ok := s.(source.Surveyor); return ok }) {
		r.postpone(d.dump.Detail)
	}
	r.mutex.Unlock()
	r.store(d)
}

// postpone asks for a periodic dump as soon as the turn is free.
func (r *Recorder) postpone(detail model.Detail) {
	if r.lateTick == nil || r.lateTick.detail < detail {
		r.lateTick = &plan{model.Periodic, detail}
	}
}

// take makes a whole dump. The caller holds the turn, and not the mutex.
func (r *Recorder) take(j job) *pendingDump {
	isWaiting := func(since time.Duration) { r.whileRecording(func() { r.waitingSince = since }) }
	var problems map[model.ProcessID][]model.Problem
	if j.request.Minimize {
		isWaiting(r.now())
		problems = r.minimize(j)
	}
	isWaiting(0)
	d := r.measure(j)
	if d != nil {
		isWaiting(r.now())
		r.complete(d, problems)
		isWaiting(0)
	}
	return d
}

// measure returns nil if the dump turns out not to be worth keeping.
func (r *Recorder) measure(j job) *pendingDump {
	if j.measured != nil {
		defer close(j.measured)
	}
	r.measuring.Lock()
	defer r.measuring.Unlock()
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.finished {
		return nil
	}
	explicit := j.trigger == model.Explicit
	request := linux.Request{Detail: j.detail, Fresh: explicit, Exclusive: explicit || r.dumpCount == 0}
	d := &pendingDump{job: j, charges: r.followedCharges()}
	var census *footprint.Footprint
	cost := source.CPUCost(func() {
		d.dump, census = r.group.Dump(request, &r.mutex)
		// The largest dump is the one that people open, so it gets full detail.
		if !explicit && j.detail == model.Light && r.config.Detail == model.Detailed && r.schedule.isPeak(census.Total-r.discount) {
			d.dump, census = r.group.Dump(linux.Request{Detail: model.Detailed}, &r.mutex)
		}
	})
	total := census.Total - r.discount
	if !explicit && j.detail > model.Background {
		r.schedule.spend(cost)
	}
	r.recordChanges()
	r.noteOOMKills(d.dump)
	r.alarm.noteLimit(d.dump)

	switch {
	case j.heapPeak:
		d.peaks, r.heapPeak = r.heapPeak, nil
	case j.trigger == model.Peak && !r.schedule.isPeak(total):
		return nil
	case !explicit && len(d.dump.Processes) == 0:
		r.mutex.Unlock()
		r.noteFinals()
		r.mutex.Lock()
		if len(r.finals) == 0 {
			return nil
		}
	}
	d.dump.Trigger = j.trigger
	r.chooseSubjects(d)
	if !j.request.SummaryOnly {
		d.dump.HeapPeak, d.number = j.heapPeak, r.dumpCount
		r.dumpCount++
		if !d.dump.Partial {
			r.schedule.taken(d.dump, total)
			if len(d.charges) > 0 {
				r.schedule.hastenDetail() // only a detailed dump shows what is left of them
			}
			r.group.RestartPeaks()
			r.out.Spikes(r.spikes.Take(d.dump, census))
		}
	}
	return d
}

func (r *Recorder) chooseSubjects(d *pendingDump) {
	procs := map[model.ProcessID]source.Subject{}
	for _, subject := range r.subjects(d.request.PID) {
		procs[subject.Proc.ID] = subject
	}
	if d.request.PID != 0 {
		d.dump.Partial, d.dump.Exclusive = true, model.Amount{}
		d.dump.Processes = slices.DeleteFunc(d.dump.Processes, func(p model.ProcessSample) bool { return procs[p.Proc].Proc.ID == 0 })
	}
	d.subjects = make([]source.Subject, len(d.dump.Processes))
	for i := range d.dump.Processes {
		d.subjects[i] = procs[d.dump.Processes[i].Proc]
		d.subjects[i].Kernel = &d.dump.Processes[i]
	}
}

// subjects returns the running process pid, or all if it is 0.
func (r *Recorder) subjects(pid int) []source.Subject {
	var subjects []source.Subject
	for _, proc := range r.group.Procs() {
		if pid == 0 || proc.PID == pid {
			_, activity, _ := r.group.Member(proc.PID)
			subjects = append(subjects, source.Subject{Proc: proc, Kernel: &model.ProcessSample{Proc: proc.ID}, Activity: activity})
		}
	}
	return subjects
}

// newRequest is called by the holder of the turn.
func (r *Recorder) newRequest(detail model.Detail) source.Request {
	r.generation++
	return source.Request{Generation: r.generation, Detail: detail, Anonymize: r.config.Anonymize, ProviderTimeout: r.config.ProviderTimeout}
}

func (r *Recorder) minimize(j job) map[model.ProcessID][]model.Problem {
	r.mutex.Lock()
	r.group.Refresh()
	r.recordChanges()
	subjects := r.subjects(j.request.PID)
	r.mutex.Unlock()

	request := r.newRequest(j.detail)
	request.Explicit = j.trigger == model.Explicit || j.closing
	askTogether(&r.config, r.sources, func(ctx context.Context, s source.GroupMinimizer) { s.MinimizeAll(ctx, subjects, request) })
	failures := make([][]model.Problem, len(subjects))
	askEach(&r.config, subjects, func(ctx context.Context, i int) {
		failures[i] = minimize(ctx, r.sources, subjects[i], request)
	})
	problems := map[model.ProcessID][]model.Problem{}
	for i, subject := range subjects {
		problems[subject.Proc.ID] = failures[i]
	}
	return problems
}

// complete asks the providers and stores the dump. The caller holds the turn.
func (r *Recorder) complete(d *pendingDump, earlier map[model.ProcessID][]model.Problem) {
	r.notices.wait()
	request := r.newRequest(d.dump.Detail)
	request.Explicit = d.trigger == model.Explicit || d.closing
	askTogether(&r.config, r.sources, func(ctx context.Context, s source.Surveyor) { s.Survey(ctx, d.subjects, request) })
	roles, labels := make([]string, len(d.subjects)), make([][]string, len(d.subjects))
	askEach(&r.config, d.subjects, func(ctx context.Context, i int) {
		subject := d.subjects[i]
		if subject.Proc.ID == 0 || subject.Kernel.Gone || subject.Kernel.Borrows != 0 {
			return
		}
		sources := r.sources
		if subject.Proc.PID == d.exiting {
			sources = slices.DeleteFunc(slices.Clone(sources), func(s source.Source) bool {
				_, isOutsider := s.(source.Outsider)
				return !isOutsider
			})
		}
		answer := collect(ctx, sources, subject, request)
		answer.Problems = join(earlier[subject.Proc.ID], answer.Problems)
		subject.Kernel.Report, roles[i], labels[i] = answer.Report, answer.Type, answer.Labels
		if len(answer.Nodes)+len(answer.Profiles) > 0 {
			subject.Kernel.AnsweredAfter = (r.now() - d.dump.Time).Truncate(linux.TimeGrain)
		}
		subject.Kernel.Maps = recategorize(subject.Kernel.Maps, answer.Regions)
		linux.PlaceRanges(subject.Proc.PID, subject.Kernel)
	})
	r.noteAnswers(d, roles, labels)
	r.store(d)
}

func (r *Recorder) noteAnswers(d *pendingDump, roles []string, labels [][]string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	var discount int64
	for i := range d.subjects {
		subject := &d.subjects[i]
		if roles[i] != "" {
			subject.Proc.Type = roles[i]
			r.group.SetType(subject.Proc, roles[i])
		}
		if labels[i] != nil {
			r.group.SetLabels(subject.Proc, labels[i])
		}
		if len(subject.Kernel.Nodes) > 0 {
			observer := footprint.ObserverBytes(subject.Kernel)
			r.group.Discount(subject.Proc, observer)
			// What malloc says of itself is absent from most dumps anyway.
			r.reporting[subject.Proc.ID] = wellknown.Heaps.HasProviderNodes(subject.Kernel)
			discount += observer
		}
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
		d.dump.Departed = r.takeFinals(d)
	}
	r.mutex.Unlock()
	keepMaps(d.dump, d.request.Maps)
	if d.request.SummaryOnly {
		return
	}
	r.out.add(func() { r.out.sink.Dump(d.dump, footprint.Summarize(d.dump)) })
	if d.trigger == model.Explicit || d.number == 0 {
		// Whoever asked may open the file next. An error stays for Run to report.
		r.out.flush()
	}
	r.out.wait()
}

func keepMaps(dump *model.Dump, option MapsOption) {
	dump.ModulesOnly = option == ModuleMaps
	for i := range dump.Processes {
		switch process := &dump.Processes[i]; option {
		case NoMaps:
			process.Maps = nil
		case ModuleMaps:
			process.Maps = slices.DeleteFunc(slices.Clone(process.Maps), func(m model.Mapping) bool { return m.Category != model.CategoryCode })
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
