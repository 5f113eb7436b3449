// Package debuginfo finds the source lines and inlined calls of an address in
// DWARF 2 to 5. Unlike debug/dwarf, which needs every section whole, it reads
// only the compile units that are hit, and it follows references into the
// supplementary files of dwz. Data is not safe for concurrent use.
package debuginfo

import (
	"slices"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/symbol/elffile"
	"github.com/memcensus/memcensus/internal/symbol/span"
)

// recordBytes is what a range, a row or a scope is charged to the file's memory
// budget: about its size, with the slack of a growing slice.
const recordBytes = 64

// Data is the debug information of one file.
type Data struct {
	file       *elffile.File
	supplement *Data // may be nil

	info, abbrev, line, aranges    *elffile.Section
	str, lineStr, strOffsets, addr *elffile.Section
	ranges, rnglists               *elffile.Section

	units   map[uint64]*unit // by offset; nil if damaged
	bounds  []uint64         // the offsets of the first units, then that of the next one
	abbrevs map[uint64]abbrevTable

	// The offsets of units by address, for those in .debug_aranges and the rest.
	listed    *span.Index[uint64]
	unlisted  *span.Index[uint64]
	inAranges map[uint64]bool
}

// Present reports whether a file has debug information.
func Present(file *elffile.File) bool { return file.Section(".debug_info") != nil }

// New returns the debug information of a file, of which it reads nothing yet. supplement is the
// file's dwz file, or nil.
func New(file, supplement *elffile.File) *Data {
	d := &Data{
		file:       file,
		info:       file.Section(".debug_info"),
		abbrev:     file.Section(".debug_abbrev"),
		line:       file.Section(".debug_line"),
		aranges:    file.Section(".debug_aranges"),
		str:        file.Section(".debug_str"),
		lineStr:    file.Section(".debug_line_str"),
		strOffsets: file.Section(".debug_str_offsets"),
		addr:       file.Section(".debug_addr"),
		ranges:     file.Section(".debug_ranges"),
		rnglists:   file.Section(".debug_rnglists"),
		units:      map[uint64]*unit{},
		bounds:     []uint64{0},
		abbrevs:    map[uint64]abbrevTable{},
	}
	if supplement != nil {
		d.supplement = New(supplement, nil)
	}
	return d
}

// Lookup returns the function at address and each one inlined into it, outermost
// first. Names are still mangled, and empty where only the line is known.
func (d *Data) Lookup(address uint64) []model.Line {
	for u := range d.unitsAt(address) {
		if lines := u.lookup(address); lines != nil {
			return lines
		}
	}
	return nil
}

func (u *unit) lookup(address uint64) []model.Line {
	if u.scopes == nil {
		u.scopes, u.lines = u.readScopes(), u.readLineTable()
	}
	at, hasLine := u.lines.lookup(address)
	var lines []model.Line
	// The line table places the innermost function; each inlined call places the
	// function around it.
	for s := u.scopes.innermost(address); s != nil; s = s.caller {
		lines = append(lines, model.Line{Function: u.nameAt(s.entry), File: u.lines.path(at.file), Number: int(at.line)})
		at = s.call
	}
	if lines == nil && hasLine {
		return []model.Line{{File: u.lines.path(at.file), Number: int(at.line)}}
	}
	slices.Reverse(lines)
	return lines
}

// afford charges bytes to the memory budget. When that is used up it fails the
// cursor, which ends the parser's loop.
func (d *Data) afford(c *elffile.Cursor, bytes int) bool {
	if !d.file.Memory.Spend(int64(bytes)) {
		c.Fail()
	}
	return !c.Failed()
}
