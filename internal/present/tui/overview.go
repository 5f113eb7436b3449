package tui

import (
	"slices"
	"strconv"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/analysis/program"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/tree"
)

// item is a program, a process or a row of a ledger. Its Name is a key that names the same thing in every dump.
// The children of the root are programs, and those of a program are processes.
type item = tree.Node[itemValues]

// itemValues is what is shown of an item.
type itemValues struct {
	label string
	// proc is set for a process.
	proc *model.ProcessInfo
	// footprint is unknown if no process could be read, and unread counts those that could not.
	footprint, rss, swap model.Amount
	processes, unread    int
	estimated            bool
	// missing says why a process could not be read.
	missing string
}

func (v *itemValues) add(process *itemValues) {
	sum := func(total *model.Amount, part model.Amount) {
		if part.IsKnown() {
			total.Add(part.OrZero())
		}
	}
	sum(&v.footprint, process.footprint)
	sum(&v.rss, process.rss)
	sum(&v.swap, process.swap)
	v.processes, v.unread, v.estimated = v.processes+1, v.unread+process.unread, v.estimated || process.estimated
}

// overview divides a dump into programs, and those into processes.
func overview(dump *model.Dump, procs map[model.ProcessID]*model.ProcessInfo) *item {
	whole := &item{}
	for _, process := range explain.Processes(ledger.Analyze(dump)) {
		proc := procs[process.Proc]
		if proc == nil || process.Gone {
			continue
		}
		own := itemValues{
			label: proc.Role(), proc: proc, processes: 1, estimated: process.Share.Estimated, missing: process.Missing,
			footprint: process.Share.Bytes(), rss: process.Discounted(process.RSS), swap: process.Swap,
		}
		if !own.footprint.IsKnown() {
			own.unread = 1
		}
		name := program.Name(proc, procs)
		parent := whole.Child("program " + name)
		parent.Child("proc "+strconv.Itoa(int(proc.ID))).Value, parent.Value.label = own, name
		parent.Value.add(&own)
		whole.Value.add(&own)
	}
	return whole
}

// ledgerItems returns the ledger of one process of a dump.
func ledgerItems(dump *model.Dump, id model.ProcessID) (items []*item) {
	i := slices.IndexFunc(dump.Processes, func(p model.ProcessSample) bool { return p.Proc == id })
	if i < 0 {
		return nil
	}
	for _, row := range ledger.Analyze(dump).NettedRows(i) {
		items = append(items, &item{Name: "row " + strconv.Itoa(int(id)) + " " + row.Path, Value: itemValues{
			label:     strings.TrimSuffix(row.Path, "/"+ledger.Unattributed),
			footprint: model.Known(row.Bytes), swap: model.Known(row.Swapped),
		}})
	}
	return items
}
