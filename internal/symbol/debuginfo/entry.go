package debuginfo

import (
	"debug/dwarf"

	"github.com/memcensus/memcensus/internal/symbol/elffile"
)

const (
	maxAttributes       = 128
	attrMIPSLinkageName = dwarf.Attr(0x2007) // the linkage name before DWARF 4
	attrGNUAddrBase     = dwarf.Attr(0x2133)
)

// field numbers the few attributes that we keep.
type field uint8

const (
	fieldIgnored field = iota
	fieldName
	fieldLinkageName
	fieldOrigin // the abstract instance or the declaration, which has the name
	fieldLowPC
	fieldHighPC
	fieldRanges
	fieldCallFile
	fieldCallLine
	fieldLineTable
	fieldCompDir
	fieldStrOffsetsBase
	fieldAddrBase
	fieldRnglistsBase
	fieldCount
)

var fields = map[dwarf.Attr]field{
	dwarf.AttrName:           fieldName,
	dwarf.AttrLinkageName:    fieldLinkageName,
	attrMIPSLinkageName:      fieldLinkageName,
	dwarf.AttrAbstractOrigin: fieldOrigin,
	dwarf.AttrSpecification:  fieldOrigin,
	dwarf.AttrLowpc:          fieldLowPC,
	dwarf.AttrHighpc:         fieldHighPC,
	dwarf.AttrRanges:         fieldRanges,
	dwarf.AttrCallFile:       fieldCallFile,
	dwarf.AttrCallLine:       fieldCallLine,
	dwarf.AttrStmtList:       fieldLineTable,
	dwarf.AttrCompDir:        fieldCompDir,
	dwarf.AttrStrOffsetsBase: fieldStrOffsetsBase,
	dwarf.AttrAddrBase:       fieldAddrBase,
	attrGNUAddrBase:          fieldAddrBase,
	dwarf.AttrRnglistsBase:   fieldRnglistsBase,
}

// entry is one node of a unit's tree. Tag 0 ends a list of children.
type entry struct {
	tag         dwarf.Tag
	hasChildren bool
	values      [fieldCount]value
}

// abbrev is the layout that several entries share.
type abbrev struct {
	tag         dwarf.Tag
	hasChildren bool
	attributes  []attribute
}

type attribute struct {
	field    field
	form     form
	constant uint64 // the value, if the form is formImplicitConst
}

type abbrevTable map[uint64]*abbrev

func (d *Data) abbrevsAt(offset uint64) abbrevTable {
	if table := d.abbrevs[offset]; table != nil {
		return table
	}
	table := abbrevTable{}
	d.abbrevs[offset] = table
	c := d.abbrev.At(offset)
	for code := c.ULEB(); code != 0; code = c.ULEB() {
		if layout := readAbbrev(c); d.afford(c, recordBytes+16*cap(layout.attributes)) {
			table[code] = layout
		}
	}
	return table
}

func readAbbrev(c *elffile.Cursor) *abbrev {
	layout := &abbrev{tag: dwarf.Tag(c.ULEB()), hasChildren: c.Byte() != 0}
	for range maxAttributes {
		name, how := dwarf.Attr(c.ULEB()), form(c.ULEB())
		if name == 0 && how == 0 {
			return layout
		}
		next := attribute{field: fields[name], form: how}
		if how == formImplicitConst {
			next.constant = uint64(c.SLEB())
		}
		layout.attributes = append(layout.attributes, next)
	}
	c.Fail()
	return layout
}

// readEntry decodes the entry at the cursor into e.
func (u *unit) readEntry(c *elffile.Cursor, e *entry) {
	*e = entry{}
	code := c.ULEB()
	if code == 0 {
		return
	}
	layout := u.abbrevs[code]
	if layout == nil {
		c.Fail()
		return
	}
	e.tag, e.hasChildren = layout.tag, layout.hasChildren
	for _, a := range layout.attributes {
		if a.form == formImplicitConst {
			e.values[a.field] = value{classNumber, a.constant}
		} else {
			e.values[a.field] = u.readValue(c, a.form)
		}
	}
}
