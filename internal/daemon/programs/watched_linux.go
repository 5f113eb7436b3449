package programs

import (
	"cmp"
	"errors"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/format/census"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/recorder/spikes"
	"github.com/memcensus/memcensus/internal/source/platform/linux"
	"github.com/memcensus/memcensus/internal/store/archive"
)

const (
	// A recording ends after this long, or at this fraction of the archive's limit.
	longestRecording = 6 * time.Hour
	filesPerLimit    = 16
	// A poll is recorded if it differs from the last by more than one part in pollResolution.
	pollResolution = 100
	// lastMinutes is how much of the recording of a killed program is protected from deletion.
	lastMinutes = 5 * time.Minute
)

// watched is the state of one program, with its open recording.
type watched struct {
	*Watcher
	name string
	// configured is true if a target names it, so that it is shown while it does not run.
	configured bool
	running    map[model.ProcessID]*model.ProcessInfo
	lastExit   time.Duration
	kills      int

	cgroup   procfs.CgroupLocation
	oomKills model.Amount

	recording  *recording
	lastPolled int64
	spikes     spikes.Keeper
	cgroupPeak linux.CgroupPeak
	// isLost is true from the loss of its last process until the poll that says how far that got.
	isLost bool
	values Values
}

// recording is one file, whose times count from its own start.
type recording struct {
	*census.Writer
	file            *archive.File
	start, lastDump time.Duration
}

func (r *recording) since(moment time.Duration) time.Duration { return max(0, moment-r.start) }

func (r *recording) proc(proc model.ProcessInfo) {
	proc.Start = r.since(proc.Start)
	if proc.Exit != nil {
		exit := *proc.Exit
		exit.Time, proc.Exit = r.since(exit.Time), &exit
	}
	r.Proc(proc)
}

func (r *recording) spikes(spikes []model.Spike) {
	for _, spike := range spikes {
		spike.Time = r.since(spike.Time)
		r.Spike(spike)
	}
}

// open reports whether the program has a recording, which it starts if need be.
func (p *watched) open(now time.Duration) bool {
	if p.recording != nil {
		return true
	}
	info := p.info
	info.Target, info.Start = p.name, info.Start.Add(now)
	info.Host, info.Labels = cmp.Or(p.config.Host, info.Host), p.config.LabelsOf(p.name)
	file, err := p.archive.Create(p.name, info.Start)
	p.check(err)
	if err != nil {
		return false
	}
	p.recording, p.lastPolled = &recording{census.NewWriter(file), file, now, 0}, 0
	_ = p.recording.Begin(info) // the next flush reports it
	for _, proc := range p.running {
		p.recording.proc(*proc)
	}
	return true
}

func (p *watched) close(now time.Duration) {
	if r := p.recording; r != nil {
		r.spikes(p.spikes.Take(nil, nil))
		p.recording, p.isLost = nil, false
		p.check(errors.Join(r.End(&model.End{Time: r.since(now)}), r.file.Close()))
	}
}

func (p *watched) update(proc *model.ProcessInfo) {
	_, wasRunning := p.running[proc.ID]
	if proc.Exit == nil {
		if p.isLost {
			p.close(p.lastExit)
		}
		p.running[proc.ID] = proc
	} else {
		delete(p.running, proc.ID)
		p.lastExit = proc.Exit.Time
		if len(p.running) == 0 {
			p.values.Ledger = nil
		}
	}
	if p.recording == nil {
		return
	}
	p.recording.proc(*proc)
	if wasRunning && proc.Exit != nil && !proc.Exit.Exec {
		p.noteExit(proc)
	}
}

// noteExit protects the last minutes of a program in which a process was killed, or has vanished.
func (p *watched) noteExit(proc *model.ProcessInfo) {
	exit, fate := proc.Exit, archive.Ordinary
	isUnexplained := exit.Signal == 0 && !exit.Code.IsKnown()
	switch {
	case exit.Signal != 0 && !model.IsPolite(exit.Signal):
		fate = archive.Killed
	case isUnexplained && proc.Root && exit.Time-proc.Start > p.info.DumpInterval:
		fate = archive.Ended
	}
	if fate != archive.Ordinary && p.noteOOMKills(p.readCgroup(), exit.Time) {
		fate = archive.Killed
	} else if fate == archive.Killed {
		p.kills++
	}
	p.protect(exit.Time, fate)
	p.isLost = fate != archive.Ordinary && len(p.running) == 0
}

func (p *watched) protect(now time.Duration, fate archive.Fate) {
	if fate != archive.Ordinary {
		p.check(p.archive.Protect(p.name, p.info.Start.Add(now-lastMinutes), fate))
	}
}

// noteOOMKills reports whether the OOM killer has struck in the program's cgroup since
// the last look, and the program has lost a process in that time.
func (p *watched) noteOOMKills(cgroup *model.Cgroup, now time.Duration) bool {
	if cgroup == nil {
		return false
	}
	before, known := p.oomKills.Get()
	p.oomKills = cgroup.OOMKills
	sinceLastLook := p.info.DumpInterval * 3 / 2 // a dump may come late
	if !known || cgroup.OOMKills.OrZero() <= before || p.lastExit == 0 || now-p.lastExit > sinceLastLook {
		return false
	}
	p.kills++
	p.event(model.Event{Time: p.lastExit, Kind: model.EventOOMKill})
	return true
}

func (p *watched) event(event model.Event) {
	if p.recording != nil {
		event.Time = p.recording.since(event.Time)
		p.recording.Event(event)
	}
}

// poll takes the program's part of a poll, and records its sum if that has changed enough.
func (p *watched) poll(poll spikes.Poll) {
	poll.Footprint = 0
	var highest int64
	for _, share := range poll.Shares {
		poll.Footprint, highest = poll.Footprint+share.Now, max(highest, share.Proven.Bytes)
	}
	if p.recording == nil && max(poll.Footprint, highest) >= notableBytes {
		p.open(poll.Time)
	}
	if p.recording == nil {
		return
	}
	p.spikes.Add(poll)
	proven := p.cgroupPeak.Look(poll.Footprint, poll.Faulted(), p.runs)
	p.spikes.Note(model.Spike{Time: (poll.From + poll.Time) / 2, Bytes: proven, Evidence: model.CgroupPeak})
	if p.isLost {
		p.close(p.lastExit)
	} else if moved := poll.Footprint - p.lastPolled; max(moved, -moved) > p.lastPolled/pollResolution {
		p.recording.Poll(model.Poll{Time: p.recording.since(poll.Time), Footprint: poll.Footprint})
		p.lastPolled = poll.Footprint
	}
}

func (p *watched) runs(pid int) bool {
	for _, proc := range p.running {
		if proc.PID == pid {
			return true
		}
	}
	return false
}

func (p *watched) dump(dump *model.Dump) {
	now := dump.Time
	largest := p.config.MaxSize.OrZero() / filesPerLimit
	if r := p.recording; r != nil && (now-r.start > longestRecording || r.file.Size() > largest) {
		p.close(now)
	}
	totals := footprint.Summarize(dump)
	if !dump.Partial && len(dump.Processes) > 0 {
		p.values.update(dump, totals)
	}
	if !p.open(now) {
		return
	}
	if p.noteOOMKills(dump.Cgroup, now) {
		p.protect(now, archive.Killed)
	}
	if !dump.Partial {
		p.recording.spikes(p.spikes.Take(dump, footprint.Measure(dump)))
	}
	// One that waited for a provider must not renumber those that were already sent on.
	dump.Time = max(p.recording.since(now), p.recording.lastDump)
	totals.Time, p.recording.lastDump = dump.Time, dump.Time
	p.recording.Dump(dump, totals)
}
