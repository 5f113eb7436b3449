package programs

import (
	"cmp"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/program"
	"github.com/memcensus/memcensus/internal/daemon/serveconfig"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/recorder/spikes"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/store/archive"
)

const (
	// maxPrograms bounds the open files. Further programs are recorded as one.
	maxPrograms = 500
	// Other is the name of whatever is beyond a limit.
	Other = "(other)"
	// notableBytes is the footprint from which a program is recorded before its first dump.
	notableBytes = 16 << 20
)

// Watcher is the model.Sink that gives each program a rolling recording of its own.
type Watcher struct {
	config  *serveconfig.Config
	archive *archive.Archive
	// failed is called with each failure to write. Recording goes on.
	failed func(error)

	info       model.Info
	ownCgroups program.Membership
	mounts     []procfs.Mount

	mutex    sync.Mutex
	procs    map[model.ProcessID]*model.ProcessInfo
	members  map[model.ProcessID]*member
	programs map[string]*watched
	status   Status
}

// member is a process in its program.
type member struct {
	program *watched
	// lackedArguments is true if it was named in the middle of an exec, before its script was known.
	lackedArguments bool
	// dumpsSinceExit is 0 while it runs.
	dumpsSinceExit int
}

// New returns a Watcher that records into an archive.
func New(config *serveconfig.Config, into *archive.Archive, failed func(error)) *Watcher {
	mounts, _ := os.ReadFile("/proc/self/mountinfo")
	w := &Watcher{
		config: config, archive: into, failed: failed,
		ownCgroups: (&candidate{pid: os.Getpid()}).cgroups(), mounts: procfs.ParseMounts(mounts),
		procs: map[model.ProcessID]*model.ProcessInfo{}, members: map[model.ProcessID]*member{},
		programs: map[string]*watched{},
	}
	for _, target := range config.Targets {
		if target.Program != "" {
			w.program(target.Program).configured = true
		}
	}
	return w
}

func (w *Watcher) program(name string) *watched {
	name = tidyName(name)
	if w.programs[name] == nil && len(w.programs) >= maxPrograms {
		name = Other
	}
	if w.programs[name] == nil {
		w.programs[name] = &watched{Watcher: w, name: name, running: map[model.ProcessID]*model.ProcessInfo{}}
	}
	return w.programs[name]
}

// Begin implements model.Sink.
func (w *Watcher) Begin(info model.Info) error {
	w.info = info
	return nil
}

// Proc implements model.Sink.
func (w *Watcher) Proc(proc model.ProcessInfo) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.procs[proc.ID] = &proc
	m := w.members[proc.ID]
	if m != nil && m.lackedArguments && len(proc.Args) > 0 {
		delete(m.program.running, proc.ID)
		m = nil
	}
	if m == nil {
		c := &candidate{pid: proc.PID, name: proc.Name}
		m = &member{program: w.program(w.nameProgram(&proc, c)), lackedArguments: len(proc.Args) == 0}
		w.members[proc.ID] = m
		if len(m.program.running) == 0 {
			m.program.locateCgroup(c.cgroups())
		}
	}
	parent := w.members[proc.Parent]
	proc.Root = parent == nil || parent.program != m.program
	if proc.Root {
		own := proc
		own.Parent = 0
		m.program.update(&own)
	} else {
		m.program.update(&proc)
	}
}

// Event implements model.Sink. One that concerns no process goes to every program.
func (w *Watcher) Event(event model.Event) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if m := w.members[event.Proc]; m != nil {
		m.program.event(event)
	} else if event.Proc == 0 && event.Kind != model.EventOOMKill {
		for _, p := range w.programs {
			p.event(event)
		}
	}
}

// Poll implements model.Sink. The total is of no use here; PollEach has its parts.
func (w *Watcher) Poll(model.Poll) {}

// Spike implements model.Sink. That of one process is its program's too.
func (w *Watcher) Spike(spike model.Spike) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if m := w.members[spike.Proc]; m != nil {
		m.program.spikes.Note(spike)
		spike.Proc = 0
		m.program.spikes.Note(spike)
	}
}

// PollEach implements recorder.PollSink.
func (w *Watcher) PollEach(poll spikes.Poll) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	parts := map[*watched][]source.Share{}
	for _, share := range poll.Shares {
		if m := w.members[share.Proc]; m != nil {
			parts[m.program] = append(parts[m.program], share)
		}
	}
	for _, p := range w.programs {
		poll.Shares = parts[p]
		p.poll(poll)
	}
}

// Dump implements model.Sink.
func (w *Watcher) Dump(dump *model.Dump, totals model.Totals) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for p, part := range w.divide(dump) {
		p.dump(part)
	}
	if !dump.Partial {
		w.status.Footprint, w.status.LastDump = totals.Footprint, w.info.Start.Add(dump.Time)
		w.forget(dump.Time)
	}
	w.status.Dumps++
	w.trim(dump.Time)
}

// forget removes the processes and programs that no source will report again.
func (w *Watcher) forget(now time.Duration) {
	const keepEnded = 5 * time.Minute
	for id, m := range w.members {
		if exit := w.procs[id].Exit; exit != nil {
			m.dumpsSinceExit++
			if m.dumpsSinceExit > 1 {
				delete(w.members, id)
				delete(w.procs, id)
			}
		}
	}
	inUse := map[*watched]bool{}
	for _, m := range w.members {
		inUse[m.program] = true
	}
	for name, p := range w.programs {
		if !inUse[p] && (now-p.lastExit > keepEnded || p.recording == nil && p.kills == 0) {
			p.close(p.lastExit)
			if !p.configured {
				delete(w.programs, name)
			}
		}
	}
}

// trim keeps the open recordings to half of the limit, so that the archive can choose
// what goes. It closes those of programs that have ended first, and then the largest.
func (w *Watcher) trim(now time.Duration) {
	var open []*watched
	var growing int64
	for _, p := range w.programs {
		if p.recording != nil {
			open, growing = append(open, p), growing+p.recording.file.Size()
		}
	}
	slices.SortFunc(open, func(a, b *watched) int {
		byEnded := cmp.Compare(min(len(a.running), 1), min(len(b.running), 1))
		return cmp.Or(byEnded, cmp.Compare(b.recording.file.Size(), a.recording.file.Size()))
	})
	for ; growing > w.config.MaxSize.OrZero()/2 && len(open) > 0; open = open[1:] {
		growing -= open[0].recording.file.Size()
		open[0].close(now)
	}
	var err error
	w.status.Archive, err = w.archive.Trim(w.config.MaxSize.OrZero())
	w.check(err)
}

func (w *Watcher) check(err error) {
	if err != nil {
		w.failed(err)
	}
}

// Flush implements model.Sink. A recording that fails is closed, and the next dump starts another.
func (w *Watcher) Flush() error {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for _, p := range w.programs {
		if p.recording != nil && p.recording.Flush() != nil {
			p.close(0)
		}
	}
	return nil
}

// End implements model.Sink.
func (w *Watcher) End(end *model.End) error {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for _, p := range w.programs {
		p.close(end.Time)
	}
	return nil
}
