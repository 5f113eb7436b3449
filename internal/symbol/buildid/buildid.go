// Package buildid reads the GNU build id of an ELF file. It looks only at the
// program headers, so it costs a few small reads however large the file is.
package buildid

import (
	"debug/elf"
	"encoding/binary"
	"encoding/hex"
	"io"
)

const (
	maxProgramHeaders = 256
	maxNoteBytes      = 64 << 10
	gnuBuildIDNote    = 3
)

// Read returns the build id in lower-case hex, or "" if the file has none or
// is not ELF.
func Read(file io.ReaderAt) string {
	var header [64]byte
	if _, err := file.ReadAt(header[:], 0); err != nil || string(header[:4]) != elf.ELFMAG {
		return ""
	}
	var order binary.ByteOrder = binary.LittleEndian
	if elf.Data(header[elf.EI_DATA]) == elf.ELFDATA2MSB {
		order = binary.BigEndian
	}
	// Both classes have the same fields, at offsets that follow the word size.
	wordSize, word := 8, order.Uint64
	if elf.Class(header[elf.EI_CLASS]) == elf.ELFCLASS32 {
		wordSize, word = 4, func(b []byte) uint64 { return uint64(order.Uint32(b)) }
	}
	entrySize := int(order.Uint16(header[30+3*wordSize:]))
	count := int(order.Uint16(header[32+3*wordSize:]))
	if entrySize != 8+6*wordSize || count > maxProgramHeaders {
		return ""
	}
	table := make([]byte, entrySize*count)
	if _, err := file.ReadAt(table, int64(word(header[24+wordSize:]))); err != nil {
		return ""
	}
	for ; len(table) > 0; table = table[entrySize:] {
		if elf.ProgType(order.Uint32(table)) != elf.PT_NOTE {
			continue
		}
		notes := make([]byte, min(word(table[4*wordSize:]), maxNoteBytes))
		n, _ := file.ReadAt(notes, int64(word(table[wordSize:])))
		if id := findInNotes(notes[:n], order); id != "" {
			return id
		}
	}
	return ""
}

func findInNotes(notes []byte, order binary.ByteOrder) string {
	padded := func(size uint32) uint64 { return (uint64(size) + 3) &^ 3 }
	for len(notes) >= 12 {
		nameSize, idSize, kind := order.Uint32(notes), order.Uint32(notes[4:]), order.Uint32(notes[8:])
		body := notes[12:]
		length := padded(nameSize) + padded(idSize)
		if length > uint64(len(body)) {
			return ""
		}
		if kind == gnuBuildIDNote && string(body[:nameSize]) == "GNU\x00" {
			return hex.EncodeToString(body[4 : 4+idSize])
		}
		notes = body[length:]
	}
	return ""
}
