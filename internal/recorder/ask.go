package recorder

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
)

// askEach calls ask for every subject, a limited number at once. A subject's
// deadline runs from its own turn, so one that is stuck delays those behind it
// and does not cost them their answer.
func askEach(config *Config, subjects []source.Subject, ask func(ctx context.Context, i int)) {
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(config.Concurrency, len(subjects)) {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < len(subjects); i = int(next.Add(1)) - 1 {
				ctx, cancel := context.WithTimeout(context.Background(), config.ProcessTimeout)
				ask(ctx, i)
				cancel()
			}
		})
	}
	workers.Wait()
}

// askTogether calls ask, at once, for each source that deals with many processes in
// the way that T describes.
func askTogether[T any](config *Config, sources []source.Source, ask func(ctx context.Context, s T)) {
	var asking sync.WaitGroup
	for _, s := range sources {
		if s, ok := s.(T); ok {
			asking.Go(func() {
				ctx, cancel := context.WithTimeout(context.Background(), config.SurveyTimeout)
				defer cancel()
				ask(ctx, s)
			})
		}
	}
	asking.Wait()
}

// graceTime is what the remaining sources get once a deadline has passed.
const graceTime = 100 * time.Millisecond

// collect returns what all sources say about one process.
func collect(ctx context.Context, sources []source.Source, subject source.Subject, request source.Request) source.Result {
	for _, s := range sources {
		if checker, ok := s.(source.BlockChecker); ok && request.Detail == model.Detailed && checker.WatchBlocks(subject, request) {
			request.NameBlocks = true
		}
	}
	var all source.Result
	for _, s := range sources {
		if ctx.Err() != nil {
			// A client that stayed silent must not cost the process its heap profile too.
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), graceTime)
			defer cancel()
		}
		subject.Earlier = all
		answer := s.Collect(ctx, subject, request)
		all.Blocks = join(all.Blocks, answer.Blocks)
		all.Regions = join(all.Regions, answer.Regions)
		all.Nodes = join(all.Nodes, answer.Nodes)
		all.Dialect, all.Heaps = cmp.Or(all.Dialect, answer.Dialect), join(all.Heaps, answer.Heaps)
		all.Edges = join(all.Edges, answer.Edges)
		all.Profiles = join(all.Profiles, answer.Profiles)
		all.Devices = join(all.Devices, answer.Devices)
		all.Problems = join(all.Problems, answer.Problems)
		if answer.Type != "" {
			all.Type = answer.Type
		}
		all.Labels = join(all.Labels, answer.Labels)
	}
	return all
}

// join never writes to the array of a, which its source may still hold.
func join[T any](a, b []T) []T {
	if len(a) == 0 {
		return b
	}
	return append(a[:len(a):len(a)], b...)
}

func minimize(ctx context.Context, sources []source.Source, subject source.Subject, request source.Request) []model.Problem {
	var problems []model.Problem
	for _, s := range sources {
		if minimizer, ok := s.(source.Minimizer); ok {
			problems = append(problems, minimizer.Minimize(ctx, subject, request)...)
		}
	}
	return problems
}
