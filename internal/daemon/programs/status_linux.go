package programs

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/diff"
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

// Program is one of those that run, are configured, or have only just ended.
type Program struct {
	Name  string
	PIDs  []int
	Kills int
	Figures
}

// Figures are those of a program's last dump.
type Figures struct {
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

func (f *Figures) update(dump *model.Dump, totals model.Totals) {
	f.Footprint, f.Missing, f.Limit = model.Known(totals.Footprint), totals.Missing, model.Amount{}
	if totals.Footprint == 0 && totals.Missing > 0 {
		f.Footprint = model.Amount{}
	}
	if dump.Cgroup != nil {
		f.Limit = dump.Cgroup.Limit
	}
	if dump.Detail < model.Detailed {
		return
	}
	f.Ledger = map[string]int64{}
	for path, row := range diff.SumLedgers(dump) {
		elements := strings.Split(path, "/")
		f.Ledger[tidyName(strings.Join(elements[:min(len(elements), ledgerDepth)], "/"))] += row.Bytes
	}
}

// Status returns the present state.
func (w *Watcher) Status() Status {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	status := w.status
	for _, p := range w.programs {
		program := Program{Name: p.name, Kills: p.kills, Figures: p.figures}
		for _, proc := range p.running {
			program.PIDs = append(program.PIDs, proc.PID)
		}
		slices.Sort(program.PIDs)
		if len(p.running) == 0 {
			program.Figures = Figures{Footprint: model.Known(0)}
		}
		// One that came and went between two dumps is not worth a line.
		if p.configured || p.figures.Footprint.IsKnown() || p.recording != nil || p.kills > 0 {
			status.Programs = append(status.Programs, program)
		}
	}
	slices.SortFunc(status.Programs, func(a, b Program) int {
		return cmp.Or(cmp.Compare(b.Footprint.OrZero(), a.Footprint.OrZero()), cmp.Compare(a.Name, b.Name))
	})
	return status
}
