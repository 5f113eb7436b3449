package memcensus

import (
	"cmp"
	"reflect"
	"slices"
	"sync"
	"unsafe"
)

// DeepSize estimates the bytes of the Go heap that value keeps alive. What it
// reaches twice counts once, and blocks are rounded up as the allocator does.
//
// It reads all that it reaches, so hold the locks that guard that data: Go ends a
// program in which one goroutine reads a map while another writes to it. It takes
// time in proportion to the data, which suits [Detailed] dumps.
//
// It does not follow a struct field tagged `memcensus:"-"`. Use that for what the
// value does not own, and for slices of mapped memory, which it cannot tell from
// the heap. Nor does it follow functions, unsafe pointers, or what waits in a
// channel.
func DeepSize(value any) int64 {
	w := walker{seen: map[region]bool{}, layouts: map[reflect.Type]*layout{}}
	root := new(any)
	*root = value
	w.enqueue(region{unsafe.Pointer(root), w.layoutOf(reflect.TypeFor[any]()), 1})
	for len(w.queue) > 0 {
		next := w.queue[len(w.queue)-1]
		w.queue = w.queue[:len(w.queue)-1]
		for i := range next.count {
			w.scan(unsafe.Add(next.start, uintptr(i)*next.layout.size), next.layout)
		}
	}
	return w.opaque + w.blockBytes()
}

// walker works through a queue, so that a long list does not make a deep stack.
type walker struct {
	queue   []region
	seen    map[region]bool
	layouts map[reflect.Type]*layout
	blocks  []block
	opaque  int64 // what maps and channels hold at addresses that we cannot see
}

// region is a run of values of one type.
type region struct {
	start  unsafe.Pointer
	layout *layout
	count  int
}

type block struct{ start, end uintptr }

func (w *walker) enqueue(r region) {
	if r.layout.refers && r.count > 0 {
		w.queue = append(w.queue, r)
	}
}

// firstVisit reports whether r is new.
func (w *walker) firstVisit(r region) bool {
	known := w.seen[r]
	w.seen[r] = true
	return !known
}

// reach counts room for capacity values at start, of which length are in use.
func (w *walker) reach(start unsafe.Pointer, l *layout, length, capacity int) {
	if start == nil || l.size == 0 || capacity == 0 {
		return
	}
	w.blocks = append(w.blocks, block{uintptr(start), uintptr(start) + uintptr(capacity)*l.size})
	if r := (region{start, l, length}); l.refers && w.firstVisit(r) {
		w.enqueue(r)
	}
}

// scan follows the references in the value at p.
func (w *walker) scan(p unsafe.Pointer, l *layout) {
	switch l.kind {
	case reflect.Pointer:
		w.reach(*(*unsafe.Pointer)(p), w.elementOf(l), 1, 1)
	case reflect.String:
		text := *(*string)(p)
		w.reach(unsafe.Pointer(unsafe.StringData(text)), byteLayout, 0, len(text))
	case reflect.Slice:
		header := *(*[]struct{})(p)
		w.reach(unsafe.Pointer(unsafe.SliceData(header)), w.elementOf(l), len(header), cap(header))
	case reflect.Array:
		w.enqueue(region{p, w.elementOf(l), l.typ.Len()})
	case reflect.Interface:
		w.scanInterface(p, l)
	case reflect.Map, reflect.Chan:
		if handle := *(*unsafe.Pointer)(p); handle != nil && w.firstVisit(region{start: handle}) {
			w.scanOpaque(reflect.NewAt(l.typ, p).Elem())
		}
	case reflect.Struct:
		if l.typ == syncMapType {
			w.scanSyncMap((*sync.Map)(p))
			return
		}
		for _, f := range l.fields {
			w.scan(unsafe.Add(p, f.offset), f.layout)
		}
	}
}

func (w *walker) scanInterface(p unsafe.Pointer, l *layout) {
	value := reflect.NewAt(l.typ, p).Elem()
	if value.IsNil() {
		return
	}
	data := &(*[2]unsafe.Pointer)(p)[1]
	if held := w.layoutOf(value.Elem().Type()); held.direct {
		w.enqueue(region{unsafe.Pointer(data), held, 1})
	} else {
		w.reach(*data, held, 1, 1)
	}
}

func (w *walker) scanOpaque(value reflect.Value) {
	t := value.Type()
	if t.Kind() == reflect.Chan {
		w.opaque += channelBytes(t, value.Cap())
		return
	}
	w.opaque += mapBytes(t, value.Len())
	w.scanCopies(value, t.Key(), reflect.Value.SetIterKey)
	w.scanCopies(value, t.Elem(), reflect.Value.SetIterValue)
}

// scanCopies follows a map's keys or its values, which have no address of their own.
func (w *walker) scanCopies(m reflect.Value, t reflect.Type, set func(reflect.Value, *reflect.MapIter)) {
	l := w.layoutOf(t)
	if !l.refers {
		return
	}
	copies := reflect.MakeSlice(reflect.SliceOf(t), m.Len(), m.Len())
	for i, entries := 0, m.MapRange(); i < copies.Len() && entries.Next(); i++ {
		set(copies.Index(i), entries)
	}
	w.enqueue(region{copies.UnsafePointer(), l, copies.Len()})
}

func (w *walker) scanSyncMap(m *sync.Map) {
	if !w.firstVisit(region{start: unsafe.Pointer(m), count: 1}) {
		return
	}
	var contents []any
	m.Range(func(key, value any) bool {
		contents = append(contents, key, value)
		w.opaque += syncMapEntryBytes
		return true
	})
	w.enqueue(region{unsafe.Pointer(unsafe.SliceData(contents)), w.layoutOf(reflect.TypeFor[any]()), len(contents)})
}

// blockBytes takes blocks that overlap, such as a slice and a part of it, for one.
func (w *walker) blockBytes() (total int64) {
	slices.SortFunc(w.blocks, func(a, b block) int { return cmp.Compare(a.start, b.start) })
	var current block
	for _, b := range w.blocks {
		if b.start >= current.end {
			total += allocationBytes(int64(current.end - current.start))
			current = b
		}
		current.end = max(current.end, b.end)
	}
	return total + allocationBytes(int64(current.end-current.start))
}
