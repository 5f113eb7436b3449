package ledger

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
)

// NettedRows is like Rows and has the same sum, but no corrections, negative rows or memory of the observer. It is
// for summaries, in which a part must not exceed its whole.
func (d *AnalyzedDump) NettedRows(i int) []Row {
	if !d.hasLedger(i) {
		return nil
	}
	l := ledger{correctsClaims: true}
	l.fill(d, i, 0)
	return net(l.leaves(), d.Dump.HeapsOf(&d.Dump.Processes[i]))
}

// correct takes off the bytes of a claim that are not in the footprint: in a row of their own, or in the claim's.
func (l *ledger) correct(claim, parent, name string, bytes int64) {
	if l.correctsClaims {
		l.add(claim, -bytes)
	} else {
		l.addBelow(parent, name, -bytes)
	}
}

// net moves each correction into the rows beside it, and what those cannot bear into the rows further up.
func net(rows []Row, heaps model.Heaps) []Row {
	var netted []Row
	corrections := map[string]int64{}
	for _, row := range rows {
		switch name := path.Base(row.Path); {
		case name == Overhead:
			corrections[Discounted] += row.Bytes
		case name == Rounding || row.Bytes < 0:
			corrections[row.Path] += row.Bytes
		default:
			netted = append(netted, row)
		}
	}
	deepestFirst := func(a, b string) int {
		return cmp.Or(cmp.Compare(strings.Count(b, "/"), strings.Count(a, "/")), cmp.Compare(a, b))
	}
	var rest int64
	for _, correction := range slices.SortedFunc(maps.Keys(corrections), deepestFirst) {
		bytes, bearers := corrections[correction], bearersOf(path.Base(correction), heaps)
		for parent := correction; parent != "" && bytes != 0; {
			parent = parentOf(parent)
			for _, bears := range bearers {
				bytes = spread(netted, bytes, func(row string) bool { return isBeside(row, parent) && bears(row) })
			}
		}
		rest += bytes
	}
	if spread(netted, rest, anyRow) != 0 {
		return rows
	}
	return slices.DeleteFunc(netted, func(row Row) bool { return row.Bytes == 0 })
}

func anyRow(string) bool { return true }

// bearersOf returns the kinds of row that a correction is about, the likeliest first.
func bearersOf(correction string, heaps model.Heaps) []func(row string) bool {
	isUnattributed := func(row string) bool { return strings.HasSuffix(row, Unattributed) }
	hasRole := func(role model.Role) func(string) bool {
		return func(row string) bool { return heaps.RoleOf(row) == role }
	}
	switch correction {
	case SharedWithOthers:
		return []func(string) bool{func(row string) bool { return row == model.MallocInherited }, isUnattributed, anyRow}
	case NotResident:
		return []func(string) bool{isUnattributed, hasRole(model.RoleFree), hasRole(model.RoleMetadata), anyRow}
	}
	return []func(string) bool{isUnattributed, anyRow}
}

// isBeside reports whether a row lies below a parent. At the top it leaves out the categories that the kernel counts,
// and in which no stray claim lands.
func isBeside(row, parent string) bool {
	if parent != "" {
		return model.Under(row, parent)
	}
	return !slices.Contains([]string{
		model.CategoryCode, model.CategoryStacks, model.CategoryPageTables, model.CategoryShared,
	}, model.RootOf(row))
}

// spread adds bytes to the rows that bear them, in proportion, and returns what would have made those negative.
func spread(rows []Row, bytes int64, bears func(path string) bool) (rest int64) {
	if bytes == 0 {
		return 0
	}
	var total int64
	for _, row := range rows {
		if bears(row.Path) {
			total += row.Bytes
		}
	}
	if total <= 0 {
		return bytes
	}
	rest = min(0, total+bytes)
	bytes -= rest
	for i := range rows {
		if row := &rows[i]; row.Bytes > 0 && bears(row.Path) {
			part := bytes
			if row.Bytes < total {
				part = max(-row.Bytes, int64(float64(bytes)*float64(row.Bytes)/float64(total)))
				// The rows that follow must be able to bear what is left.
				part = min(part, bytes+total-row.Bytes)
			}
			bytes, total = bytes-part, total-row.Bytes
			row.Bytes += part
			row.Swapped = min(row.Swapped, row.Bytes)
		}
	}
	return rest
}
