package hotspot

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/symbol/elffile"
)

const (
	wordSize = 8
	// Far above what any JVM has: about 800 fields of 48 bytes.
	maxFields      = 4096
	maxFieldStride = 256
)

var errUnknownVM = errors.New("it is not a 64-bit HotSpot JVM of a known kind")

// wantedTypes are the classes of the JVM whose fields are looked up.
var wantedTypes = map[string]bool{
	"Universe": true, "CollectedHeap": true, "MemRegion": true, "CodeCache": true, "PerfMemory": true,
	"ThreadsSMRSupport": true, "ThreadsList": true, "JavaThread": true, "BarrierSet": true,
	"CardTableBarrierSet": true, "CardTable": true, "HeapRegion": true, "G1HeapRegion": true,
}

// Structs reads a JVM's variables by name, through the table that HotSpot exports
// for debuggers. The JVM runs on meanwhile.
type Structs struct {
	memory *os.File
	// fields holds the address of a static field, and the offset of any other.
	fields map[string]uint64
}

// OpenStructs reads the table.
func OpenStructs(pid int, maps []model.Mapping) (*Structs, error) {
	first := findLibrary(maps)
	if first == nil {
		return nil, ErrNotJVM
	}
	memory, err := os.Open(procfs.Path(pid, "mem"))
	if errors.Is(err, os.ErrPermission) {
		return nil, errors.New("its memory may not be read; start it with 'memcensus run', or run as root")
	} else if err != nil {
		return nil, err
	}
	s := &Structs{memory: memory, fields: map[string]uint64{}}
	if err := s.load(pid, first, maps); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Structs) load(pid int, first *model.Mapping, maps []model.Mapping) error {
	// Names come from the file: to read them from memory would add to the JVM's RSS.
	library, err := openMapped(pid, first)
	if err != nil {
		return fmt.Errorf("its library cannot be read (%w)", err)
	}
	defer library.Close()
	exported := map[string]uint64{}
	for name, address := range debuggerSymbols(library) {
		exported[name] = s.word(first.Start + address)
	}
	stride := exported["EntryArrayStride"]
	if stride < wordSize || stride > maxFieldStride {
		return errUnknownVM
	}
	names := stringReader{library: library, known: map[uint64]string{}}
	for _, m := range maps {
		if m.File == first.File {
			names.maps = append(names.maps, m)
		}
	}
	table := make([]byte, maxFields*stride)
	entry := table[:stride]
	column := func(name string) uint64 {
		return binary.NativeEndian.Uint64(entry[min(exported["Entry"+name+"Offset"], stride-wordSize):])
	}
	// A page at a time, so that nothing far beyond the table's end is touched.
	batch := 4096 / stride * stride
	for at := uint64(0); at < uint64(len(table)); at += stride {
		if at%batch == 0 {
			_, _ = s.memory.ReadAt(table[at:min(at+batch, uint64(len(table)))], int64(exported["s"]+at))
		}
		entry = table[at : at+stride]
		typeName := names.at(column("TypeName"))
		if typeName == "" {
			break
		}
		if wantedTypes[typeName] {
			// Of the two, the one that does not apply is zero.
			s.fields[typeName+"::"+names.at(column("FieldName"))] = column("Address") + column("Offset")
		}
	}
	if s.fields["Universe::_collectedHeap"] == 0 {
		return errUnknownVM
	}
	return nil
}

// debuggerSymbols returns the addresses of the symbols gHotSpotVMStruct*, by what
// follows those letters.
func debuggerSymbols(library io.ReaderAt) map[string]uint64 {
	file, err := elffile.New(library, elffile.NewBudget(1<<20))
	if err != nil || file.WordSize != wordSize {
		return nil
	}
	return file.Variables("gHotSpotVMStruct")
}

// stringReader reads a library's constant strings, given their addresses in a process.
type stringReader struct {
	library io.ReaderAt
	maps    []model.Mapping
	known   map[uint64]string
}

func (r *stringReader) at(address uint64) string {
	if text, ok := r.known[address]; ok {
		return text
	}
	var buffer [128]byte
	for _, m := range r.maps {
		if m.Start <= address && address < m.End() {
			_, _ = r.library.ReadAt(buffer[:], int64(m.Offset+address-m.Start))
		}
	}
	r.known[address], _, _ = strings.Cut(string(buffer[:]), "\x00")
	return r.known[address]
}

// word returns 0 for an address that cannot be read.
func (s *Structs) word(address uint64) uint64 {
	var buffer [wordSize]byte
	_, _ = s.memory.ReadAt(buffer[:], int64(address))
	return binary.NativeEndian.Uint64(buffer[:])
}

func (s *Structs) static(name string) uint64 { return s.word(s.fields[name]) }

// member returns the word in a field of the object at address, or 0.
func (s *Structs) member(object uint64, name string) uint64 {
	offset, ok := s.fields[name]
	if !ok || object == 0 {
		return 0
	}
	return s.word(object + offset)
}

// Close lets go of the process.
func (s *Structs) Close() { _ = s.memory.Close() }
