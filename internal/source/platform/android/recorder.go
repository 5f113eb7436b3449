package android

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/format/mapped"
	"github.com/memcensus/memcensus/internal/format/meminfo"
	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
)

// Recorder writes the dumps of one app to a sink. Only Now may be called
// beside another method.
type Recorder struct {
	Info model.Info
	// Dumps counts the stored dumps, and Footprint is that of the last whole one.
	Dumps     int
	Footprint int64

	app  *App
	sink model.Sink
	// running has the processes of the last look, the main one first.
	running []Process
	procs   map[Process]*model.ProcessInfo
	lastID  model.ProcessID

	sampler      *sampler
	samplerStart time.Duration
}

// NewRecorder fails unless the app is running.
func (a *App) NewRecorder(ctx context.Context) (*Recorder, error) {
	running, err := a.Running(ctx)
	return &Recorder{app: a, running: running, procs: map[Process]*model.ProcessInfo{}}, err
}

// Begin starts the recording's clock.
func (r *Recorder) Begin(sink model.Sink, info model.Info) error {
	info.Start, info.Target, info.StandIn = time.Now(), "--adb "+r.app.name, meminfo.StandIn
	r.sink, r.Info = sink, info
	err := sink.Begin(info)
	r.follow(r.running)
	return err
}

// Now returns the time since Begin.
func (r *Recorder) Now() time.Duration { return time.Since(r.Info.Start) }

// follow notes which processes have started and ended.
func (r *Recorder) follow(running []Process) {
	now := r.Now()
	for _, process := range r.running {
		if proc := r.procs[process]; proc != nil && !slices.Contains(running, process) {
			proc.Exit = &model.Exit{Time: now}
			r.sink.Proc(*proc)
		}
	}
	isFirst := r.lastID == 0
	for _, process := range running {
		if known := r.procs[process]; known != nil && known.Exit == nil {
			continue
		}
		r.lastID++
		proc := (&meminfo.Report{PID: process.PID, Name: process.Name}).Proc(r.lastID)
		proc.Root = process.Name == r.app.name
		if !isFirst {
			proc.Start = now
		}
		r.procs[process] = &proc
		r.sink.Proc(proc)
	}
	r.running = running
}

// ErrEnded says that none of the app's processes is left.
var ErrEnded = errors.New("the app has ended")

// Store adds a dump to the recording.
func (r *Recorder) Store(dump *model.Dump) error {
	totals := footprint.Summarize(dump)
	r.sink.Dump(dump, totals)
	r.Dumps++
	if !dump.Partial {
		r.Footprint = totals.Footprint
	}
	return r.sink.Flush()
}

// Note adds an event to the recording.
func (r *Recorder) Note(event model.Event) error {
	r.sink.Event(event)
	return r.sink.Flush()
}

// Measure reads the process with a pid, or for 0 every one. At Detailed it reads their mappings too.
func (r *Recorder) Measure(ctx context.Context, trigger model.Trigger, detail model.Detail, pid int) (*model.Dump, error) {
	running, err := r.app.Processes(ctx)
	if err != nil {
		return nil, err
	}
	r.follow(running)
	if len(running) == 0 {
		return nil, ErrEnded
	}
	dump := &model.Dump{Time: r.Now(), Trigger: trigger, Detail: max(detail, model.Light), Settled: true, Partial: pid != 0}
	dump.Heaps = model.Heaps{wellknown.JavaHeap}
	for _, process := range running {
		if pid != 0 && process.PID != pid {
			continue
		}
		figures, err := r.measureProcess(ctx, process, detail)
		if errors.Is(err, errDevice) || ctx.Err() != nil {
			return nil, errors.Join(err, ctx.Err())
		} else if err != nil {
			figures = model.ProcessSample{Proc: r.procs[process].ID, Missing: "dumpsys meminfo gave no table: " + err.Error()}
		}
		dump.Processes = append(dump.Processes, figures)
	}
	return dump, nil
}

func (r *Recorder) measureProcess(ctx context.Context, process Process, detail model.Detail) (model.ProcessSample, error) {
	// Without --local, dumpsys calls into the app and makes it collect garbage.
	text, err := r.app.shell(ctx, "dumpsys", "meminfo", "--local", strconv.Itoa(process.PID))
	if err != nil {
		return model.ProcessSample{}, err
	}
	reports, err := meminfo.Parse(bytes.NewReader(text))
	if err != nil || len(reports) == 0 || !reports[0].IsWhole() {
		if bytes.Contains(text, []byte("No process found")) {
			return model.ProcessSample{Proc: r.procs[process].ID, Gone: true}, nil
		}
		return model.ProcessSample{}, errors.New(gist(text))
	}
	figures := reports[0].Process(r.procs[process].ID)
	if detail == model.Detailed {
		r.addMappings(ctx, process, &figures)
	}
	return figures, nil
}

func (r *Recorder) addMappings(ctx context.Context, process Process, figures *model.ProcessSample) {
	owner, _, _ := strings.Cut(r.app.name, ":")
	text, _ := r.app.shell(ctx, "run-as", owner, "cat", fmt.Sprintf("/proc/%d/smaps", process.PID))
	figures.Maps, _ = new(procfs.MapsReader).Read(bytes.NewReader(bytes.ReplaceAll(text, []byte("\r"), nil)), nil)
	if len(figures.Maps) == 0 {
		figures.Problems = append(figures.Problems, model.Problem{Source: "android", Informational: true, Text: "its mappings need a debuggable build of the app"})
		return
	}
	mapped.Categorize(figures.Maps)
	// The mappings divide the ledger more finely than the rows of dumpsys do.
	figures.Nodes = slices.DeleteFunc(figures.Nodes, func(node model.Node) bool { return !node.View })
}

// Running returns the processes of the last look, the main one first.
func (r *Recorder) Running() []model.ProcessInfo {
	procs := make([]model.ProcessInfo, len(r.running))
	for i, process := range r.running {
		procs[i] = *r.procs[process]
	}
	return procs
}

// End finishes the recording.
func (r *Recorder) End() error { return r.sink.End(&model.End{Time: r.Now()}) }
