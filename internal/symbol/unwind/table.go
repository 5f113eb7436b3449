package unwind

import (
	"io"
	"sort"
	"strings"

	"github.com/memcensus/memcensus/internal/symbol/elffile"
)

const (
	// usualIndex is the start of an .eh_frame_hdr as every linker writes it: version 1, 32-bit fields.
	usualIndex = 0x3b031b01
	// relative32 is the usual encoding of a function's address: signed, and relative to the field.
	relative32 = 0x1b
)

// findRules returns the rules that hold at an instruction.
func findRules(memory io.ReaderAt, index, pc, frameRegister uint64) (rules, bool) {
	c := elffile.InMemory(memory, index)
	if index == 0 || c.Uint(4) != usualIndex {
		return rules{}, false
	}
	c.Skip(4)
	count, table := int(c.Uint(4)), c.Offset()
	entry := func(i int) (function, description uint64) {
		c := elffile.InMemory(memory, table+8*uint64(i))
		return index + signed32(c), index + signed32(c)
	}
	after := sort.Search(count, func(i int) bool { function, _ := entry(i); return function > pc })
	if after == 0 {
		return rules{}, false
	}
	start, description := entry(after - 1)

	own := openRecord(memory, description)
	common := openRecord(memory, own.Offset()-own.Uint(4))
	m := machine{frameRegister: frameRegister, at: start, target: pc}
	own.Skip(4)
	if pc-start >= own.Uint(4) || !m.readCommon(common) {
		return rules{}, false
	}
	own.Skip(own.ULEB())
	m.run(common)
	m.initial = m.rules
	m.run(own)
	return m.rules, !common.Failed() && !own.Failed()
}

func signed32(c *elffile.Cursor) uint64 { return uint64(int32(c.Uint(4))) }

func openRecord(memory io.ReaderAt, address uint64) *elffile.Cursor {
	c := elffile.InMemory(memory, address)
	c.StopAt(address + 4 + c.Uint(4))
	return c
}

// readCommon reads the header of the record that functions share (the CIE). It refuses a signal's frame.
func (m *machine) readCommon(c *elffile.Cursor) bool {
	c.Skip(5)
	letters := c.String()
	m.codeUnit, m.dataUnit, m.returnRegister = c.ULEB(), c.SLEB(), c.ULEB()
	if !strings.HasPrefix(letters, "z") || strings.Contains(letters, "S") {
		return false
	}
	// Of the letters that have data, compilers put R last.
	const maxDataBytes = 64
	data := c.Bytes(int(min(c.ULEB(), maxDataBytes)))
	return strings.Contains(letters, "R") && len(data) > 0 && data[len(data)-1] == relative32
}
