package hprof

import (
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// nameTable numbers the names of fields.
type nameTable struct {
	texts   []string
	indexes map[string]uint32
}

// The references that the VM keeps from a class.
const (
	nameSuper = iota
	nameLoader
	nameSigners
	nameProtectionDomain
	nameConstant
)

func newNameTable() nameTable {
	return nameTable{
		texts:   []string{"superclass", "class loader", "signers", "protection domain", "constant pool"},
		indexes: map[string]uint32{},
	}
}

func (t *nameTable) add(text string) uint32 {
	if text == "" {
		text = "(unnamed)"
	}
	index, ok := t.indexes[text]
	if !ok {
		index = uint32(len(t.texts))
		t.texts, t.indexes[text] = append(t.texts, text), index
	}
	return index
}

// sourceName spells a class as source code does: "[[Ljava/lang/String;" becomes
// "java.lang.String[][]". Android's names are spelled so already.
func sourceName(name string) string {
	element := strings.TrimLeft(name, "[")
	dimensions := len(name) - len(element)
	if dimensions > 0 {
		element = elementName(element)
	}
	return strings.ReplaceAll(element, "/", ".") + strings.Repeat("[]", dimensions)
}

func elementName(descriptor string) string {
	for t := typeBool; t <= typeLong; t++ {
		if descriptor == string(valueTypes[t].descriptor) {
			return t.String()
		}
	}
	return strings.TrimSuffix(strings.TrimPrefix(descriptor, "L"), ";")
}

// DecodeName reads the JVM's modified UTF-8, which encodes each UTF-16 unit alone.
func DecodeName(data []byte) string {
	if utf8.Valid(data) {
		return string(data)
	}
	var units []uint16
	for len(data) > 0 {
		unit, size := uint16(utf8.RuneError), 1
		switch first := uint16(data[0]); {
		case first < 0x80:
			unit = first
		case first>>5 == 0b110 && len(data) >= 2:
			unit, size = first&0x1F<<6|uint16(data[1]&0x3F), 2
		case first>>4 == 0b1110 && len(data) >= 3:
			unit, size = first&0x0F<<12|uint16(data[1]&0x3F)<<6|uint16(data[2]&0x3F), 3
		}
		units, data = append(units, unit), data[size:]
	}
	return string(utf16.Decode(units))
}
