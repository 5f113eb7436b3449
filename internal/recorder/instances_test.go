package recorder

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/target"
)

// strictSource fails the test if the recorder breaks the contract of source.Instance.
type strictSource struct {
	t      *testing.T
	during func() // is called in each call of an instance
	opened sync.Map
	open   atomic.Int32
}

type strictInstance struct {
	*strictSource
	calls  atomic.Int32
	closed atomic.Bool
}

func (s *strictSource) Open(p target.Process) (source.Instance, bool) {
	if _, again := s.opened.LoadOrStore(p.Info().ID, true); again {
		s.t.Errorf("process %d was opened twice", p.Info().ID)
	}
	s.open.Add(1)
	return &strictInstance{strictSource: s}, true
}

func (s *strictSource) Close() error {
	if left := s.open.Load(); left != 0 {
		s.t.Errorf("the source was closed before %d instances", left)
	}
	return nil
}

func (i *strictInstance) call() {
	i.calls.Add(1)
	defer i.calls.Add(-1)
	if i.closed.Load() {
		i.t.Error("an instance was called after Close")
	}
	i.during()
}

func (i *strictInstance) Close() {
	if i.calls.Load() > 0 || i.closed.Swap(true) {
		i.t.Error("an instance was closed during a call, or twice")
	}
	i.open.Add(-1)
}

func (i *strictInstance) Collect(context.Context, source.Subject, source.Request) source.Result {
	i.call()
	return source.Result{}
}

func (i *strictInstance) ManagedHeap() (source.ManagedHeap, bool) {
	i.call()
	return source.ManagedHeap{}, true
}
func (i *strictInstance) CollectGarbage(context.Context, source.CaptureOptions) error {
	i.call()
	return nil
}
func (i *strictInstance) DumpHeap(context.Context, string, source.CaptureOptions) error {
	return errors.ErrUnsupported
}

func TestAProcessThatEndsDuringACallIsClosedAfterIt(t *testing.T) {
	platform, s := &fakePlatform{}, &strictSource{t: t}
	config := DefaultConfig()
	config.Sources = []source.Factory{declare(s)}
	recorder, _ := recordFake(t, platform, config)
	s.during = func() {
		recorder.whileRecording(platform.endOldest)
		recorder.sourceCalls.wait()
	}
	if _, err := recorder.Dump(Request{}); err != nil {
		t.Fatal(err)
	}
	if _, wasOpened := s.opened.Load(model.ProcessID(1)); !wasOpened || s.open.Load() != 0 {
		t.Errorf("%d instances outlive their process", s.open.Load())
	}
	if err := recorder.End(model.End{}); err != nil {
		t.Fatal(err)
	}
}

func TestInstancesKeepTheirContractWhileEverythingHappensAtOnce(t *testing.T) {
	platform, s := &fakePlatform{}, &strictSource{t: t, during: runtime.Gosched}
	config := DefaultConfig()
	config.Sources = []source.Factory{declare(s)}
	recorder, _ := recordFake(t, platform, config)
	var callers sync.WaitGroup
	for _, call := range []func() error{
		func() error { _, err := recorder.Dump(Request{Minimize: true, SummaryOnly: true}); return err },
		func() error { _, err := recorder.CollectGarbage(CollectionRequest{}); return err },
	} {
		callers.Go(func() {
			for !errors.Is(call(), ErrFinished) {
				runtime.Gosched()
			}
		})
	}
	for range 300 {
		var proc model.ProcessInfo
		recorder.whileRecording(func() {
			proc = platform.spawn()
			platform.endOldest()
		})
		for _, isOpen := s.opened.Load(proc.ID); !isOpen; _, isOpen = s.opened.Load(proc.ID) {
			runtime.Gosched()
		}
	}
	if err := recorder.End(model.End{}); err != nil {
		t.Fatal(err)
	}
	callers.Wait()
}

func TestPrecedenceFollowsRanksAndNotTheRegistry(t *testing.T) {
	reporter := func(name string, rank source.Rank) source.Factory {
		factory := declare(scripted(func(_ context.Context, subject source.Subject, _ source.Request) (result source.Result) {
			if !subject.Covered.Has("heap", source.Sizes) {
				result.Nodes = []model.Node{{Path: name}}
				result.Cover("heap", source.Sizes)
			}
			return result
		}))
		factory.Name, factory.Rank = name, rank
		return factory
	}
	outside, inside := reporter("a", source.Runtime), reporter("b", source.RuntimeAgent)
	for _, sources := range [][]source.Factory{{outside, inside}, {inside, outside}} {
		config := DefaultConfig()
		config.Sources = sources
		recorder, _ := recordFake(t, &fakePlatform{}, config)
		result, err := recorder.Dump(Request{})
		if nodes := result.Dump.Processes[0].Nodes; err != nil || len(nodes) != 1 || nodes[0].Path != "b" {
			t.Errorf("got %v, %v", nodes, err)
		}
	}
}

func TestOnlyBadOptionsKeepACommandFromStarting(t *testing.T) {
	noRoom := errors.New("read-only file system")
	for _, c := range []struct {
		command []string
		failure error
		starts  bool
	}{{[]string{"make"}, noRoom, true}, {[]string{"make"}, source.OptionError{Err: noRoom}, false}, {nil, noRoom, false}} {
		config := DefaultConfig()
		config.Options.Command, config.Options.Heap = c.command, &source.HeapOptions{}
		config.Sources = []source.Factory{{New: func(source.Host, source.Options) (source.Source, error) { return nil, c.failure }}}
		config.Platform = func(time.Time) (source.Platform, error) { return &fakePlatform{}, nil }
		if _, err := New(config); (err == nil) != c.starts {
			t.Errorf("%+v gave %v", c, err)
		}
	}
}
