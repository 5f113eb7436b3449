// Package ledger lists, for one process, rows that sum exactly to its footprint.
//
// Mappings divide the process's share into pools, one for each category. Each
// claim of a provider draws on the pool that it was allocated from. Closing rows
// hold what is left of a pool, or take back what was claimed and is not there.
package ledger

import (
	"cmp"
	"maps"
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
}

// Book makes the ledgers of one dump.
type Book struct {
	Dump   *model.Dump
	Census *footprint.Census
	Graph  *ownership.Graph
	kept   [][]Row
}

// NewBook works out the shares and the ownership of a dump.
func NewBook(dump *model.Dump) *Book {
	return &Book{Dump: dump, Census: footprint.Measure(dump), Graph: ownership.Resolve(dump.Processes)}
}

// KeepRows makes every ledger now, on all cores, for a caller that will ask for them
// again and again. What Rows returns is then shared, and must not be modified.
func (b *Book) KeepRows() *Book {
	kept, workers := make([][]Row, len(b.Dump.Processes)), runtime.GOMAXPROCS(0)
	var group sync.WaitGroup
	for worker := range min(workers, len(kept)) {
		group.Go(func() {
			for i := worker; i < len(kept); i += workers {
				kept[i] = b.Rows(i)
			}
		})
	}
	group.Wait()
	b.kept = kept
	return b
}

// Rows returns the ledger of the dump's i-th process, largest row first. It is
// empty if the process's footprint is unknown.
func (b *Book) Rows(i int) []Row {
	if b.kept != nil {
		return b.kept[i]
	}
	process, share := &b.Dump.Processes[i], &b.Census.Shares[i]
	if !share.Known || process.Borrows != 0 {
		return nil
	}
	l := &ledger{rows: map[string]Row{}, pools: map[string]*pool{}}
	l.addPrivate(process, share, b.Dump.ModulesOnly)
	l.addShared(share)
	l.add(model.CategoryPageTables, share.PageTables)
	l.add(Discounted, -share.Discount)

	unplaced := l.addClaims(newPlacer(b, process))
	l.closePools()
	l.setAgainstWhole(unplaced, process.Observer)
	if share.Requested > 0 {
		l.takeOffRequested(process, share.Requested)
	}
	l.nameRest(process.Nodes)
	return l.leaves()
}

// nameRest moves the anonymous memory that is left to the node that asks for it.
func (l *ledger) nameRest(nodes []model.Node) {
	for i := range nodes {
		if !nodes[i].Size.IsKnown() && slices.ContainsFunc(nodes[i].Entries, func(e model.Entry) bool { return e.Name == model.RestEntry }) {
			rest := l.rows[model.CategoryAnonymous]
			delete(l.rows, model.CategoryAnonymous)
			l.addSwapped(nodes[i].Path, rest.Bytes, rest.Swapped)
			return
		}
	}
}

// ledger is one process's rows while they are being made.
type ledger struct {
	rows  map[string]Row
	pools map[string]*pool
	// open holds the rows that say where bytes lie, but not what they are for.
	open []string
}

func (l *ledger) add(path string, bytes int64) { l.addSwapped(path, bytes, 0) }

func (l *ledger) addSwapped(path string, bytes, swapped int64) {
	row := l.rows[path]
	l.rows[path] = Row{path, row.Bytes + bytes, row.Swapped + swapped}
}

// leaves moves the bytes of a row that has rows below it into a leaf of their own.
func (l *ledger) leaves() []Row {
	maps.DeleteFunc(l.rows, func(_ string, row Row) bool { return row.Bytes == 0 && row.Swapped == 0 })
	inner := map[string]bool{model.CategoryAnonymous: true, model.CategoryMalloc: true, model.CategoryShared: true}
	for path := range l.rows {
		for at := strings.LastIndexByte(path, '/'); at > 0 && !inner[path[:at]]; at = strings.LastIndexByte(path[:at], '/') {
			inner[path[:at]] = true
		}
	}
	for path := range inner {
		if row, ok := l.rows[path]; ok {
			delete(l.rows, path)
			for inner[path] {
				path += "/" + Unattributed
			}
			l.addSwapped(path, row.Bytes, row.Swapped)
		}
	}
	return slices.SortedFunc(maps.Values(l.rows), func(a, b Row) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Path, b.Path))
	})
}
