package memcensus

import (
	"math"
	"math/bits"
	"reflect"
	"runtime/metrics"
	"slices"
	"strings"
	"sync"
	"unsafe"
)

// layout is what DeepSize needs to know about a type, worked out once.
type layout struct {
	typ     reflect.Type
	kind    reflect.Kind
	size    uintptr
	refers  bool    // it may hold a reference that is worth following
	direct  bool    // an interface holds the value itself, not a pointer to it
	fields  []field // those of a struct that refer
	element *layout // filled in when needed, since a type may refer to itself
}

type field struct {
	offset uintptr
	layout *layout
}

var (
	byteLayout  = &layout{size: 1}
	syncMapType = reflect.TypeFor[sync.Map]()
)

func (w *walker) layoutOf(t reflect.Type) *layout {
	if l := w.layouts[t]; l != nil {
		return l
	}
	l := &layout{typ: t, kind: t.Kind(), size: t.Size(), direct: isDirect(t)}
	switch l.kind {
	case reflect.Pointer, reflect.String, reflect.Slice, reflect.Interface, reflect.Map, reflect.Chan:
		l.refers = true
	case reflect.Array:
		l.refers = t.Len() > 0 && w.elementOf(l).refers
	case reflect.Struct:
		l.fields = w.fieldsOf(t)
		l.refers = len(l.fields) > 0 || t == syncMapType
	}
	w.layouts[t] = l
	return l
}

func (w *walker) elementOf(l *layout) *layout {
	if l.element == nil {
		l.element = w.layoutOf(l.typ.Elem())
	}
	return l.element
}

func (w *walker) fieldsOf(t reflect.Type) (fields []field) {
	// An atomic.Pointer is one unsafe pointer, whose real type an empty array carries.
	if t.PkgPath() == "sync/atomic" && strings.HasPrefix(t.Name(), "Pointer[") {
		if marker := t.Field(0).Type; marker.Kind() == reflect.Array && t.Size() == unsafe.Sizeof(uintptr(0)) {
			return []field{{0, w.layoutOf(marker.Elem())}}
		}
	}
	for i := range t.NumField() {
		f := t.Field(i)
		if l := w.layoutOf(f.Type); l.refers && f.Tag.Get("memcensus") != "-" {
			fields = append(fields, field{f.Offset, l})
		}
	}
	return fields
}

// isDirect asks the runtime, whose rule varies between releases: the zero value
// of a direct type leaves an interface's data word nil.
func isDirect(t reflect.Type) bool {
	if t.Size() != unsafe.Sizeof(uintptr(0)) {
		return false
	}
	zero := reflect.Zero(t).Interface()
	return (*[2]unsafe.Pointer)(unsafe.Pointer(&zero))[1] == nil
}

// sizeClasses returns the sizes of the allocator's small blocks. Each bucket of
// its histogram starts one past the end of a class.
var sizeClasses = sync.OnceValue(func() (classes []int64) {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs-by-size:bytes"}}
	metrics.Read(sample)
	if sample[0].Value.Kind() != metrics.KindFloat64Histogram {
		return nil
	}
	for _, bound := range sample[0].Value.Float64Histogram().Buckets {
		if bound > 1 && !math.IsInf(bound, 0) {
			classes = append(classes, int64(bound)-1)
		}
	}
	return classes
})

// allocationBytes returns what the allocator sets aside when asked for size.
func allocationBytes(size int64) int64 {
	const packedBelow, page = 16, 8192
	if size < packedBelow {
		return size
	}
	classes := sizeClasses()
	if i, _ := slices.BinarySearch(classes, size); i < len(classes) {
		return classes[i]
	}
	return (size + page - 1) / page * page
}

// syncMapEntryBytes covers an entry and its share of the trie above it.
const syncMapEntryBytes = 104

func channelBytes(t reflect.Type, capacity int) int64 {
	const header = 112
	return header + allocationBytes(int64(capacity)*int64(t.Elem().Size()))
}

// mapBytes estimates a map that has grown to length entries and never shrunk.
// Slots come in groups of eight with a control word, and groups in tables that
// double or split when seven eighths full.
func mapBytes(t reflect.Type, length int) int64 {
	const header, tableHeader, groupSlots, tableSlots, maxInline = 48, 40, 8, 1024, 128
	var slot, outside int64
	for _, part := range []reflect.Type{t.Key(), t.Elem()} {
		size := int64(part.Size())
		if size > maxInline {
			outside += allocationBytes(size)
			size = int64(unsafe.Sizeof(uintptr(0)))
		}
		slot += size
	}
	align := int64(max(t.Key().Align(), t.Elem().Align()))
	group := 8 + groupSlots*((slot+align-1)/align*align)

	total := header + int64(length)*outside
	switch {
	case length == 0:
		return total
	case length <= groupSlots:
		return total + allocationBytes(group)
	}
	slots := int64(1) << bits.Len64(uint64(length)*8/7-1)
	tables := max(1, slots/tableSlots)
	return total + tables*(tableHeader+allocationBytes(slots/tables/groupSlots*group))
}
