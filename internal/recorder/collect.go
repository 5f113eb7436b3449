package recorder

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
)

// askEach calls ask for every member, a limited number at once. A member's deadline runs from its
// own call, so one that is stuck delays those behind it and does not cost them their answer.
func (r *Recorder) askEach(members []member, ask func(ctx context.Context, i int)) {
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(r.config.Concurrency, len(members)) {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < len(members); i = int(next.Add(1)) - 1 {
				ctx, cancel := context.WithTimeout(context.Background(), r.config.ProcessTimeout)
				ask(ctx, i)
				cancel()
			}
		})
	}
	workers.Wait()
}

// askGroups makes one call to every GroupSource, at once, with the members that are its concern.
func (r *Recorder) askGroups(
	members []member, request source.Request, call func(source.GroupSource, context.Context, []source.Member, source.Request),
) {
	var asking sync.WaitGroup
	for i, s := range r.sources {
		group, ok := s.Source.(source.GroupSource)
		if !ok {
			continue
		}
		asking.Go(func() {
			var theirs []source.Member
			for _, m := range members {
				if m.process != nil && m.instance(i) != nil {
					theirs = append(theirs, source.Member{Subject: m.Subject, Instance: m.instance(i)})
				}
			}
			ctx, cancel := context.WithTimeout(context.Background(), r.config.Options.BrowserTimeout)
			defer cancel()
			call(group, ctx, theirs, request)
		})
	}
	asking.Wait()
}

// graceTime is what the remaining sources get once a deadline has passed.
const graceTime = 100 * time.Millisecond

// collect returns what all sources say about one process. One that is stopped at its exit is only
// read from outside.
func (m member) collect(ctx context.Context, request source.Request, isExiting bool) (all source.Result) {
	if request.Detail == model.Detailed && !isExiting {
		for checker := range instancesOf[source.BlockChecker](m.process) {
			request.NameBlocks = checker.WatchBlocks(m.Subject, request) || request.NameBlocks
		}
	}
	for i, s := range m.sources {
		if isExiting && !s.ReadsFromOutside || m.instance(i) == nil {
			continue
		}
		if ctx.Err() != nil {
			// A client that stayed silent must not cost the process its heap profile too.
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), graceTime)
			defer cancel()
		}
		m.Covered, m.Blocks = all.Covers, all.Blocks
		merge(&all, m.instance(i).Collect(ctx, m.Subject, request))
	}
	return all
}

func merge(all *source.Result, more source.Result) {
	all.Blocks = join(all.Blocks, more.Blocks)
	all.Regions = join(all.Regions, more.Regions)
	all.Nodes = join(all.Nodes, more.Nodes)
	all.Edges = join(all.Edges, more.Edges)
	all.Profiles = join(all.Profiles, more.Profiles)
	all.Devices = join(all.Devices, more.Devices)
	all.SizeClasses = join(all.SizeClasses, more.SizeClasses)
	all.Heaps = join(all.Heaps, more.Heaps)
	all.Problems = join(all.Problems, more.Problems)
	all.Labels = join(all.Labels, more.Labels)
	all.Type, all.Dialect = cmp.Or(more.Type, all.Type), cmp.Or(all.Dialect, more.Dialect)
	for heap, aspects := range more.Covers {
		all.Cover(heap, aspects)
	}
}

// join never writes to the array of a, which its source may still hold.
func join[T any](a, b []T) []T {
	if len(a) == 0 {
		return b
	}
	return append(a[:len(a):len(a)], b...)
}

// minimize asks the processes of a job to return free memory, and returns the failures.
func (r *Recorder) minimize(j job) map[model.ProcessID][]model.Problem {
	members := r.acquireNow(append(slices.Clip(j.request.minimizeOnly), j.request.PID)...)
	defer r.release(members...)
	request := r.newRequest(j, j.detail)
	r.askGroups(members, request, source.GroupSource.MinimizeGroup)
	failures := make([][]model.Problem, len(members))
	r.askEach(members, func(ctx context.Context, i int) {
		for minimizer := range instancesOf[source.Minimizer](members[i].process) {
			failures[i] = append(failures[i], minimizer.Minimize(ctx, members[i].Subject, request)...)
		}
	})
	problems := map[model.ProcessID][]model.Problem{}
	for i, m := range members {
		problems[m.Proc.ID] = failures[i]
	}
	return problems
}

// newRequest is called by the holder of the semaphore.
func (r *Recorder) newRequest(j job, detail model.Detail) source.Request {
	r.generation++
	return source.Request{
		Generation: r.generation, Detail: detail, Explicit: j.trigger == model.Explicit || j.closing,
		Anonymize: r.config.Anonymize, ProviderTimeout: r.config.ProviderTimeout,
	}
}
