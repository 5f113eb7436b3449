package table

import (
	"strconv"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/analysis/program"
	"github.com/memcensus/memcensus/internal/model"
)

// Item is a program, a process or a row of a ledger, in an overview.
type Item struct {
	// Key names the same thing in every dump.
	Key  string
	Name string
	// Proc is set for a process.
	Proc *model.ProcessInfo
	// Footprint is unknown if no process could be read, and Unread counts those that could not.
	Footprint, RSS, Swap model.Amount
	Processes, Unread    int
	Estimated            bool
	// Missing says why a process could not be read.
	Missing string
	// Parts are the programs of the whole, and the processes of a program.
	Parts []*Item
}

func (i *Item) add(process *Item) {
	sum := func(total *model.Amount, part model.Amount) {
		if part.IsKnown() {
			*total = model.Known(total.OrZero() + part.OrZero())
		}
	}
	sum(&i.Footprint, process.Footprint)
	sum(&i.RSS, process.RSS)
	sum(&i.Swap, process.Swap)
	i.Processes, i.Unread, i.Estimated = i.Processes+1, i.Unread+process.Unread, i.Estimated || process.Estimated
}

// Overview divides a dump into programs, and those into processes.
func Overview(dump *model.Dump, procs map[model.ProcessID]*model.ProcessInfo) *Item {
	whole, programs := &Item{}, map[string]*Item{}
	for _, process := range Processes(ledger.Analyze(dump)) {
		proc := procs[process.Proc]
		if proc == nil || process.Gone {
			continue
		}
		item := &Item{
			Key: "proc " + strconv.Itoa(int(proc.ID)), Name: proc.Role(), Proc: proc, Processes: 1, Estimated: process.Share.Estimated,
			Footprint: process.Share.Bytes(), RSS: process.Discounted(process.RSS), Swap: process.Swap, Missing: process.Missing,
		}
		if !item.Footprint.IsKnown() {
			item.Unread = 1
		}
		name := program.Name(proc, procs)
		if programs[name] == nil {
			programs[name] = &Item{Key: "program " + name, Name: name}
			whole.Parts = append(whole.Parts, programs[name])
		}
		programs[name].Parts = append(programs[name].Parts, item)
		programs[name].add(item)
		whole.add(item)
	}
	return whole
}

// LedgerItems returns the ledger of one process of a dump.
func LedgerItems(dump *model.Dump, id model.ProcessID) (items []*Item) {
	book := ledger.Analyze(dump)
	for i := range dump.Processes {
		if dump.Processes[i].Proc != id {
			continue
		}
		for _, row := range book.Rows(i) {
			items = append(items, &Item{
				Key: "row " + strconv.Itoa(int(id)) + " " + row.Path, Name: strings.TrimSuffix(row.Path, "/"+ledger.Unattributed),
				Footprint: model.Known(row.Bytes), Swap: model.Known(row.Swapped),
			})
		}
	}
	return items
}
