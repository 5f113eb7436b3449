package census

import (
	"reflect"
	"slices"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
)

// A scan keeps what it has decoded beside each table, and from one dump to the next
// decodes only the rows that changed.

const nodeSizeColumn = 2

// inPlaceColumns has, for each kind of table, a bit for each column whose change a
// scan follows in place. After any other change the table is decoded into new storage.
var inPlaceColumns = [...]uint64{
	kindDump:      ^uint64(0),
	kindCgroup:    ^uint64(0),
	kindObjects:   ^uint64(0),
	kindProcesses: ^uint64(0),
	kindHoldings:  ^uint64(0),
	kindMaps:      ^uint64(0),
	kindNodes:     1 << nodeSizeColumn,
	kindEntries:   1 << 3,
	kindRanges:    1<<0 | 1<<1 | 1<<3,
	kindDevices:   ^uint64(0),
}

// isScanned is false for the kinds of table that a model.Glance leaves out.
func isScanned(kind uint32) bool {
	switch kind {
	case kindDepartures, kindProfiles, kindSamples, kindLifetimes, kindContexts,
		kindPageEntries, kindAttributions, kindUsage, kindSizeClasses:
		return false
	}
	return true
}

// decoded is a table's rows as values of the model.
type decoded struct {
	values any // a slice, or nil if all is to be decoded
	// edited has the rows whose numbers have changed since.
	edited []int32
	// resized takes the place of edited for nodes, which get their sizes at once. lastResized is the list before it.
	resized, lastResized []model.Resize
}

// noteEdits follows a change in place, or has the table decoded anew. columns has a bit for each
// column that was changed in the rows that were added to edited.
func (t *table) noteEdits(kind uint32, columns uint64) {
	if int(kind) >= len(inPlaceColumns) || columns&^inPlaceColumns[kind] != 0 ||
		len(t.edited)+len(t.resized) > 2*t.count() {
		t.values = nil
	}
	if t.values != nil && kind != kindNodes {
		return
	}
	// Decoding a single node would need the places of its entries and ranges.
	if nodes, isKept := t.values.([]model.Node); isKept && columns != 0 {
		for _, i := range t.edited {
			size := decodeAmount(t.cells[int(i)*t.width+nodeSizeColumn])
			nodes[i].Size, t.resized = size, append(t.resized, model.Resize{Node: int(i), Size: size})
		}
	}
	t.edited = t.edited[:0]
}

// scanned returns the next count rows of a table.
func scanned[T any](k *codec, key tableKey, count int, columns func(*cursor, *T)) []T {
	if !isScanned(key.kind) {
		return nil
	}
	t, first := k.reader.take(key, count)
	if t == nil {
		return nil
	}
	if first == 0 {
		switch key.kind {
		case kindNodes:
			refreshChildren(k.reader, key, kindEntries, t, entryColumns)
			refreshChildren(k.reader, key, kindRanges, t, rangeColumns)
			t.lastResized, t.resized = t.resized, t.lastResized[:0]
		case kindHeaps:
			refreshChildren(k.reader, key, kindHeapParts, t, partColumns)
			refreshChildren(k.reader, key, kindHeapNames, t, nameColumns)
		case kindDump, kindProcesses:
			// The rows that belong to one of these may change without it.
			t.edited = t.edited[:0]
			for i := range int32(t.count()) {
				t.edited = append(t.edited, i)
			}
		}
		refresh(k.reader, t, columns)
	}
	return t.values.([]T)[first : first+count : first+count]
}

// refresh brings a table's values up to date, and reports whether they stayed in place.
func refresh[T any](r *segmentReader, t *table, columns func(*cursor, *T)) (inPlace bool) {
	values, inPlace := t.values.([]T)
	if inPlace && len(t.edited) == 0 {
		return true
	}
	c := &cursor{reader: &r.names}
	if inPlace {
		for _, i := range t.edited {
			var zero T
			c.cells, values[i] = t.row(int(i)), zero
			columns(c, &values[i])
		}
	} else {
		values = make([]T, t.count())
		for i := range values {
			c.cells = t.row(i)
			columns(c, &values[i])
		}
		t.values = values
	}
	t.edited = t.edited[:0]
	return inPlace
}

// refreshChildren updates a table of which the values of parent hold slices. If its values
// move, those of parent are decoded again.
func refreshChildren[T any](r *segmentReader, key tableKey, kind uint32, parent *table, columns func(*cursor, *T)) {
	key.kind = kind
	if t := r.tables[key]; t != nil && !refresh(r, t, columns) {
		parent.values = nil
	}
}

// scanner is the state of a model.Scanner.
type scanner struct {
	loader
	// reports has what each process said in the last dump, and spare is for the next.
	reports, spare map[model.ProcessID]report
	changes        []model.Change
	heaps          model.Heaps // of the last dump
}

// report is the part of a model.Report that decides whether a process is steady.
type report struct {
	nodes   []model.Node
	edges   []model.Edge
	dialect model.Dialect
	heaps   model.Heaps
}

func (l *loader) newScanner() model.Scanner {
	s := &scanner{
		loader: loader{
			file: l.file, index: l.index, recording: l.recording, declares: l.declares,
			isScan: true, unpacker: unpacker{decoder: newDecoder()},
		},
		reports: map[model.ProcessID]report{}, spare: map[model.ProcessID]report{},
	}
	return s.scan
}

func (s *scanner) scan(n int) (model.Glance, error) {
	before := s.reports
	s.reports, s.spare = s.spare, before
	clear(s.reports)
	dump, err := s.load(n)
	if err != nil {
		return model.Glance{}, err
	}
	s.changes = s.changes[:0]
	if !sameHeaps(s.heaps, dump.Heaps) {
		clear(before)
	}
	s.heaps = dump.Heaps
	for i := range dump.Processes {
		process := &dump.Processes[i]
		var change model.Change
		old, was := before[process.Proc]
		if was && len(old.nodes) == len(process.Nodes) && slices.Equal(old.edges, process.Edges) {
			change = s.compare(old.nodes, process)
		}
		switch {
		case s.declares:
			change.Steady = change.Steady && old.dialect == process.Dialect && sameHeaps(old.heaps, process.Heaps)
		case change.Steady:
			process.Dialect, process.Heaps = old.dialect, old.heaps
		default:
			wellknown.InferDialect(&process.Report)
		}
		s.changes = append(s.changes, change)
		s.reports[process.Proc] = report{process.Nodes, process.Edges, process.Dialect, process.Heaps}
	}
	if len(s.reports) < len(dump.Processes) { // a damaged file names a process twice
		clear(s.changes)
		clear(s.reports)
	}
	return model.Glance{Dump: dump, Changes: s.changes}, nil
}

func (s *scanner) compare(old []model.Node, process *model.ProcessSample) model.Change {
	if len(old) == 0 {
		return model.Change{Steady: true}
	}
	t := s.segment.tables[tableKey{kind: kindNodes, slot: slotRunning, proc: process.Proc}]
	if &old[0] != &process.Nodes[0] {
		t.lastResized = t.lastResized[:0]
		for i := range old {
			if !isAlike(&old[i], &process.Nodes[i]) {
				return model.Change{}
			}
			t.lastResized = append(t.lastResized, model.Resize{Node: i, Size: process.Nodes[i].Size})
		}
	} else if len(old) < t.count() {
		return model.Change{}
	}
	return model.Change{Steady: true, Resized: t.lastResized}
}

// isAlike reports whether two nodes differ at most in their numbers.
func isAlike(a, b *model.Node) bool {
	return a.ID == b.ID && a.Path == b.Path && a.Weak == b.Weak && a.Segment == b.Segment &&
		a.PrivateElements == b.PrivateElements &&
		a.Kind == b.Kind && a.View == b.View && a.Unit == b.Unit && a.Description == b.Description &&
		slices.EqualFunc(a.Entries, b.Entries, func(x, y model.Entry) bool { x.Number = y.Number; return x == y }) &&
		slices.EqualFunc(a.Ranges, b.Ranges, func(x, y model.Range) bool { return x.Category == y.Category })
}

// sameHeaps compares two declarations. Within a segment, unchanged ones share their storage.
func sameHeaps(a, b model.Heaps) bool {
	return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0] || reflect.DeepEqual(a, b))
}
