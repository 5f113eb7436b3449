package ledger

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
)

// Netted returns a ledger with the same sum, but without corrections, negative rows and the observer's memory, for
// a summary. Each of those goes to the unattributed bytes beside it, and then to the other rows there, in proportion.
func Netted(rows []Row) []Row {
	var netted []Row
	corrections := map[string]int64{} // by the parent that they belong to
	for _, row := range rows {
		switch name := row.Path[strings.LastIndexByte(row.Path, '/')+1:]; {
		case name == Overhead:
			corrections[""] += row.Bytes // where Discounted takes it off
		case name == Rounding || row.Bytes < 0:
			corrections[parentOf(row.Path)] += row.Bytes
		default:
			netted = append(netted, row)
		}
	}
	// The deepest go first, since what a parent cannot bear passes to those above it.
	deepestFirst := func(a, b string) int { return cmp.Or(cmp.Compare(len(b), len(a)), cmp.Compare(a, b)) }
	var rest int64
	for _, parent := range slices.SortedFunc(maps.Keys(corrections), deepestFirst) {
		bytes := corrections[parent]
		for ; parent != "" && bytes != 0; parent = parentOf(parent) {
			bytes = settle(netted, bytes, func(path string) bool { return model.Under(path, parent) })
		}
		rest += bytes
	}
	rest = settle(netted, rest, func(path string) bool { return !isMeasured(path) })
	if spread(netted, rest, func(string) bool { return true }) != 0 {
		return rows
	}
	return slices.DeleteFunc(netted, func(row Row) bool { return row.Bytes == 0 })
}

// isMeasured reports whether a row lies in a category that the kernel counts, and in which no stray claim lands.
func isMeasured(path string) bool {
	return slices.Contains([]string{
		model.CategoryCode, model.CategoryStacks, model.CategoryPageTables, model.CategoryShared,
	}, model.RootOf(path))
}

// settle is like spread, but draws first on the bytes that nobody claims.
func settle(rows []Row, bytes int64, bears func(path string) bool) (rest int64) {
	bytes = spread(rows, bytes, func(path string) bool { return bears(path) && strings.HasSuffix(path, Unattributed) })
	return spread(rows, bytes, bears)
}

// spread adds bytes to the rows that bear them, and returns what would have made those negative.
func spread(rows []Row, bytes int64, bears func(path string) bool) (rest int64) {
	var total int64
	for _, row := range rows {
		if bears(row.Path) {
			total += row.Bytes
		}
	}
	if total <= 0 || bytes == 0 {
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
