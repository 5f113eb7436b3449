package debuginfo

import (
	"math"
	"path"
	"sort"

	"github.com/memcensus/memcensus/internal/symbol/elffile"
	"github.com/memcensus/memcensus/internal/symbol/span"
)

// The columns that we use of a DWARF 5 list of directories or files.
const (
	columnPath      = 1
	columnDirectory = 2
)

// position is a line in one of a line table's files.
type position struct{ file, line uint32 }

// row says that the code from address up to the next row is at a position.
type row struct {
	address uint64
	position
}

// pathEntry is a directory or a file. Its name is read when first needed.
type pathEntry struct {
	name      value
	directory uint64
}

// lineTable maps the addresses of a unit to positions.
type lineTable struct {
	unit               *unit
	directories, files []pathEntry
	paths              map[uint32]string
	sequences          span.Index[[]row]
}

func (u *unit) readLineTable() *lineTable {
	t := &lineTable{unit: u, paths: map[uint32]string{}}
	start := u.root.values[fieldLineTable]
	if !start.present() {
		return t
	}
	c := u.data.line.At(start.number)
	offsetSize, end := readLength(c)
	c.StopAt(end)
	sizes := encoding{version: int(c.Uint(2)), offsetSize: offsetSize, addressSize: u.addressSize}
	if sizes.version >= 5 {
		c.Skip(2) // address and segment size
	}
	headerSize := c.Uint(offsetSize)
	programStart := c.Offset() + headerSize
	program := readLineProgram(c, sizes.version)
	if sizes.version >= 5 {
		t.directories = t.readPathTable(c, sizes)
		t.files = t.readPathTable(c, sizes)
	} else {
		t.directories = t.readPathList(c, sizes, false)
		t.files = t.readPathList(c, sizes, true)
	}
	if !c.Failed() {
		c.MoveTo(programStart)
		program.run(c, t)
	}
	return t
}

// readPathTable reads directories or files in the self-describing form of DWARF 5.
func (t *lineTable) readPathTable(c *elffile.Cursor, sizes encoding) []pathEntry {
	type column struct {
		content uint64
		form    form
	}
	columns := make([]column, c.Byte())
	for i := range columns {
		columns[i] = column{c.ULEB(), form(c.ULEB())}
	}
	var entries []pathEntry
	for count := c.ULEB(); count > 0 && t.unit.data.afford(c, recordBytes); count-- {
		var next pathEntry
		for _, column := range columns {
			switch v := sizes.readValue(c, column.form); column.content {
			case columnPath:
				next.name = v
			case columnDirectory:
				next.directory = v.number
			}
		}
		if !next.name.present() {
			c.Fail()
		}
		entries = append(entries, next)
	}
	return entries
}

// readPathList reads directories or files in the form of DWARF 4 and earlier, which
// counts from 1 and ends with an empty name.
func (t *lineTable) readPathList(c *elffile.Cursor, sizes encoding, isFiles bool) []pathEntry {
	entries := []pathEntry{{}}
	for {
		next := pathEntry{name: sizes.readValue(c, formString)}
		if c.Offset() == next.name.number+1 || !t.unit.data.afford(c, recordBytes) {
			return entries
		}
		if isFiles {
			next.directory = c.ULEB()
			c.ULEB() // time
			c.ULEB() // size
		}
		entries = append(entries, next)
	}
}

// lookup returns the position of the code at address.
func (t *lineTable) lookup(address uint64) (position, bool) {
	for _, rows := range t.sequences.Containing(address) {
		after := sort.Search(len(rows), func(i int) bool { return rows[i].address > address })
		return rows[max(after-1, 0)].position, true
	}
	return position{file: math.MaxUint32}, false
}

// path returns the name of a file, as absolute as the compiler left it.
func (t *lineTable) path(file uint32) string {
	if uint64(file) >= uint64(len(t.files)) {
		return ""
	}
	name, known := t.paths[file]
	if known {
		return name
	}
	entry := t.files[file]
	name = t.text(entry.name)
	if name != "" {
		compileDir := t.unit.text(t.unit.root.values[fieldCompDir])
		// Directory 0 is the compile directory itself, which may be relative.
		if entry.directory < uint64(len(t.directories)) {
			if dir := t.text(t.directories[entry.directory].name); dir != compileDir {
				name = within(dir, name)
			}
		}
		name = path.Clean(within(compileDir, name))
	}
	if t.unit.data.file.Memory.Spend(int64(recordBytes + len(name))) {
		t.paths[file] = name
		return name
	}
	return ""
}

func within(dir, name string) string {
	if path.IsAbs(name) {
		return name
	}
	return path.Join(dir, name)
}

func (t *lineTable) text(v value) string {
	if v.class == classText {
		return t.unit.data.line.At(v.number).String()
	}
	return t.unit.text(v)
}
