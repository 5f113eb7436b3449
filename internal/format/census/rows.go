package census

import (
	"errors"
	"fmt"
	"math/bits"
	"runtime"
	"slices"

	"github.com/memcensus/memcensus/internal/format/census/censuspb"
)

const (
	maxWidth = 63 // a row's mask has a bit for each column
	// MaxSegmentCells limits the integers in all tables of a segment. It allows
	// a dump of five million mappings.
	MaxSegmentCells = 128 << 20
)

// rows is a table of integers. The first column of a row is its key.
type rows struct {
	width int
	cells []int64
}

func (r rows) count() int {
	if r.width == 0 {
		return 0
	}
	return len(r.cells) / r.width
}

func (r rows) row(i int) []int64 { return r.cells[i*r.width : (i+1)*r.width] }

// run is one step from an old table to a new one.
type run struct{ skip, keep, change, add uint32 }

// encodeChanges describes next as changes to old. Rows are matched by key, in order.
func encodeChanges(old, next rows, into *censuspb.Table) {
	into.Width = uint32(next.width)
	var current run
	flush := func() {
		into.Runs = append(into.Runs, current.skip, current.keep, current.change, current.add)
		current = run{}
	}
	var positions map[int64]int
	cursor, before := 0, make([]int64, next.width)
	for i := range next.count() {
		row := next.row(i)
		match := cursor
		if cursor < old.count() && old.row(cursor)[0] != row[0] {
			if positions == nil {
				positions = positionsByKey(old)
			}
			match = positions[row[0]] - 1
		}
		if match < cursor || match >= old.count() {
			current.add++
			into.Cells = appendDifference(into.Cells, before, row)
			before = row
			continue
		}

		same := slices.Equal(old.row(match), row)
		if current.add > 0 || same && current.change > 0 || match > cursor && current != (run{}) {
			flush()
		}
		current.skip += uint32(match - cursor)
		if same {
			current.keep++
		} else {
			current.change++
			into.Cells = appendDifference(into.Cells, old.row(match), row)
		}
		cursor, before = match+1, row
	}
	flush()
}

// positionsByKey maps each key to its first row, counted from 1.
func positionsByKey(table rows) map[int64]int {
	positions := make(map[int64]int, table.count())
	for i := table.count(); i > 0; i-- {
		positions[table.row(i - 1)[0]] = i
	}
	return positions
}

func appendDifference(cells, from, to []int64) []int64 {
	mask := len(cells)
	cells = append(cells, 0)
	for column := range to {
		if to[column] != from[column] {
			cells[mask] |= 1 << column
			cells = append(cells, to[column]-from[column])
		}
	}
	return cells
}

var errBadTable = errors.New("a table's changes do not fit its last version")

// applyChanges returns the new version of old, using spare as its storage. It may
// have at most room cells.
func applyChanges(old rows, changes *censuspb.Table, spare []int64, room int) (rows, error) {
	width, runs, cells := int(changes.GetWidth()), changes.GetRuns(), changes.GetCells()
	if width < 1 || width > maxWidth || len(runs)%4 != 0 || old.count() > 0 && old.width != width {
		return rows{}, errBadTable
	}
	next, remaining := spare[:0], old.cells
	for ; len(runs) > 0; runs = runs[4:] {
		skip, keep, change, add := int64(runs[0]), int64(runs[1]), int64(runs[2]), int64(runs[3])
		if (skip+keep+change)*int64(width) > int64(len(remaining)) || change+add > int64(len(cells)) {
			return rows{}, errBadTable
		}
		if int64(len(next))+(keep+change+add)*int64(width) > int64(room) {
			return rows{}, fmt.Errorf("its tables are over the limit of %d integers", MaxSegmentCells)
		}
		remaining = remaining[int(skip)*width:]
		next = append(next, remaining[:int(keep)*width]...)
		remaining = remaining[int(keep)*width:]
		for n := range change + add {
			switch {
			case n < change:
				next, remaining = append(next, remaining[:width]...), remaining[width:]
			case len(next) > 0:
				next = append(next, next[len(next)-width:]...)
			default:
				next = append(next, make([]int64, width)...)
			}
			var ok bool
			cells, ok = addDifference(next[len(next)-width:], cells)
			if !ok {
				return rows{}, errBadTable
			}
		}
	}
	return rows{width, next}, nil
}

// keepsEveryRow reports whether changes neither add a row to old nor drop one.
func keepsEveryRow(old rows, changes *censuspb.Table) bool {
	var passed uint64
	runs := changes.GetRuns()
	for ; len(runs) >= 4 && runs[0]|runs[3] == 0; runs = runs[4:] {
		passed += uint64(runs[1]) + uint64(runs[2])
	}
	return len(runs) == 0 && old.width > 0 && int(changes.GetWidth()) == old.width && passed == uint64(old.count())
}

// changeInPlace is applyChanges for the usual case, in which keepsEveryRow holds. It
// adds the rows that it changes to t.edited, and returns a bit for each column among them.
func changeInPlace(t *table, changes *censuspb.Table) (columns uint64, err error) {
	at, first := 0, len(t.edited)
	for runs := changes.GetRuns(); len(runs) > 0; runs = runs[4:] {
		at += int(runs[1])
		for end := at + int(runs[2]); at < end; at++ {
			t.edited = append(t.edited, int32(at))
		}
	}
	// A short loop waits for many cache misses at once, where the next would wait for each in turn.
	var touched int64
	for _, i := range t.edited[first:] {
		touched += t.cells[int(i)*t.width+min(nodeSizeColumn, t.width-1)]
	}
	runtime.KeepAlive(touched)

	cells := changes.GetCells()
	for _, i := range t.edited[first:] {
		rest, ok := addDifference(t.row(int(i)), cells)
		if !ok {
			return 0, errBadTable
		}
		columns, cells = columns|uint64(cells[0]), rest
	}
	return columns, nil
}

func addDifference(row, cells []int64) (rest []int64, ok bool) {
	if len(cells) == 0 {
		return nil, false
	}
	mask, cells := uint64(cells[0]), cells[1:]
	if mask>>len(row) != 0 || bits.OnesCount64(mask) > len(cells) {
		return nil, false
	}
	for ; mask != 0; mask &= mask - 1 {
		row[bits.TrailingZeros64(mask)] += cells[0]
		cells = cells[1:]
	}
	return cells, true
}
