// Package gotable reads the table of functions and lines that every Go program
// carries, stripped or not. Unlike debug/gosym it knows inlined functions, and
// reads only the entries that it is asked for.
package gotable

import (
	"bytes"
	"encoding/binary"
	"io"
	"math"
	"sort"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
)

const (
	maxFunctions = 16 << 20
	maxNameBytes = 16 << 10
	// maxSteps bounds the entries of one function's table of lines.
	maxSteps = 1 << 20
)

// The fields of a function's record.
const (
	nameField     = 4
	filesField    = 20
	linesField    = 24
	tablesField   = 28
	unitField     = 32
	inlineIndexes = 2 // among its tables by address
	inlineTree    = 3 // among its data
)

// format holds what differs between releases.
type format struct{ recordSize, inlinedSize, inlinedName uint64 }

var formats = map[uint32]format{
	0xfffffff0: {recordSize: 40, inlinedSize: 20, inlinedName: 12}, // Go 1.18
	0xfffffff1: {recordSize: 44, inlinedSize: 16, inlinedName: 4},  // Go 1.20
}

// Location gives three virtual addresses of the ELF file, which the runtime keeps
// in its moduledata.
type Location struct{ Header, Text, FunctionData uint64 }

// Table is the table of a 64-bit, little-endian program. What is damaged reads as
// absent. A Table is not safe for concurrent use.
type Table struct {
	Location
	format
	image                                 io.ReaderAt
	count                                 int
	quantum                               uint64
	names, units, files, steps, functions uint64
	scratch                               [128]byte
}

// New returns the table in image, which is read by virtual address, or nil if
// there is none at that location.
func New(image io.ReaderAt, at Location) *Table {
	t := &Table{Location: at, image: image}
	const headerBytes = 72
	header := t.read(at.Header, headerBytes)
	if len(header) < headerBytes {
		return nil
	}
	word := func(i int) uint64 { return binary.LittleEndian.Uint64(header[8*i:]) }
	var known bool
	t.format, known = formats[binary.LittleEndian.Uint32(header)]
	if !known || header[7] != 8 || word(1) > maxFunctions {
		return nil
	}
	t.quantum, t.count = uint64(header[6]), int(word(1))
	t.names, t.units, t.files = at.Header+word(4), at.Header+word(5), at.Header+word(6)
	t.steps, t.functions = at.Header+word(7), at.Header+word(8)
	return t
}

// Function returns the addresses of the code of the function with that name.
func (t *Table) Function(name string) (start, end uint64, ok bool) {
	want := []byte(name + "\x00")
	for i := range t.count {
		offset := t.number(t.record(i) + nameField)
		if offset == math.MaxUint32 {
			break
		}
		if bytes.Equal(t.read(t.names+offset, len(want)), want) {
			return t.entry(i), t.entry(i + 1), true
		}
	}
	return 0, 0, false
}

// Line returns the innermost function at an address, named as the runtime prints it.
func (t *Table) Line(address uint64) (line model.Line, ok bool) {
	i := sort.Search(t.count+1, func(i int) bool { return t.entry(i) > address }) - 1
	if i < 0 || i == t.count {
		return line, false
	}
	record, distance := t.record(i), address-t.entry(i)
	line.Function = withoutTypeArguments(t.text(t.names + t.nameAt(record, distance)))
	if file := t.valueAt(record+filesField, distance); file >= 0 {
		line.File = t.text(t.files + t.number(t.units+4*(t.number(record+unitField)+uint64(file))))
		line.Number = int(max(0, t.valueAt(record+linesField, distance)))
	}
	return line, line.Function != ""
}

func (t *Table) entry(i int) uint64 { return t.Text + t.number(t.functions+8*uint64(i)) }

func (t *Table) record(i int) uint64 { return t.functions + t.number(t.functions+8*uint64(i)+4) }

// nameAt returns the offset of the name of the function that is inlined at some
// distance into another, or else that of the other.
func (t *Table) nameAt(record, distance uint64) uint64 {
	tables, tableCount := record+t.recordSize, t.number(record+tablesField)
	dataCount := t.number(tables-4) >> 24
	if tableCount > inlineIndexes && dataCount > inlineTree {
		tree := t.number(tables + 4*(tableCount+inlineTree))
		if index := t.valueAt(tables+4*inlineIndexes, distance); index >= 0 && tree != math.MaxUint32 {
			return t.number(t.FunctionData + tree + uint64(index)*t.inlinedSize + t.inlinedName)
		}
	}
	return t.number(record + nameField)
}

// valueAt runs the table whose offset is in field: pairs of a change of the value
// and the length of code that it holds for. It returns -1 if there is no value.
func (t *Table) valueAt(field, distance uint64) int64 {
	offset := t.number(field)
	if offset == 0 {
		return -1
	}
	at, value, covered := t.steps+offset, int64(-1), uint64(0)
	for step := range maxSteps {
		pair := t.read(at, 2*binary.MaxVarintLen32)
		change, n := binary.Varint(pair)
		if n <= 0 || change == 0 && step > 0 {
			break
		}
		length, m := binary.Uvarint(pair[n:])
		if m <= 0 {
			break
		}
		at, value, covered = at+uint64(n+m), value+change, covered+length*t.quantum
		if distance < covered {
			return value
		}
	}
	return -1
}

// read returns up to count bytes, which are valid until the next read.
func (t *Table) read(address uint64, count int) []byte {
	if address > math.MaxInt64 {
		return nil
	}
	n, _ := t.image.ReadAt(t.scratch[:min(count, len(t.scratch))], int64(address)) // a short read says it all
	return t.scratch[:n]
}

// number returns a 32-bit field, or the table's own mark for "none".
func (t *Table) number(address uint64) uint64 {
	if field := t.read(address, 4); len(field) == 4 {
		return uint64(binary.LittleEndian.Uint32(field))
	}
	return math.MaxUint32
}

func (t *Table) text(address uint64) string {
	var text []byte
	for len(text) < maxNameBytes {
		part, _, ended := bytes.Cut(t.read(address+uint64(len(text)), len(t.scratch)), []byte{0})
		text = append(text, part...)
		if ended {
			return string(text)
		}
		if len(part) == 0 {
			break
		}
	}
	return ""
}

func withoutTypeArguments(name string) string {
	if first, last := strings.IndexByte(name, '['), strings.LastIndexByte(name, ']'); 0 <= first && first < last {
		return name[:first] + "[...]" + name[last+1:]
	}
	return name
}
