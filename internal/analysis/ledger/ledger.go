// Package ledger lists, for one process, rows that sum exactly to its footprint.
//
// Mappings divide the process's share into pools, one for each category. Each
// claim of a provider draws on the pool that it was allocated from. Closing rows
// hold what is left of a pool, or take back what was claimed and is not there.
// What is left of the anonymous pool goes to those who are known to have mapped it.
package ledger

import (
	"cmp"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/analysis/ownership"
	"github.com/memcensus/memcensus/internal/model"
)

// The names of the rows that no provider or object gives.
const (
	Unattributed     = "(unattributed)"
	Rounding         = "(rounding)"
	NotResident      = "(claimed, not resident)"
	SharedWithOthers = "(shared with other processes)"
	BesideFootprint  = "(beside the footprint)"
	LazilyFreed      = "(lazily freed)"
	Overhead         = "(observer overhead)"
	Discounted       = "(observer, discounted)"
)

// Row is one leaf of a ledger. Bytes includes Swapped.
type Row struct {
	Path           string
	Bytes, Swapped int64
	// Objects is known for the row of a type.
	Objects model.Amount
}

// AnalyzedDump is a dump with its footprint and ownership worked out. It makes the ledgers of its processes.
type AnalyzedDump struct {
	Dump      *model.Dump
	Footprint *footprint.Footprint
	Graph     *ownership.Graph
	kept      [][]Row
}

// Analyze works out the shares and the ownership of a dump.
func Analyze(dump *model.Dump) *AnalyzedDump {
	return &AnalyzedDump{Dump: dump, Footprint: footprint.Measure(dump), Graph: ownership.Resolve(dump.Processes)}
}

// KeepRows makes every ledger now, on all cores, for a caller that will ask for them
// again and again. What Rows returns is then shared, and must not be modified.
func (d *AnalyzedDump) KeepRows() *AnalyzedDump {
	kept, workers := make([][]Row, len(d.Dump.Processes)), runtime.GOMAXPROCS(0)
	var group sync.WaitGroup
	for worker := range min(workers, len(kept)) {
		group.Go(func() {
			for i := worker; i < len(kept); i += workers {
				kept[i] = d.Rows(i)
			}
		})
	}
	group.Wait()
	d.kept = kept
	return d
}

// Rows returns the ledger of the dump's i-th process, largest row first. It is
// empty if the process's footprint is unknown.
func (d *AnalyzedDump) Rows(i int) []Row {
	if d.kept != nil {
		return d.kept[i]
	}
	if !d.hasLedger(i) {
		return nil
	}
	var l ledger
	l.fill(d, i, 0)
	rows := l.leaves()
	countObjects(rows, TypeCounts(d.Dump, &d.Dump.Processes[i]))
	slices.SortFunc(rows, func(a, b Row) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Path, b.Path))
	})
	return rows
}

func (d *AnalyzedDump) hasLedger(i int) bool {
	return d.Footprint.Shares[i].Known && d.Dump.Processes[i].Borrows == 0
}

// ledger is one process's rows while they are being made.
type ledger struct {
	rows  named[Row] // without their Path
	pools named[pool]
	// open holds the rows that say where bytes lie, but not what they are for.
	open []string
	// correctsClaims takes what is known of a claim's own bytes off its row, and makes no closing row for that.
	correctsClaims bool

	// Work space.
	categories []string
	inner      named[struct{}]
	out        []Row
}

// fill replaces the rows with those of a dump's i-th process. folded is the sum of further
// claims that have no category, and get no row.
func (l *ledger) fill(d *AnalyzedDump, i int, folded int64) {
	process, share := &d.Dump.Processes[i], &d.Footprint.Shares[i]
	l.rows.reset()
	l.pools.reset()
	l.open = l.open[:0]
	l.addPrivate(process, share, d.Dump.ModulesOnly)
	l.addShared(share)
	l.add(model.CategoryPageTables, share.PageTables)
	l.add(Discounted, -share.Discount)

	heaps := d.Dump.HeapsOf(process)
	unplaced := l.addClaims(&placer{AnalyzedDump: d, process: process, heaps: heaps})
	l.moveOutOfMalloc(process, heaps)
	l.closePools(heaps, l.reserveForOwners(process.Owners))
	l.setAgainstWhole(unplaced+folded, process.Observer)
	if share.Requested > 0 {
		l.takeOffRequested(process, share.Requested)
	}
	l.chargeOwners(process.Owners)
	l.chargeMakers(process.Owners, share)
	l.nameRest(process.Nodes)
}

// nameRest moves the anonymous memory that is left to the node that asks for it.
func (l *ledger) nameRest(nodes []model.Node) {
	isRest := func(e model.Entry) bool { return e.Name == model.RestEntry }
	for i := range nodes {
		if !nodes[i].Size.IsKnown() && slices.ContainsFunc(nodes[i].Entries, isRest) {
			l.move(model.CategoryAnonymous, nodes[i].Path)
			return
		}
	}
}

func (l *ledger) add(path string, bytes int64) { l.addSwapped(path, bytes, 0) }

// addBelow adds to the row of a name below a parent.
func (l *ledger) addBelow(parent, name string, bytes int64) {
	if bytes != 0 {
		l.add(parent+"/"+name, bytes)
	}
}

func (l *ledger) addSwapped(path string, bytes, swapped int64) {
	if bytes != 0 || swapped != 0 {
		row := l.rows.get(path)
		row.Bytes, row.Swapped = row.Bytes+bytes, row.Swapped+swapped
	}
}

func (l *ledger) move(from, to string) {
	row := l.rows.get(from)
	moved := *row
	*row = Row{}
	l.addSwapped(to, moved.Bytes, moved.Swapped)
}

// leaves returns the rows that hold something. It moves the bytes of a row that has
// rows below it into a leaf of their own.
func (l *ledger) leaves() []Row {
	l.inner.reset()
	for _, path := range [...]string{model.CategoryAnonymous, model.CategoryMalloc, model.CategoryShared} {
		l.inner.get(path)
	}
	for _, row := range l.rows.all {
		if row.value == (Row{}) {
			continue
		}
		for above := parentOf(row.name); above != "" && l.inner.find(above) == nil; above = parentOf(above) {
			l.inner.get(above)
		}
	}
	for _, parent := range l.inner.all {
		if row := l.rows.find(parent.name); row != nil && *row != (Row{}) {
			path := parent.name
			for l.inner.find(path) != nil {
				path += "/" + Unattributed
			}
			l.move(parent.name, path)
		}
	}
	l.out = l.out[:0]
	for _, row := range l.rows.all {
		if row.value != (Row{}) {
			l.out = append(l.out, Row{Path: row.name, Bytes: row.value.Bytes, Swapped: row.value.Swapped})
		}
	}
	return l.out
}

// Overclaimed returns what the closing rows of a ledger take back, because it was claimed and is not the process's.
func Overclaimed(rows []Row) (bytes int64) {
	for _, row := range rows {
		if strings.HasSuffix(row.Path, NotResident) || strings.HasSuffix(row.Path, SharedWithOthers) {
			bytes -= row.Bytes
		}
	}
	return bytes
}
