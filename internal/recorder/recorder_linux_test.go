package recorder

import (
	"context"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/platform/linux"
)

func onLinux(pids []int) func(time.Time) (source.Platform, error) {
	return func(start time.Time) (source.Platform, error) {
		return linux.NewGroup(linux.Selection{PIDs: pids}, start)
	}
}

// recordSleepers starts real processes, and a recorder on them.
func recordSleepers(t *testing.T, count int, config Config, answer scripted) (*Recorder, *model.Memory) {
	t.Helper()
	var pids []int
	for range count {
		sleeper := exec.Command("sleep", "600")
		if err := sleeper.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _, _ = sleeper.Process.Kill(), sleeper.Wait() })
		pids = append(pids, sleeper.Process.Pid)
	}
	config.Platform, config.Sources = onLinux(pids), append(config.Sources, declare(answer))
	recorder, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	memory := &model.Memory{}
	if err := recorder.Begin(memory); err != nil {
		t.Fatal(err)
	}
	return recorder, memory
}

func TestAStuckProcessCostsOnlyItsOwnAnswer(t *testing.T) {
	config := DefaultConfig()
	config.Concurrency, config.ProcessTimeout = 2, 200*time.Millisecond
	var asking, most atomic.Int32
	recorder, _ := recordSleepers(t, 8, config, func(ctx context.Context, subject source.Subject, _ source.Request) source.Result {
		most.Store(max(most.Load(), asking.Add(1)))
		defer asking.Add(-1)
		if subject.Proc.ID <= 2 { // together they take every place
			<-ctx.Done()
		}
		if ctx.Err() != nil {
			return source.Result{Report: model.Report{Problems: []model.Problem{{Text: "late"}}}}
		}
		return source.Result{Report: model.Report{Nodes: []model.Node{{Path: "x"}}}}
	})
	result, err := recorder.Dump(Request{Detail: model.Light})
	if err != nil || most.Load() > 2 {
		t.Fatalf("%d were asked at once; %v", most.Load(), err)
	}
	for _, process := range result.Dump.Processes {
		if stuck := process.Proc <= 2; (len(process.Problems) == 1) != stuck || (len(process.Nodes) == 1) == stuck || !process.RSS.IsKnown() {
			t.Errorf("got %+v", process)
		}
	}
}

func TestTicksAreSkippedAndCountedWhileRequestsWait(t *testing.T) {
	config := DefaultConfig()
	config.DumpInterval, config.PollInterval, config.ProcessTimeout = 5*time.Millisecond, time.Millisecond, time.Minute
	release := make(chan struct{})
	var lastGeneration uint64
	recorder, memory := recordSleepers(t, 1, config, func(_ context.Context, _ source.Subject, request source.Request) source.Result {
		if request.Generation <= lastGeneration {
			t.Errorf("generation %d follows %d", request.Generation, lastGeneration)
		}
		lastGeneration = request.Generation
		<-release
		return source.Result{}
	})
	ctx, stop := context.WithCancel(t.Context())
	var polling, requests sync.WaitGroup
	polling.Go(func() { recorder.Run(ctx, func(err error) { t.Error(err) }) })
	numbers := make([]int, 10)
	for i := range numbers {
		requests.Go(func() {
			result, _ := recorder.Dump(Request{})
			numbers[i] = result.Number
		})
	}
	for recorder.Status().SkippedTicks < 3 {
		time.Sleep(time.Millisecond)
	}
	close(release)
	requests.Wait()
	stop()
	polling.Wait()
	if err := recorder.Finish(model.End{}); err != nil || memory.Recording.End.SkippedTicks < 3 {
		t.Fatalf("the end is %+v, %v", memory.Recording.End, err)
	}

	distinct := map[int]bool{}
	for _, n := range numbers {
		distinct[n] = true
		if memory.Recording.Dumps[n].Trigger != model.Explicit {
			t.Errorf("dump %d is %+v", n, memory.Recording.Dumps[n])
		}
	}
	if _, err := recorder.Dump(Request{}); len(distinct) != len(numbers) || err == nil {
		t.Errorf("the requests got the dumps %v, and one after the end %v", numbers, err)
	}
}
