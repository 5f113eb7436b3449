package recorder

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/target"
)

// profiler has one heap, and answers as the test has set it up to.
type profiler struct {
	heap     string
	attach   error
	track    source.Change
	peak     []source.HeapState
	interval int64
	// release lets a capture end, with the error that it carries.
	release chan error
}

func (*profiler) Close() error                         { return nil }
func (*profiler) Ended() []source.HeapState            { return nil }
func (p *profiler) PassedPeak(bool) []source.HeapState { return p.peak }

func (*profiler) Overhead() int64                                        { return 0 }
func (p *profiler) Open(target.Process) (source.Instance, bool)          { return profiled{p}, true }
func (p *profiler) SetTracking(context.Context, int, bool) source.Change { return p.track }

func (p *profiler) SetInterval(_ context.Context, _ int, interval int64) source.Change {
	p.interval = interval
	return source.Change{Outcome: source.Changed}
}

type profiled struct{ *profiler }

func (profiled) Close()                         {}
func (p profiled) Attach(context.Context) error { return p.attach }

func (p profiled) ManagedHeap() (source.ManagedHeap, bool) {
	return source.ManagedHeap{Extension: ".heap"}, p.release != nil
}

func (p *profiler) Collect(context.Context, source.Subject, source.Request) source.Result {
	return source.Result{Report: model.Report{Profiles: []model.Profile{{Heap: p.heap}}}}
}

func (p *profiler) CollectGarbage(ctx context.Context, _ source.CaptureOptions) error {
	select {
	case err := <-p.release:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *profiler) DumpHeap(ctx context.Context, path string, options source.CaptureOptions) error {
	return errors.Join(os.WriteFile(path, []byte("heap"), 0o600), p.CollectGarbage(ctx, options))
}

func recordWith(t *testing.T, profilers ...*profiler) (*Recorder, *model.Memory) {
	t.Helper()
	config := DefaultConfig()
	for _, p := range profilers {
		config.Sources = append(config.Sources, declare(p))
	}
	return recordSleepers(t, 1, config, func(context.Context, source.Subject, source.Request) source.Result { return source.Result{} })
}

func TestAttachingFailsOnlyIfNothingWasEntered(t *testing.T) {
	denied := errors.New("denied")
	for _, c := range []struct{ first, second, want error }{
		{denied, nil, nil},
		{denied, source.ErrNotApplicable, denied},
		{source.ErrNotApplicable, source.ErrNotApplicable, nil},
	} {
		recorder, _ := recordWith(t, &profiler{attach: c.first}, &profiler{attach: c.second})
		if err := recorder.Attach(t.Context()); !errors.Is(err, c.want) {
			t.Errorf("%v and %v gave %v", c.first, c.second, err)
		}
	}
}

// The race detector is the judge.
func TestRequestsMayComeWhileAttaching(t *testing.T) {
	recorder, _ := recordWith(t, &profiler{})
	pid := recorder.Status().PIDs[0]
	_ = syscall.Kill(pid, syscall.SIGKILL)
	var button sync.WaitGroup
	button.Go(func() {
		for recorder.checkMember(pid) == nil {
			time.Sleep(time.Millisecond)
		}
	})
	if err := recorder.Attach(t.Context()); err != nil {
		t.Error(err)
	}
	button.Wait()
}

func TestTrackingHasOneOutcome(t *testing.T) {
	changed, unchanged := source.Change{Outcome: source.Changed}, source.Change{Outcome: source.Unchanged}
	broken := source.Change{Outcome: source.Failed, Reason: "broken"}
	for _, c := range []struct {
		first, second source.Change
		status        TrackStatus
		reason        string
	}{
		{unchanged, changed, TrackStarted, ""},
		{unchanged, source.Change{}, TrackAlreadyRunning, ""},
		{broken, changed, TrackStarted, "broken"},
		{source.Change{}, broken, TrackFailed, "broken"},
		{source.Change{}, source.Change{}, TrackFailed, noProfiler},
	} {
		recorder, _ := recordWith(t, &profiler{track: c.first}, &profiler{track: c.second})
		if got, err := recorder.Track(TrackRequest{On: true}); got.Status != c.status || got.Reason != c.reason || err != nil {
			t.Errorf("%v and %v gave %v, %v", c.first, c.second, got, err)
		}
	}
	running := &profiler{track: unchanged, interval: 1}
	recorder, _ := recordWith(t, running)
	if got, _ := recorder.Track(TrackRequest{On: true, Interval: model.Known(0)}); got.Status != TrackChanged || running.interval != 0 {
		t.Errorf("a new interval gave %v, and is %d", got, running.interval)
	}
}

func TestAHeapPeakKeepsOtherHeaps(t *testing.T) {
	first, second, steady := &profiler{heap: "a"}, &profiler{heap: "b"}, &profiler{heap: "c"}
	recorder, memory := recordWith(t, first, second, steady)
	for _, p := range []*profiler{first, second} {
		p.peak = []source.HeapState{{Proc: recorder.platform.Running()[0].Proc, Profiles: []model.Profile{{Heap: p.heap, Interval: 7}}}}
	}
	if err := recorder.Finish(model.End{}); err != nil {
		t.Fatal(err)
	}
	dump, err := memory.Recording.Load(0)
	if err != nil || !dump.HeapPeak {
		t.Fatal(dump, err)
	}
	want := []model.Profile{{Heap: "c"}, {Heap: "a", Interval: 7}, {Heap: "b", Interval: 7}}
	if got := dump.Processes[0].Profiles; !slices.EqualFunc(got, want, func(a, b model.Profile) bool { return a.Heap == b.Heap && a.Interval == b.Interval }) {
		t.Errorf("the peak has %+v", got)
	}
}

func TestAHeapDumpAppearsOnlyOnceComplete(t *testing.T) {
	runtime := &profiler{release: make(chan error)}
	recorder, memory := recordWith(t, runtime)
	dir := t.TempDir()
	path := filepath.Join(dir, "x.heap")
	dump := func(replace bool) Capture {
		capture, err := recorder.DumpHeap(HeapDumpRequest{Path: path, Replace: replace})
		if err != nil {
			t.Fatal(err)
		}
		return capture
	}
	expectEnd := func(c Capture, status CaptureStatus, reason string) {
		t.Helper()
		if c, err := recorder.Capture(t.Context(), c.ID, true); err != nil || c.Status != status || !strings.Contains(c.Reason, reason) || c.End < c.Start {
			t.Errorf("got %+v, %v; want status %d and %q", c, err, status, reason)
		}
	}

	failing := dump(false)
	runtime.release <- errors.New("disk full")
	expectEnd(failing, CaptureFailed, "disk full")

	first := dump(false)
	if second, _ := recorder.CollectGarbage(CollectionRequest{}); second[0].Status != CaptureInProgress || second[0].ID != first.ID {
		t.Errorf("a second request got %+v", second)
	}
	if _, err := os.Stat(path); err == nil {
		t.Error("the file exists before it is complete")
	}
	runtime.release <- nil
	expectEnd(first, CaptureSucceeded, "")
	expectEnd(dump(false), CaptureFailed, "--force")

	abandoned := dump(true)
	if err := recorder.End(model.End{}); err != nil {
		t.Fatal(err)
	}
	expectEnd(abandoned, CaptureFailed, "recording ended")
	if files, _ := os.ReadDir(dir); len(files) != 1 || files[0].Name() != "x.heap" {
		t.Errorf("left behind: %v", files)
	}
	linked := slices.DeleteFunc(memory.Recording.Events, func(e model.Event) bool { return e.Kind != model.EventHeapDump })
	if len(linked) != 1 || linked[0].Name != path || linked[0].Time != first.Start || linked[0].Duration <= 0 || linked[0].Proc != first.Proc.ID {
		t.Errorf("the timeline has %+v", linked)
	}
}
