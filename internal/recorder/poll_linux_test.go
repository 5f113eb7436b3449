package recorder

import (
	"context"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
)

// obstacle is a source and a sink of which one call does not return.
type obstacle struct {
	scripted
	source.Profiler
	model.Sink
	call             string
	reached, release chan struct{}
	once             sync.Once
}

func (o *obstacle) pass(call string) {
	if call == o.call {
		o.once.Do(func() { close(o.reached) })
		<-o.release
	}
}

func (o *obstacle) Exited(model.ProcessInfo)                { o.pass("Exited") }
func (o *obstacle) Ended() []source.HeapState               { o.pass("Ended"); return nil }
func (o *obstacle) PassedPeak(bool) []source.HeapState      { o.pass("PassedPeak"); return nil }
func (o *obstacle) IsHelper(model.ProcessInfo) bool         { o.pass("the kernel's dump"); return false }
func (o *obstacle) Overhead() int64                         { return 0 }
func (o *obstacle) Flush() error                            { o.pass("Flush"); return nil }
func (o *obstacle) Dump(d *model.Dump, totals model.Totals) { o.pass("Dump"); o.Sink.Dump(d, totals) }

func TestPollsWaitForNothing(t *testing.T) {
	for _, call := range []string{"Collect", "Exited", "Ended", "PassedPeak", "the kernel's dump", "Flush", "Dump"} {
		t.Run(call, func(t *testing.T) {
			o := &obstacle{Sink: &model.Memory{}, call: call, reached: make(chan struct{}), release: make(chan struct{})}
			o.scripted = func(context.Context, source.Subject, source.Request) (a source.Result) { o.pass("Collect"); return a }
			config := DefaultConfig()
			config.Sources = []source.Factory{declare(o)}
			config.Sources[0].IsHelper = o.IsHelper
			var pids []int
			var sleepers []*exec.Cmd
			for range 3 {
				sleeper := exec.Command("sleep", "600")
				if err := sleeper.Start(); err != nil {
					t.Fatal(err)
				}
				t.Cleanup(func() { _, _ = sleeper.Process.Kill(), sleeper.Wait() })
				sleepers, pids = append(sleepers, sleeper), append(pids, sleeper.Process.Pid)
			}
			config.Platform = onLinux(pids)
			recorder, err := New(config)
			if err == nil {
				err = recorder.Begin(o)
			}
			if err != nil {
				t.Fatal(err)
			}
			ctx, stop := context.WithCancel(t.Context())
			var polling sync.WaitGroup
			polling.Go(func() { recorder.Run(ctx, func(err error) { t.Error(err) }) })

			// Only a poll can notice these two ends. If none comes, the test times out.
			for _, sleeper := range sleepers[:2] {
				_ = sleeper.Process.Kill()
				for slices.Contains(recorder.Status().PIDs, sleeper.Process.Pid) {
					time.Sleep(time.Millisecond)
				}
				<-o.reached
			}
			close(o.release)
			stop()
			polling.Wait()
			if err := recorder.Finish(model.End{}); err != nil {
				t.Fatal(err)
			}
		})
	}
}
