package programs

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/memcensus/memcensus/internal/analysis/diff"
	"github.com/memcensus/memcensus/internal/api/controlpb"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/store/archive"
)

// Status is the state of a Watcher as of its last dump.
type Status struct {
	// Footprint is that of all programs together, with each byte once.
	Footprint int64
	LastDump  time.Time
	Dumps     int64
	Archive   archive.Usage
	// Programs has the largest first.
	Programs []Program
}

// Program is the state of one program, which runs, is configured, or has ended.
type Program struct {
	Name  string
	PIDs  []int
	Kills int
	Values
	// Recordings has the oldest first. Only Watcher.Programs fills it.
	Recordings []archive.Entry
}

// Values are what a program's last dump measured.
type Values struct {
	// Footprint is unknown until there is a dump.
	Footprint model.Amount
	// Missing counts the processes that could not be read or did not answer.
	Missing int
	Limit   model.Amount
	// Ledger sums that of all processes in the last detailed dump, by the first
	// elements of its paths, without their ids. Nobody changes the map.
	Ledger map[string]int64
}

// ledgerDepth is enough for a subsystem in a heap, as in go/heap/cache.
const ledgerDepth = 3

func (v *Values) update(dump *model.Dump, totals model.Totals) {
	v.Footprint, v.Missing, v.Limit = model.Known(totals.Footprint), totals.Missing, model.Amount{}
	if totals.Footprint == 0 && totals.Missing > 0 {
		v.Footprint = model.Amount{}
	}
	if dump.Cgroup != nil {
		v.Limit = dump.Cgroup.Limit
	}
	if dump.Detail < model.Detailed {
		return
	}
	v.Ledger = map[string]int64{}
	for path, row := range diff.SumLedgers(dump) {
		elements := strings.Split(path, "/")
		v.Ledger[tidyName(strings.Join(elements[:min(len(elements), ledgerDepth)], "/"))] += row.Bytes
	}
}

// Status returns the present state.
func (w *Watcher) Status() Status {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	status := w.status
	for _, p := range w.programs {
		program := Program{Name: p.name, Kills: p.kills, Values: p.values}
		for _, proc := range p.running {
			program.PIDs = append(program.PIDs, proc.PID)
		}
		slices.Sort(program.PIDs)
		if len(p.running) == 0 {
			program.Values = Values{Footprint: model.Known(0)}
		}
		// One that came and went between two dumps is not worth a line.
		if p.configured || p.values.Footprint.IsKnown() || p.recording != nil || p.kills > 0 {
			status.Programs = append(status.Programs, program)
		}
	}
	slices.SortFunc(status.Programs, func(a, b Program) int {
		return cmp.Or(cmp.Compare(b.Footprint.OrZero(), a.Footprint.OrZero()), cmp.Compare(a.Name, b.Name))
	})
	return status
}

// Programs returns those that are watched, the largest first, and then those of which only recordings are left.
func (w *Watcher) Programs() []Program {
	all, place := w.Status().Programs, map[string]int{}
	for i, program := range all {
		place[program.Name] = i
	}
	for _, entry := range w.archive.Entries("") {
		if _, listed := place[entry.Program]; !listed {
			place[entry.Program], all = len(all), append(all, Program{Name: entry.Program})
		}
		program := &all[place[entry.Program]]
		program.Recordings = append(program.Recordings, entry)
	}
	return all
}

// Archive implements api.Host.
func (w *Watcher) Archive() *archive.Archive { return w.archive }

// ListPrograms implements api.Host.
func (w *Watcher) ListPrograms() (list []*controlpb.Program) {
	for _, p := range w.Programs() {
		described := &controlpb.Program{Name: p.Name, Footprint: p.Footprint.Pointer(), Limit: p.Limit.Pointer()}
		for _, pid := range p.PIDs {
			described.Pids = append(described.Pids, int32(pid))
		}
		for _, entry := range p.Recordings {
			described.Recordings = append(described.Recordings, &controlpb.Recording{
				Id: entry.ID(), Start: timestamppb.New(entry.Start), Bytes: entry.Size, Growing: entry.Growing,
				Fate: entry.Fate.String(), File: strings.ToValidUTF8(w.archive.Path(&entry), "\uFFFD"),
			})
		}
		list = append(list, described)
	}
	return list
}
