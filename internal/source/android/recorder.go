package android

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/format/mapped"
	"github.com/memcensus/memcensus/internal/format/meminfo"
	"github.com/memcensus/memcensus/internal/format/procfs"
	"github.com/memcensus/memcensus/internal/model"
)

// Recorder writes the dumps of one app to a sink. It is for one goroutine.
type Recorder struct {
	app   *App
	sink  model.Sink
	start time.Time
	// running has the processes of the last look, the main one first.
	running []Process
	procs   map[Process]*model.Proc
	lastID  model.ProcID

	sampler      *sampler
	samplerStart time.Duration
}

// NewRecorder fails unless the app is running.
func (a *App) NewRecorder(ctx context.Context) (*Recorder, error) {
	running, err := a.Running(ctx)
	return &Recorder{app: a, running: running, procs: map[Process]*model.Proc{}}, err
}

// Begin starts the recording's clock.
func (r *Recorder) Begin(sink model.Sink, info model.Info) error {
	r.sink, r.start = sink, time.Now()
	info.Start, info.Target, info.StandIn = r.start, "--adb "+r.app.name, meminfo.StandIn
	err := sink.Begin(info)
	r.follow(r.running)
	return err
}

func (r *Recorder) now() time.Duration { return time.Since(r.start) }

// follow notes which processes have started and ended.
func (r *Recorder) follow(running []Process) {
	now := r.now()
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
		if proc.Root = process.Name == r.app.name; !isFirst {
			proc.Start = now
		}
		r.procs[process] = &proc
		r.sink.Proc(proc)
	}
	r.running = running
}

// ErrEnded says that none of the app's processes is left.
var ErrEnded = errors.New("the app has ended")

// Dump measures every process, and at Detailed reads their mappings too.
func (r *Recorder) Dump(ctx context.Context, trigger model.Trigger, detail model.Detail) (model.Totals, error) {
	dump, err := r.measure(ctx, trigger, detail)
	if err != nil {
		return model.Totals{}, err
	}
	totals := footprint.Summarize(dump)
	r.sink.Dump(dump, totals)
	return totals, r.sink.Flush()
}

func (r *Recorder) measure(ctx context.Context, trigger model.Trigger, detail model.Detail) (*model.Dump, error) {
	running, err := r.app.Processes(ctx)
	if err != nil {
		return nil, err
	}
	if r.follow(running); len(running) == 0 {
		return nil, ErrEnded
	}
	dump := &model.Dump{Time: r.now(), Trigger: trigger, Detail: max(detail, model.Light), Settled: true}
	for _, process := range running {
		figures, err := r.measureProcess(ctx, process, detail)
		if errors.Is(err, errDevice) || ctx.Err() != nil {
			return nil, errors.Join(err, ctx.Err())
		} else if err != nil {
			figures = model.Process{Proc: r.procs[process].ID, Missing: "dumpsys meminfo gave no table: " + err.Error()}
		}
		dump.Processes = append(dump.Processes, figures)
	}
	return dump, nil
}

func (r *Recorder) measureProcess(ctx context.Context, process Process, detail model.Detail) (model.Process, error) {
	// Without --local, dumpsys calls into the app and makes it collect garbage.
	text, err := r.app.shell(ctx, "dumpsys", "meminfo", "--local", strconv.Itoa(process.PID))
	if err != nil {
		return model.Process{}, err
	}
	reports, err := meminfo.Parse(bytes.NewReader(text))
	if err != nil || len(reports) == 0 || !reports[0].IsWhole() {
		if bytes.Contains(text, []byte("No process found")) {
			return model.Process{Proc: r.procs[process].ID, Gone: true}, nil
		}
		return model.Process{}, errors.New(gist(text))
	}
	figures := reports[0].Process(r.procs[process].ID)
	if detail == model.Detailed {
		r.addMappings(ctx, process, &figures)
	}
	return figures, nil
}

func (r *Recorder) addMappings(ctx context.Context, process Process, figures *model.Process) {
	owner, _, _ := strings.Cut(r.app.name, ":")
	text, _ := r.app.shell(ctx, "run-as", owner, "cat", fmt.Sprintf("/proc/%d/smaps", process.PID))
	figures.Maps, _ = new(procfs.MapsReader).Read(bytes.NewReader(bytes.ReplaceAll(text, []byte("\r"), nil)), nil)
	if len(figures.Maps) == 0 {
		figures.Problems = append(figures.Problems, model.Problem{Source: "android", Remark: true, Text: "its mappings need a debuggable build of the app"})
		return
	}
	mapped.Categorize(figures.Maps)
	// The mappings divide the ledger more finely than the rows of dumpsys do.
	figures.Nodes = slices.DeleteFunc(figures.Nodes, func(node model.Node) bool { return !node.View })
}

// Main returns the app's main process, or the first of the others if that is gone.
func (r *Recorder) Main() (Process, bool) {
	if len(r.running) == 0 {
		return Process{}, false
	}
	return r.running[0], true
}

// DumpHeap is App.DumpHeap, noted on the timeline under the path that out has.
func (r *Recorder) DumpHeap(ctx context.Context, process Process, out io.Writer, path string) error {
	began := r.now()
	if err := r.app.DumpHeap(ctx, process, out); err != nil {
		return err
	}
	r.sink.Event(model.Event{Time: began, Duration: r.now() - began, Proc: r.procs[process].ID, Kind: model.EventHeapDump, Name: path, Private: true})
	return nil
}

// End finishes the recording.
func (r *Recorder) End() error { return r.sink.End(&model.End{Time: r.now()}) }
