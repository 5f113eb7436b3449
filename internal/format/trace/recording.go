package trace

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
)

// loader decodes the dumps of a finished index.
type loader[P any] struct {
	*Index[P]
	groups  []*Group[P]
	procs   map[int]*model.ProcessInfo // by pid
	standIn metric
	// firstDump is the time of the first memory dump, or else of the first heap profiles.
	firstDump int64
	// headroom is never touched. Little else stays alive between dumps, so without it the
	// collector would run for each one of a long trace. It is in pieces because Go clears,
	// and so makes resident, all of a block that overlaps memory which was in use before.
	headroom [][]byte
}

const headroomForEachDump, maxHeadroom = 2 << 20, 32 << 20

// Recording ends the pass over the file. Its Load may be called concurrently.
func (x *Index[P]) Recording() (*model.Recording, error) {
	l := &loader[P]{Index: x, groups: x.groups()}
	switch {
	case len(l.groups) > 0:
	case len(x.Warnings) > 0:
		cause, _, _ := strings.Cut(x.Warnings[0], ";")
		return nil, fmt.Errorf("%s, before its first whole memory dump; copy or record it again", cause)
	default:
		return nil, ErrNoDumps
	}
	l.firstDump = l.groups[max(0, slices.IndexFunc(l.groups, func(g *Group[P]) bool { return !g.onlyProfiles }))].time
	for range min(len(l.groups), maxHeadroom/headroomForEachDump) {
		l.headroom = append(l.headroom, make([]byte, headroomForEachDump))
	}
	for _, group := range l.groups {
		x.See(group.time)
	}

	recording := &model.Recording{
		Info: x.Info, Procs: map[model.ProcessID]*model.ProcessInfo{}, End: &model.End{Time: x.since(x.end)}, Load: l.load,
	}
	// One metric serves the whole file, or its timeline would jump between them.
	for _, candidate := range standIns {
		l.standIn = candidate
		var err error
		recording.Dumps, err = l.summarize()
		if err != nil {
			return nil, err
		} else if recording.Dumps != nil {
			break
		}
	}
	if slices.ContainsFunc(recording.Dumps, func(t model.Totals) bool { return t.Estimated }) {
		recording.Info.StandIn = l.standIn.name
	}
	if epoch, known := x.epoch.Get(); known {
		recording.Info.Start = time.Unix(0, epoch+x.zero)
	}
	recording.Events = l.finishEvents()
	recording.Warnings = x.Warnings
	for _, proc := range l.procs {
		recording.Procs[proc.ID] = proc
	}
	return recording, nil
}

func (x *Index[P]) since(at int64) time.Duration { return time.Duration(max(0, at-x.zero)) }

// procOf returns the process with a pid, and numbers them as they are first seen.
// One that is there by the first dump is taken to have been there from the start.
func (l *loader[P]) procOf(pid int, at int64) *model.ProcessInfo {
	if at <= l.firstDump {
		at = l.zero
	}
	if l.procs[pid] == nil {
		l.procs[pid] = l.Process(pid).proc(model.ProcessID(len(l.procs)+1), pid, l.since(at))
	}
	l.procs[pid].Start = min(l.procs[pid].Start, l.since(at))
	return l.procs[pid]
}

// summarize returns the totals of every dump, or nil if a process lacks the loader's metric and has another.
func (l *loader[P]) summarize() ([]model.Totals, error) {
	l.procs = map[int]*model.ProcessInfo{}
	var all []model.Totals
	for _, group := range l.groups {
		dump, err := l.decode(group, true)
		if err != nil {
			return nil, err
		}
		for _, pid := range slices.Sorted(maps.Keys(dump.processes)) {
			if process := dump.processes[pid]; !l.standIn.of(process).IsKnown() && nearest(process).IsKnown() {
				return nil, nil
			}
			l.procOf(pid, group.time)
		}
		if err := l.Check(); err != nil {
			return nil, err
		}
		all = append(all, footprint.Summarize(l.finish(group, dump)))
	}
	return all, nil
}

func (l *loader[P]) load(n int) (*model.Dump, error) {
	if n < 0 || n >= len(l.groups) {
		return nil, fmt.Errorf("there is no dump %d: the trace has %d", n, len(l.groups))
	}
	dump, err := l.decode(l.groups[n], false)
	if err != nil {
		return nil, err
	}
	return l.finish(l.groups[n], dump), nil
}

func (l *loader[P]) decode(group *Group[P], outline bool) (*Dump, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	dump := &Dump{Outline: outline, Trigger: model.Explicit, Detail: model.Detailed, processes: map[int]*Process{}}
	for _, part := range group.Parts {
		if err := l.decodePart(part, dump); err != nil {
			return nil, err
		}
	}
	return dump, nil
}

func (l *loader[P]) finish(group *Group[P], from *Dump) *model.Dump {
	dump := &model.Dump{
		Time: l.since(group.time), Trigger: from.Trigger, Detail: from.Detail, Settled: true,
		Partial: group.onlyProfiles && len(l.dumps) > 0,
	}
	var anyGraph, anySize bool
	for _, process := range from.processes {
		anyGraph, anySize = anyGraph || process.Answered, anySize || nearest(process).IsKnown()
	}
	for pid, process := range from.processes {
		if proc := l.procs[pid]; proc != nil {
			process.Proc = proc.ID
			process.complete(l.standIn, anyGraph, anySize)
			dump.Processes = append(dump.Processes, process.ProcessSample)
		}
	}
	slices.SortFunc(dump.Processes, func(a, b model.ProcessSample) int { return cmp.Compare(a.Proc, b.Proc) })
	if l.standIn.addShared != nil {
		l.standIn.addShared(dump)
	}
	wellknown.InferRuntimes(dump)
	return dump
}
