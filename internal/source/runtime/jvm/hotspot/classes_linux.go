package hotspot

import (
	"cmp"
	"encoding/binary"
)

const (
	// maxClasses bounds one search. The JDK itself has about 30,000.
	maxClasses = 1 << 18
	// maxFieldBytes bounds the description of a class's fields.
	maxFieldBytes = 4 << 10
	// arrayLengthBytes is the size of the length that one of HotSpot's arrays starts with.
	arrayLengthBytes = 4
)

// bytes returns size bytes, which are zeros after a failure.
func (r *reader) bytes(address uint64, size int) []byte {
	buffer := make([]byte, size)
	_, err := r.memory.ReadAt(buffer, int64(address))
	r.err = cmp.Or(r.err, err)
	return buffer
}

func (r *reader) uint32(address uint64) uint32 {
	return binary.NativeEndian.Uint32(r.bytes(address, 4))
}

// symbol returns the text of a Symbol, or "" unless its length lies within the bounds.
func (r *reader) symbol(address uint64, shortest, longest int) string {
	length := int(binary.NativeEndian.Uint16(r.bytes(address+r.fields["Symbol::_length"], 2)))
	if length < shortest || length > longest {
		return ""
	}
	return string(r.bytes(address+r.fields["Symbol::_body"], length))
}

// bootClasses returns the newest class in a list that has all the JDK's direct subclasses of Object, and
// the field that leads to the next older one.
func (r *reader) bootClasses() (newest uint64, link string) {
	object := cmp.Or(r.static("vmClasses::_klasses[static_cast<int>(vmClassID::Object_klass_knum)]"),
		r.static("SystemDictionary::_well_known_klasses[SystemDictionary::Object_klass_knum]"))
	if r.isJDK8() {
		return r.member(object, "Klass::_subklass"), "Klass::_next_sibling"
	}
	return r.member(r.member(object, "Klass::_class_loader_data"), "ClassLoaderData::_klasses"), "Klass::_next_link"
}

func (r *reader) isJDK8() bool { return r.fields["CodeCache::_heap"] != 0 }

// classSearch waits for one of the JDK's classes to be loaded. It looks at each class only once.
type classSearch struct{ found, newestSeen uint64 }

func (s *classSearch) find(r *reader, name string) uint64 {
	if s.found != 0 {
		return s.found
	}
	newest, link := r.bootClasses()
	for class, count := newest, 0; class != 0 && class != s.newestSeen && count < maxClasses && r.err == nil; count++ {
		if r.symbol(r.member(class, "Klass::_name"), len(name), len(name)) == name {
			s.found = class
			break
		}
		class = r.member(class, link)
	}
	if r.err == nil {
		s.newestSeen = newest
	}
	return s.found
}

// mirror returns the address of a class's java.lang.Class, which holds its static fields.
func (r *reader) mirror(class uint64) uint64 {
	mirror := r.member(class, "Klass::_java_mirror")
	if r.isJDK8() || mirror == 0 {
		return mirror
	}
	return r.word(mirror) // it is a handle
}

// fieldOffsets returns the offsets of a class's fields, by name.
func (r *reader) fieldOffsets(class uint64) map[string]uint64 {
	names := r.member(class, "InstanceKlass::_constants") + r.fields["ConstantPool"]
	offsets := map[string]uint64{}
	add := func(name, offset uint64) {
		if r.err == nil {
			offsets[r.symbol(r.word(names+name*wordSize), 1, maxNameBytes)] = offset
		}
	}
	if stream := r.member(class, "InstanceKlass::_fieldinfo_stream"); stream != 0 {
		decodeFieldStream(r.bytes(stream+arrayLengthBytes, int(min(r.uint32(stream), maxFieldBytes))), add)
	} else if array := r.member(class, "InstanceKlass::_fields"); array != 0 {
		count := binary.NativeEndian.Uint16(r.bytes(class+r.fields["InstanceKlass::_java_fields_count"], 2))
		decodeFieldArray(r.bytes(array+arrayLengthBytes, min(int(count)*fieldEntryBytes, maxFieldBytes)), add)
	}
	return offsets
}

// Up to JDK 20 a field is six numbers of 16 bits. The second is its name, and the last two are its offset and a tag.
const (
	fieldEntryBytes = 12
	fieldNameAt     = 2
	fieldOffsetAt   = 8
	fieldTagBits    = 2
)

func decodeFieldArray(data []byte, add func(name, offset uint64)) {
	for ; len(data) >= fieldEntryBytes; data = data[fieldEntryBytes:] {
		add(uint64(binary.NativeEndian.Uint16(data[fieldNameAt:])),
			uint64(binary.NativeEndian.Uint32(data[fieldOffsetAt:])>>fieldTagBits))
	}
}

// decodeFieldStream reads the fields of JDK 21 and later, whose numbers are in HotSpot's UNSIGNED5 encoding.
func decodeFieldStream(data []byte, add func(name, offset uint64)) {
	const (
		lowestContinued = 192
		bitsPerByte     = 6
		// With each of these flags a field has one more number: it is initialized, generic or contended.
		flagsWithNumber = 1<<0 | 1<<2 | 1<<4
	)
	next := func() (number uint64) {
		for shift := 0; len(data) > 0; shift += bitsPerByte {
			b := data[0]
			number, data = number+uint64(b-1)<<shift, data[1:]
			if b < lowestContinued {
				break
			}
		}
		return number
	}
	declared, _ := next(), next() // the JVM's own fields follow those
	for ; declared > 0 && len(data) > 0; declared-- {
		name, _, offset, _, flags := next(), next(), next(), next(), next()
		add(name, offset)
		for flags &= flagsWithNumber; flags != 0; flags &= flags - 1 {
			next()
		}
	}
}
