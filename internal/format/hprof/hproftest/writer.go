// Package hproftest writes HPROF files for tests and benchmarks, including ones
// that no sound VM would write.
package hproftest

import (
	"encoding/binary"
)

// Type is the type of a field or an element.
type Type byte

// The types that tests use.
const (
	Object Type = 2
	Bool   Type = 4
	Char   Type = 5
	Double Type = 7
	Byte   Type = 8
	Int    Type = 10
	Long   Type = 11
)

// The tags of some roots.
const (
	StickyClass byte = 0x05
	Monitor     byte = 0x07
	VMInternal  byte = 0x8D
	Unreachable byte = 0x90
	UnknownRoot byte = 0xFF
)

// Value is a typed value, such as Value{Int, 3}.
type Value struct {
	Type Type
	Bits uint64
}

// Ref returns a reference to the object with an id.
func Ref(id uint64) Value { return Value{Object, id} }

// Field declares a field. Only a static one has a value.
type Field struct {
	Name string
	Value
}

// Of declares an instance field.
func Of(name string, t Type) Field { return Field{name, Value{Type: t}} }

// Class describes a class's record.
type Class struct {
	ID, Super, Loader uint64
	Name              string
	Size              uint32 // of an instance, as Android records it
	Fields, Statics   []Field
}

// Writer builds a dump. Heap records gather in Heap until a segment is ended.
type Writer struct {
	File, Heap []byte
	idSize     int
	symbols    map[string]uint64
}

// New starts a dump of a version such as "1.0.2".
func New(version string, idSize int) *Writer {
	file := binary.BigEndian.AppendUint32([]byte("JAVA PROFILE "+version+"\x00"), uint32(idSize))
	return &Writer{File: binary.BigEndian.AppendUint64(file, 1e12), idSize: idSize, symbols: map[string]uint64{}}
}

func (w *Writer) encode(to []byte, values ...Value) []byte {
	for _, value := range values {
		size := [...]int{Object: w.idSize, Bool: 1, Char: 2, Double: 8, Byte: 1, Int: 4, Long: 8}[value.Type]
		var word [8]byte
		binary.BigEndian.PutUint64(word[:], value.Bits)
		to = append(to, word[8-size:]...)
	}
	return to
}

func (w *Writer) put(values ...Value) { w.Heap = w.encode(w.Heap, values...) }

func u1(value byte) Value  { return Value{Byte, uint64(value)} }
func u2(value int) Value   { return Value{Char, uint64(value)} }
func u4(value int64) Value { return Value{Int, uint64(value)} }

// Record writes a top-level record that declares any length.
func (w *Writer) Record(tag byte, length int64, body []byte) {
	w.File = append(w.encode(w.File, u1(tag), u4(0), u4(length)), body...)
}

func (w *Writer) symbol(text string) Value {
	if w.symbols[text] == 0 {
		w.symbols[text] = uint64(len(w.symbols) + 1)
		body := append(w.encode(nil, Ref(w.symbols[text])), text...)
		w.Record(0x01, int64(len(body)), body)
	}
	return Ref(w.symbols[text])
}

// Class defines a class.
func (w *Writer) Class(c Class) {
	load := w.encode(nil, u4(int64(c.ID)), Ref(c.ID), u4(0), w.symbol(c.Name))
	w.Record(0x02, int64(len(load)), load)
	w.put(u1(0x20), Ref(c.ID), u4(0), Ref(c.Super), Ref(c.Loader), Ref(0), Ref(0), Ref(0), Ref(0), u4(int64(c.Size)), u2(0))
	w.put(u2(len(c.Statics)))
	for _, static := range c.Statics {
		w.put(w.symbol(static.Name), u1(byte(static.Type)), static.Value)
	}
	w.put(u2(len(c.Fields)))
	for _, field := range c.Fields {
		w.put(w.symbol(field.Name), u1(byte(field.Type)))
	}
}

// Instance writes an instance. Its own class's values come first.
func (w *Writer) Instance(id, class uint64, values ...Value) {
	w.put(u1(0x21), Ref(id), u4(0), Ref(class), u4(0))
	start := len(w.Heap)
	w.put(values...)
	binary.BigEndian.PutUint32(w.Heap[start-4:], uint32(len(w.Heap)-start))
}

// ObjectArray writes an array that declares any length, and the elements that are given.
func (w *Writer) ObjectArray(id, class uint64, length int64, elements ...uint64) {
	w.put(u1(0x22), Ref(id), u4(0), u4(length), Ref(class))
	for _, element := range elements {
		w.put(Ref(element))
	}
}

// Array writes a primitive array that declares any length, and the data that is given.
func (w *Writer) Array(id uint64, element Type, length int64, data []byte) {
	w.put(u1(0x23), Ref(id), u4(0), u4(length), u1(byte(element)))
	w.Heap = append(w.Heap, data...)
}

// EmptiedArray writes Android's record of an array without its data.
func (w *Writer) EmptiedArray(id uint64, element Type, length int64) {
	w.put(u1(0xC3), Ref(id), u4(0), u4(length), u1(byte(element)))
}

// Root writes a root whose record holds only an id.
func (w *Writer) Root(tag byte, id uint64) { w.put(u1(tag), Ref(id)) }

// Space names the Android heap of the objects that follow.
func (w *Writer) Space(name string) { w.put(u1(0xFE), u4(int64(name[0])), w.symbol(name)) }

// EndSegment writes the gathered heap records, declaring a length that is off by excess.
func (w *Writer) EndSegment(excess int64) {
	w.Record(0x1C, int64(len(w.Heap))+excess, w.Heap)
	w.Heap = w.Heap[:0]
}

// Finish ends the heap and returns the file.
func (w *Writer) Finish() []byte {
	w.EndSegment(0)
	w.Record(0x2C, 0, nil)
	return w.File
}
