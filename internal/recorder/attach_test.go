package recorder

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/target"
)

const testAttachDelay = time.Second

// attachingProfiler notes the pids that it is asked to enter.
type attachingProfiler struct {
	absentProfiler
	attach func(ctx context.Context, pid int) error

	mutex   sync.Mutex
	entered []int
}

type attachingInstance struct {
	absentInstance
	profiler *attachingProfiler
	pid      int
}

func (p *attachingProfiler) Open(t target.Process) (source.Instance, bool) {
	return attachingInstance{profiler: p, pid: t.Info().PID}, true
}

func (i attachingInstance) Attach(ctx context.Context) error {
	i.profiler.mutex.Lock()
	i.profiler.entered = append(i.profiler.entered, i.pid)
	i.profiler.mutex.Unlock()
	return i.profiler.attach(ctx, i.pid)
}

// expectEntered lets every delay pass first.
func (p *attachingProfiler) expectEntered(t *testing.T, pids ...int) {
	t.Helper()
	time.Sleep(2 * testAttachDelay)
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if !slices.Equal(p.entered, pids) {
		t.Errorf("entered %v, want %v", p.entered, pids)
	}
}

// recordAttaching begins a recording of the pids 101 and 102.
func recordAttaching(t *testing.T, attach func(context.Context, int) error) (*Recorder, *fakePlatform, *attachingProfiler) {
	t.Helper()
	platform, profiler := &fakePlatform{}, &attachingProfiler{attach: attach}
	platform.spawn()
	config, factory := DefaultConfig(), declare(profiler)
	factory.AttachDelay = testAttachDelay
	config.Sources = []source.Factory{factory}
	recorder, _ := recordFake(t, platform, config)
	return recorder, platform, profiler
}

func TestEachProcessThatOutlivesTheDelayIsAttachedToOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		recorder, platform, profiler := recordAttaching(t, func(context.Context, int) error { return nil })
		defer recorder.Close()
		if err := recorder.Attach(t.Context()); err != nil {
			t.Fatal(err)
		}
		recorder.whileRecording(func() { platform.spawn() })
		time.Sleep(testAttachDelay / 2)
		recorder.whileRecording(func() {
			for range 3 {
				platform.endOldest()
			}
			renamed := platform.spawn()
			renamed.Name = "worker"
			platform.changes = append(platform.changes, renamed)
		})
		profiler.expectEntered(t, 101, 102, 104)
	})
}

func TestNothingIsAttachedToUnasked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		recorder, platform, profiler := recordAttaching(t, func(context.Context, int) error { return nil })
		defer recorder.Close()
		recorder.whileRecording(func() { platform.spawn() })
		profiler.expectEntered(t)
	})
}

func TestCloseEndsAnAttachAndWaitsForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hasLetGo := false
		recorder, platform, profiler := recordAttaching(t, func(ctx context.Context, pid int) error {
			if pid == 103 {
				<-ctx.Done()
				time.Sleep(time.Minute)
				hasLetGo = true
			}
			return nil
		})
		if err := recorder.Attach(t.Context()); err != nil {
			t.Fatal(err)
		}
		recorder.whileRecording(func() { platform.spawn() })
		profiler.expectEntered(t, 101, 102, 103)
		recorder.whileRecording(func() { platform.spawn() })
		if err := recorder.Close(); err != nil || !hasLetGo {
			t.Errorf("Close gave %v, and the attach has ended: %t", err, hasLetGo)
		}
		profiler.expectEntered(t, 101, 102, 103)
	})
}

func TestAFailureToAttachNamesAProcess(t *testing.T) {
	denied := errors.New("denied")
	label := func(pid int) string { proc := model.ProcessInfo{Image: model.Image{PID: pid}}; return proc.Label() }
	for want, replies := range map[string][2]error{
		"cannot attach to " + label(102) + ": denied":                         {source.ErrNotApplicable, denied},
		"cannot attach to any of the 2 processes; " + label(101) + ": denied": {denied, denied},
		"interrupted before any process was attached to":                      {context.Canceled, nil},
		"": {denied, nil},
	} {
		ctx, interrupt := context.WithCancel(t.Context())
		recorder, _, _ := recordAttaching(t, func(_ context.Context, pid int) error {
			if errors.Is(replies[pid-101], context.Canceled) {
				interrupt()
			}
			return replies[pid-101]
		})
		got := ""
		if err := errors.Join(recorder.Attach(ctx), recorder.Close()); err != nil {
			got = err.Error()
		}
		interrupt()
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
