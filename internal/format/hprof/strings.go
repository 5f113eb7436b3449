package hprof

import (
	"encoding/binary"
	"hash/maphash"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/memcensus/memcensus/internal/heapgraph"
)

type encoding uint8

const (
	latin1 encoding = iota
	utf16BigEndian
	// A JDK 9 string keeps UTF-16 in the byte order of its machine. The dump does
	// not say which that was, and nearly all are little-endian.
	utf16LittleEndian
)

// textReader finds the characters of strings. A string and its array may lie
// far apart, so each has a cursor.
type textReader struct {
	*dump
	strings, arrays *cursor
}

func (d *dump) newTextReader() textReader { return textReader{d, d.newCursor(), d.newCursor()} }

// seek moves the arrays cursor to the characters of a string or an array.
func (r textReader) seek(n heapgraph.NodeID) (size int64, enc encoding, ok bool) {
	array, offset, count := n, int64(0), int64(-1)
	if r.graph.Class(n).Kind == heapgraph.String {
		array = r.follow(n, "value")
		// ART has a count too, but keeps a flag in it, and its arrays are never shared.
		sharesArrays, recordedCount := false, int64(0)
		for f := range r.fields(r.strings, n) {
			switch r.Name(f.name) {
			case "coder":
				if f.value != 0 {
					enc = utf16LittleEndian
				}
			case "offset":
				sharesArrays, offset = true, int64(uint32(f.value))
			case "count":
				recordedCount = int64(uint32(f.value))
			}
		}
		if sharesArrays {
			count = recordedCount
		}
	}
	if array == heapgraph.None || r.seekObject(r.arrays, array) != tagPrimitiveArray {
		return 0, 0, false
	}
	o := r.arrays.object(tagPrimitiveArray)
	if count < 0 {
		count = o.length
	}
	if (o.element != typeChar && o.element != typeByte) || offset+count > o.length {
		return 0, 0, false
	}
	if o.element == typeChar {
		enc = utf16BigEndian
	}
	unit := int64(o.element.size(0))
	r.arrays.skip(offset * unit)
	return count * unit, enc, true
}

// Text implements heapgraph.Details.
func (d *dump) Text(n heapgraph.NodeID, maxRunes int) (string, bool) {
	r := d.newTextReader()
	size, enc, ok := r.seek(n)
	if !ok {
		return "", false
	}
	data := r.arrays.take(int(min(size, utf8.UTFMax*int64(maxRunes))))
	var units []uint16
	for len(data) > 1 || (len(data) == 1 && enc == latin1) {
		switch enc {
		case latin1:
			units, data = append(units, uint16(data[0])), data[1:]
		case utf16BigEndian:
			units, data = append(units, binary.BigEndian.Uint16(data)), data[2:]
		case utf16LittleEndian:
			units, data = append(units, binary.LittleEndian.Uint16(data)), data[2:]
		}
	}
	runes := utf16.Decode(units)
	return string(runes[:min(len(runes), maxRunes)]), true
}

// Fingerprinter implements heapgraph.Details.
func (d *dump) Fingerprinter() func(heapgraph.NodeID) uint64 {
	r := d.newTextReader()
	var hash maphash.Hash
	// Strings may share an array, so a crafted file could have one hashed without end.
	const maxPasses = 16
	budget := maxPasses * d.size
	return func(n heapgraph.NodeID) uint64 {
		size, enc, ok := r.seek(n)
		if !ok || size > budget {
			return 0
		}
		budget -= size
		hash.Reset()
		r.arrays.eachPiece(size, func(piece []byte) { _, _ = hash.Write(piece) })
		return hash.Sum64() + uint64(enc)
	}
}
