package recorder

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/target"
)

// scripted is a source whose answers the test decides.
type scripted func(context.Context, source.Subject, source.Request) source.Result

func (s scripted) Open(target.Process) (source.Instance, bool) { return scriptedInstance(s), true }
func (scripted) Close() error                                  { return nil }

type scriptedInstance scripted

func (scriptedInstance) Close() {}

func (s scriptedInstance) Collect(ctx context.Context, subject source.Subject, request source.Request) source.Result {
	return s(ctx, subject, request)
}

func declare(s source.Source) source.Factory {
	return source.Factory{New: func(source.Host, source.Options) (source.Source, error) { return s, nil }}
}

// fakePlatform has no polls. Its processes come and go, and have the sizes, that the test says.
type fakePlatform struct {
	start   time.Time
	running []model.ProcessInfo
	changes []model.ProcessInfo
	lastID  model.ProcessID
	// measure gives the size of every process in the next dump, and may start and end some.
	measure func() (int64, error)
}

func (p *fakePlatform) spawn() model.ProcessInfo {
	proc := model.ProcessInfo{ID: p.NewProcessID(), Image: model.Image{PID: 100 + int(p.lastID)}}
	p.running, p.changes = append(p.running, proc), append(p.changes, proc)
	return proc
}

func (p *fakePlatform) endOldest() {
	proc := p.running[0]
	proc.Exit = &model.Exit{Time: time.Since(p.start)}
	p.running, p.changes = p.running[1:], append(p.changes, proc)
}

func (p *fakePlatform) Running() (subjects []source.Subject) {
	for _, proc := range p.running {
		subjects = append(subjects, source.Subject{Proc: proc})
	}
	return subjects
}

func (p *fakePlatform) Changes() (changes []model.ProcessInfo) {
	changes, p.changes = p.changes, nil
	return changes
}

func (p *fakePlatform) Dump(_ context.Context, request source.DumpRequest, _ sync.Locker) (*model.Dump, *footprint.Footprint, error) {
	var size int64
	var err error
	if p.measure != nil {
		size, err = p.measure()
	}
	dump := &model.Dump{Time: time.Since(p.start), Detail: request.Detail, Settled: true}
	for _, proc := range p.running {
		dump.Processes = append(dump.Processes, model.ProcessSample{Proc: proc.ID, Counters: model.Counters{StandIn: model.Known(size)}})
	}
	return dump, footprint.Measure(dump), err
}

func (p *fakePlatform) NewProcessID() model.ProcessID { p.lastID++; return p.lastID }
func (p *fakePlatform) IsOver() bool                  { return len(p.running) == 0 }
func (*fakePlatform) Process(proc model.ProcessInfo) target.Process {
	return target.Remote{Identity: proc}
}
func (*fakePlatform) Describe(*model.Info)                                {}
func (*fakePlatform) Refresh()                                            {}
func (*fakePlatform) Annotate(model.ProcessInfo, source.Annotation)       {}
func (*fakePlatform) PlaceRanges(model.ProcessInfo, *model.ProcessSample) {}
func (*fakePlatform) Close()                                              {}

// recordFake begins a recording of a platform with one process.
func recordFake(t *testing.T, platform *fakePlatform, config Config) (*Recorder, *model.Memory) {
	t.Helper()
	platform.spawn()
	config.Platform = func(start time.Time) (source.Platform, error) {
		platform.start = start
		return platform, nil
	}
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
