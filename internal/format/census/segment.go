package census

import (
	"errors"
	"slices"

	"github.com/memcensus/memcensus/internal/format/census/censuspb"
	"github.com/memcensus/memcensus/internal/model"
)

type tableKey struct {
	kind, slot uint32
	proc       model.ProcessID
}

func (k *codec) of(proc model.ProcessID, slot uint32) *codec {
	return &codec{writer: k.writer, reader: k.reader, proc: proc, slot: slot}
}

// children stores the length of list in the parent's row, and its elements as
// the next rows of another table.
func children[T any](k *codec, parent *cursor, kind uint32, list *[]T, columns func(*cursor, *T)) {
	count := len(*list)
	numbers(parent, &count)
	if count == 0 {
		return
	}
	key := tableKey{kind: kind, proc: k.proc, slot: k.slot}
	if k.writer != nil {
		table := k.writer.pendingTable(key)
		for i := range *list {
			before := len(table.cells)
			columns(&table.cursor, &(*list)[i])
			table.width = len(table.cells) - before
		}
		return
	}
	if k.reader.isScan {
		*list = scanned(k, key, count, columns)
		return
	}
	t, first := k.reader.take(key, count)
	if t == nil {
		return
	}
	*list = make([]T, count)
	c := &cursor{reader: &k.reader.names}
	for i := range *list {
		c.cells = t.row(first + i)
		columns(c, &(*list)[i])
	}
}

// segmentWriter turns dumps into the changes of their tables.
type segmentWriter struct {
	names   *nameWriter
	last    map[tableKey]rows
	pending map[tableKey]*pendingTable
	order   []tableKey
	// forgotten holds the procs whose tables were let go, and so cannot be changed in this segment.
	forgotten map[model.ProcessID]bool

	dumpCount int
	// writtenCells stands for the work of replaying the segment, and heldCells for
	// the cost of starting another.
	writtenCells, heldCells int
}

type pendingTable struct {
	cursor
	width int
}

func newSegmentWriter() *segmentWriter {
	return &segmentWriter{
		names: newNameWriter(), last: map[tableKey]rows{}, pending: map[tableKey]*pendingTable{},
		forgotten: map[model.ProcessID]bool{},
	}
}

// forget drops the tables of processes that are gone. That keeps the writer's memory from
// growing with every process that comes and goes.
func (w *segmentWriter) forget(isGone func(model.ProcessID) bool) {
	for key := range w.last {
		if w.forgotten[key.proc] || isGone(key.proc) {
			w.forgotten[key.proc] = true
			delete(w.last, key)
		}
	}
}

func (w *segmentWriter) hasForgotten(dump *model.Dump) bool {
	return mentions(dump, func(id model.ProcessID) bool { return w.forgotten[id] })
}

func mentions(dump *model.Dump, isWanted func(model.ProcessID) bool) bool {
	for i := range dump.Processes {
		if isWanted(dump.Processes[i].Proc) {
			return true
		}
	}
	return slices.ContainsFunc(dump.Departed, func(d model.Departure) bool { return isWanted(d.Proc) })
}

func (w *segmentWriter) pendingTable(key tableKey) *pendingTable {
	table := w.pending[key]
	if table == nil {
		table = &pendingTable{cursor: cursor{writer: w.names, cells: make([]int64, 0, len(w.last[key].cells))}}
		w.pending[key], w.order = table, append(w.order, key)
	}
	return table
}

// add appends a dump to the pending body.
func (w *segmentWriter) add(dump *model.Dump) {
	k := &codec{writer: w}
	children(k, &cursor{writer: w.names}, kindDump, &[]model.Dump{*dump}, k.dumpColumns)

	record := &censuspb.Dump{}
	for _, key := range w.order {
		old, next := w.last[key], rows{w.pending[key].width, w.pending[key].cells}
		if slices.Equal(old.cells, next.cells) {
			continue
		}
		changes := &censuspb.Table{Kind: key.kind, Proc: uint32(key.proc), Slot: key.slot}
		encodeChanges(old, next, changes)
		record.Tables = append(record.Tables, changes)
		w.last[key] = next
		w.writtenCells += len(changes.Cells)
		w.heldCells += len(next.cells) - len(old.cells)
	}
	clear(w.pending)
	w.order = w.order[:0]
	w.names.body.Dumps = append(w.names.body.Dumps, record)
	w.dumpCount++
}

// segmentReader replays the changes of one segment.
type segmentReader struct {
	names     nameReader
	tables    map[tableKey]*table
	heldCells int
	spare     []int64
	changes   censuspb.Table
	isScan    bool

	// used lists the tables from which the dump being built has taken rows.
	used  []*table
	short bool
}

// table is the present version of one table.
type table struct {
	rows
	taken int // by the dump being built
	decoded
}

func newSegmentReader() *segmentReader {
	return &segmentReader{tables: map[tableKey]*table{}}
}

// restart returns a reader for another segment, which uses the storage of r again.
// r may be nil.
func (r *segmentReader) restart() *segmentReader {
	next := newSegmentReader()
	if r != nil {
		next.spare = r.spare
		for key, t := range r.tables {
			if len(t.cells) > 0 {
				next.tables[key] = &table{rows: rows{cells: t.cells[:0]}}
			}
		}
	}
	return next
}

// apply makes the changes in a Dump message.
func (r *segmentReader) apply(record []byte) error {
	return eachMessage(record, dumpTables, r.applyTable)
}

func (r *segmentReader) applyTable(message []byte) error {
	changes := &r.changes
	if err := decodeTable(message, changes); err != nil {
		return err
	}
	key := tableKey{kind: changes.GetKind(), proc: model.ProcessID(changes.GetProc()), slot: changes.GetSlot()}
	if r.isScan && !isScanned(key.kind) {
		return nil
	}
	t := r.tables[key]
	if t == nil {
		t = &table{}
		r.tables[key] = t
	}
	old := t.rows
	if keepsEveryRow(old, changes) {
		columns, err := changeInPlace(t, changes)
		t.noteEdits(key.kind, columns)
		return err
	}
	r.heldCells -= len(old.cells)
	if len(old.cells) == 0 && cap(old.cells) > 0 {
		// Nothing is read from the table's own storage, which is likely to fit.
		r.spare, old.cells = old.cells, r.spare[:0]
	}
	next, err := applyChanges(old, changes, r.spare, MaxSegmentCells-r.heldCells)
	if err != nil {
		return err
	}
	r.heldCells += len(next.cells)
	// Swapping storage spares the allocator, unless it would leave a small
	// table in a large array.
	if cap(next.cells) > 4*len(next.cells) {
		r.spare, next.cells = next.cells, append(old.cells[:0], next.cells...)
	} else {
		r.spare = old.cells
	}
	t.rows, t.values, t.edited = next, nil, t.edited[:0]
	return nil
}

// take uses up the next count rows of a table, and says where they start. It returns
// nil if there are not so many.
func (r *segmentReader) take(key tableKey, count int) (t *table, first int) {
	t = r.tables[key]
	if t == nil || count < 0 || count > t.count()-t.taken {
		r.short = true
		return nil, 0
	}
	if t.taken == 0 {
		r.used = append(r.used, t)
	}
	t.taken += count
	return t, t.taken - count
}

// dump builds the dump that the tables describe now.
func (r *segmentReader) dump() (*model.Dump, error) {
	for _, t := range r.used {
		t.taken = 0
	}
	r.used, r.short = r.used[:0], false
	k := &codec{reader: r}
	var dumps []model.Dump
	children(k, &cursor{cells: []int64{1}}, kindDump, &dumps, k.dumpColumns)
	if r.short {
		return nil, errors.New("a table lacks rows that another refers to")
	}
	return &dumps[0], nil
}
