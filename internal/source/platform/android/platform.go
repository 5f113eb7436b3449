package android

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/format/mapped"
	"github.com/memcensus/memcensus/internal/format/meminfo"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/target"
)

// Platform is the source.Platform of an app on a device. Each look at it is a call of adb, so it
// has no polls, and learns of new and ended processes only in dumps.
type Platform struct {
	app   *App
	start time.Time

	// mutex guards the rest, and is never held during a call of adb.
	mutex sync.Mutex
	// running has the processes of the last look, the main one first.
	running []model.ProcessInfo
	changes []model.ProcessInfo
	// idOfPID has the latest process with each pid, running or not.
	idOfPID map[int]model.ProcessID
	lastID  model.ProcessID
	// profiles has the last of each process from a session that has stopped, until a dump takes them.
	profiles map[model.ProcessID]model.Report
}

// Connect returns the platform of an app, which must be running.
func (a *App) Connect(ctx context.Context) (*Platform, error) {
	running, err := a.Running(ctx)
	p := &Platform{app: a, idOfPID: map[int]model.ProcessID{}}
	p.follow(running, 0)
	return p, err
}

// Start sets the moment from which times count.
func (p *Platform) Start(start time.Time) (source.Platform, error) {
	p.start = start
	return p, nil
}

// follow notes which processes have started and ended, and returns those that run.
func (p *Platform) follow(listed []Process, now time.Duration) []model.ProcessInfo {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	known := map[Process]model.ProcessInfo{}
	for _, proc := range p.running {
		process := Process{proc.PID, proc.Name}
		known[process] = proc
		if !slices.Contains(listed, process) {
			proc.Exit = &model.Exit{Time: now}
			p.changes = append(p.changes, proc)
		}
	}
	p.running = nil
	for _, process := range listed {
		proc, isKnown := known[process]
		if !isKnown {
			p.lastID++
			proc = (&meminfo.Report{PID: process.PID, Name: process.Name}).Proc(p.lastID)
			proc.Root, proc.Start = process.Name == p.app.name, now
			p.changes, p.idOfPID[proc.PID] = append(p.changes, proc), proc.ID
		}
		p.running = append(p.running, proc)
	}
	return p.running
}

// Describe implements source.Platform.
func (p *Platform) Describe(info *model.Info) {
	info.Target, info.StandIn = "--adb "+p.app.name, meminfo.StandIn
}

// Running implements source.Platform.
func (p *Platform) Running() (subjects []source.Subject) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, proc := range p.running {
		subjects = append(subjects, source.Subject{Proc: proc})
	}
	return subjects
}

// IsOver implements source.Platform.
func (p *Platform) IsOver() bool { return len(p.Running()) == 0 }

// Changes implements source.Platform.
func (p *Platform) Changes() (changes []model.ProcessInfo) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	changes, p.changes = p.changes, nil
	return changes
}

// NewProcessID implements source.Platform.
func (p *Platform) NewProcessID() model.ProcessID {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.lastID++
	return p.lastID
}

// Process implements source.Platform.
func (*Platform) Process(proc model.ProcessInfo) target.Process { return target.Remote{Identity: proc} }

// Refresh implements source.Platform.
func (*Platform) Refresh() {}

// Annotate implements source.Platform. No source of an app has anything to add.
func (*Platform) Annotate(model.ProcessInfo, source.Annotation) {}

// PlaceRanges implements source.Platform. No node of an app has addresses.
func (*Platform) PlaceRanges(model.ProcessInfo, *model.ProcessSample) {}

// Close implements source.Platform.
func (*Platform) Close() {}

// Dump implements source.Platform. A whole dump takes along the profiles of a session that has
// just stopped, even if the device can no longer be read.
func (p *Platform) Dump(
	ctx context.Context, request source.DumpRequest, lock sync.Locker,
) (*model.Dump, *footprint.Footprint, error) {
	lock.Unlock()
	defer lock.Lock()
	dump, err := p.measure(ctx, request)
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if len(p.profiles) > 0 && request.PID == 0 {
		if err != nil {
			dump, err = &model.Dump{Time: time.Since(p.start), Settled: true, Partial: true}, nil
		}
		addFinalProfiles(dump, p.profiles)
		dump.Detail, p.profiles = model.Detailed, nil
	}
	if err != nil {
		return nil, nil, err
	}
	return dump, footprint.Measure(dump), nil
}

// measure reads the processes' totals, and at Detailed their mappings too.
func (p *Platform) measure(ctx context.Context, request source.DumpRequest) (*model.Dump, error) {
	listed, err := p.app.Processes(ctx)
	if err != nil {
		return nil, err
	}
	dump := &model.Dump{Time: time.Since(p.start), Detail: max(request.Detail, model.Light), Settled: true}
	for _, process := range p.follow(listed, dump.Time) {
		if request.PID != 0 && process.PID != request.PID {
			continue
		}
		sample, err := p.measureProcess(ctx, process, request.Detail)
		if errors.Is(err, errDevice) || ctx.Err() != nil {
			return nil, errors.Join(err, ctx.Err())
		} else if err != nil {
			sample = model.ProcessSample{Proc: process.ID, Missing: "dumpsys meminfo gave no table: " + err.Error()}
		}
		dump.Processes = append(dump.Processes, sample)
	}
	return dump, nil
}

func (p *Platform) measureProcess(
	ctx context.Context, process model.ProcessInfo, detail model.Detail,
) (model.ProcessSample, error) {
	// Without --local, dumpsys calls into the app and makes it collect garbage.
	text, err := p.app.shell(ctx, "dumpsys", "meminfo", "--local", strconv.Itoa(process.PID))
	if err != nil {
		return model.ProcessSample{}, err
	}
	reports, err := meminfo.Parse(bytes.NewReader(text))
	if err != nil || len(reports) == 0 || !reports[0].IsWhole() {
		if bytes.Contains(text, []byte("No process found")) {
			return model.ProcessSample{Proc: process.ID, Gone: true}, nil
		}
		return model.ProcessSample{}, errors.New(gist(text))
	}
	sample := reports[0].Process(process.ID)
	if detail == model.Detailed {
		p.addMappings(ctx, process, &sample)
	}
	return sample, nil
}

func (p *Platform) addMappings(ctx context.Context, process model.ProcessInfo, sample *model.ProcessSample) {
	owner, _, _ := strings.Cut(p.app.name, ":")
	text, _ := p.app.shell(ctx, "run-as", owner, "cat", fmt.Sprintf("/proc/%d/smaps", process.PID))
	sample.Maps, _ = new(procfs.MapsReader).Read(bytes.NewReader(bytes.ReplaceAll(text, []byte("\r"), nil)), nil)
	if len(sample.Maps) == 0 {
		sample.Problems = append(sample.Problems, model.Problem{
			Source: "android", Informational: true, Text: "its mappings need a debuggable build of the app",
		})
		return
	}
	mapped.Categorize(sample.Maps)
	// The mappings divide the ledger more finely than the rows of dumpsys do.
	sample.Nodes = slices.DeleteFunc(sample.Nodes, func(node model.Node) bool { return !node.View })
}
