package hotspot

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/target"
)

const (
	wordSize = 8
	// Far above what any JVM has: about 800 fields of 48 bytes.
	maxFields      = 4096
	maxFieldStride = 256
	maxNameBytes   = 128
)

var errUnknownVM = errors.New("it is not a 64-bit HotSpot JVM of a known kind")

// wantedTypes are the classes of the JVM whose fields are looked up.
var wantedTypes = map[string]bool{
	"Universe": true, "CollectedHeap": true, "MemRegion": true, "CodeCache": true, "PerfMemory": true,
	"ThreadsSMRSupport": true, "ThreadsList": true, "JavaThread": true, "BarrierSet": true,
	"CardTableBarrierSet": true, "CardTable": true, "HeapRegion": true, "G1HeapRegion": true,
	"vmClasses": true, "SystemDictionary": true, "ClassLoaderData": true, "Klass": true, "InstanceKlass": true,
	"ConstantPool": true, "Symbol": true, "CompressedOops": true, "java_lang_Class": true,
}

// fields holds, by "Class::name", the address of each static field and the offset of any other.
// By "Class" alone it holds the size of the class.
type fields map[string]uint64

// reader reads a JVM's variables by name, while that runs on. After a failed read it gives 0, and
// the caller must check err before it trusts any value.
type reader struct {
	memory target.Memory
	fields fields
	err    error // the first
}

// openReader returns a reader of the known fields or, if that is nil, of those in the table that
// HotSpot exports for debuggers.
func openReader(process target.Process, maps []model.Mapping, known fields) (*reader, error) {
	library := findLibrary(maps)
	if known == nil && library == nil {
		return nil, ErrNotJVM
	}
	memory, err := process.OpenMemory()
	if errors.Is(err, fs.ErrPermission) {
		return nil, errors.New("its memory may not be read; " +
			procfs.Remedy(procfs.SysPtrace, "start it with 'memcensus run', or run as root"))
	} else if err != nil {
		return nil, err
	}
	r := &reader{memory: memory, fields: known}
	if known == nil {
		if err := r.readTable(process, library); err != nil {
			memory.Close()
			return nil, err
		}
	}
	return r, nil
}

func (r *reader) readTable(process target.Process, first *model.Mapping) error {
	library, err := target.OpenModule(process, first)
	if err != nil {
		return fmt.Errorf("its library cannot be read (%w)", err)
	}
	defer library.Close()
	r.fields = fields{}
	names := map[uint64]string{}
	text := func(address uint64) string {
		if _, isKnown := names[address]; !isKnown {
			var buffer [maxNameBytes]byte
			n, _ := library.ReadAt(buffer[:], int64(address)) // a table ends with a null name
			names[address], _, _ = strings.Cut(string(buffer[:n]), "\x00")
		}
		return names[address]
	}
	err = r.readEntries(library.Variables("gHotSpotVMStruct"), text, func(class string, column func(string) uint64) {
		// Of the two, the one that does not apply is zero.
		r.fields[class+"::"+text(column("FieldName"))] = column("Address") + column("Offset")
	})
	if r.fields["Universe::_collectedHeap"] == 0 {
		return cmp.Or(r.err, err, errUnknownVM)
	}
	return cmp.Or(err, r.readEntries(library.Variables("gHotSpotVMType"), text,
		func(class string, column func(string) uint64) { r.fields[class] = column("Size") }))
}

// readEntries visits the wanted types' entries in one of the tables. exported has the addresses of
// the variables that describe the table, by the ends of their names.
func (r *reader) readEntries(exported map[string]uint64, text func(address uint64) string,
	visit func(class string, column func(name string) uint64),
) error {
	for name, address := range exported {
		exported[name] = r.word(address)
	}
	stride := exported["EntryArrayStride"]
	if stride < wordSize || stride > maxFieldStride {
		return cmp.Or(r.err, errUnknownVM)
	}
	// This reads past the table's end, so only a table that is cut short is an error.
	table := make([]byte, maxFields*stride)
	n, err := r.memory.ReadAt(table, int64(exported["s"]))
	for entry := range slices.Chunk(table[:uint64(n)/stride*stride], int(stride)) {
		column := func(name string) uint64 {
			return binary.NativeEndian.Uint64(entry[min(exported["Entry"+name+"Offset"], stride-wordSize):])
		}
		class := text(column("TypeName"))
		if class == "" {
			return r.err
		}
		if wantedTypes[class] {
			visit(class, column)
		}
	}
	return cmp.Or(r.err, err)
}

// words returns count words, or fewer with an error.
func (r *reader) words(address uint64, count int) (words []uint64, err error) {
	buffer := make([]byte, wordSize*count)
	n, err := r.memory.ReadAt(buffer, int64(address))
	for word := range slices.Chunk(buffer[:n/wordSize*wordSize], wordSize) {
		words = append(words, binary.NativeEndian.Uint64(word))
	}
	return words, err
}

func (r *reader) word(address uint64) uint64 {
	words, err := r.words(address, 1)
	if err != nil {
		r.err = cmp.Or(r.err, err)
		return 0
	}
	return words[0]
}

// static returns the word in a static field, or 0 if this JVM has no such field.
func (r *reader) static(name string) uint64 {
	if address, ok := r.fields[name]; ok {
		return r.word(address)
	}
	return 0
}

// member returns the word in a field of an object, or 0 if that is null or has no such field.
func (r *reader) member(object uint64, name string) uint64 {
	if offset, ok := r.fields[name]; ok && object != 0 {
		return r.word(object + offset)
	}
	return 0
}
