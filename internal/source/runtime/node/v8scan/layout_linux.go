package v8scan

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/symbol/elffile"
	"github.com/memcensus/memcensus/internal/untrusted"
)

// ErrUnknownLayout reports a V8 whose heap cannot be read.
var ErrUnknownLayout = errors.New("its V8 lays out the heap in an unknown way")

// layout holds what differs between versions of V8, which exports it for debuggers.
type layout struct {
	typeOffset, sizeOffset                  int // within a map
	firstNonString, oddball, symbol, number int
	function, accessors                     int
}

func readLayout(pid int, maps []model.Mapping) (layout, error) {
	executable, _ := os.Readlink(procfs.Path(pid, "exe"))
	mapped := strings.TrimSuffix(executable, " (deleted)")
	file, err := untrusted.Open("", procfs.Path(pid, "exe"))
	if i := slices.IndexFunc(maps, isLibrary); i >= 0 && err == nil {
		_ = file.Close()
		mapped = maps[i].Path
		file, err = untrusted.OpenInode(procfs.Path(pid, "root"), mapped, maps[i].File.Inode)
	}
	if err != nil {
		return layout{}, ErrUnknownLayout
	}
	defer func() { _ = file.Close() }()
	return parseLayout(file, slices.DeleteFunc(slices.Clone(maps), func(m model.Mapping) bool {
		return strings.TrimSuffix(m.Path, " (deleted)") != mapped
	}))
}

func isLibrary(m model.Mapping) bool { return strings.HasPrefix(path.Base(m.Path), "libnode.so") }

// parseLayout reads the values from the file, given its mappings, so that no page is faulted in.
func parseLayout(file io.ReaderAt, maps []model.Mapping) (l layout, err error) {
	program, err := elffile.Glance(file)
	// V8 may map a copy of its code below the library.
	start := slices.IndexFunc(maps, func(m model.Mapping) bool { return m.Offset == 0 })
	if err != nil || start < 0 {
		return l, ErrUnknownLayout
	}
	first, _ := program.AddressOf(0)
	bias, variables := maps[start].Start-first, program.Variables("v8dbg_")
	var taggedSize int
	for name, into := range map[string]*int{
		"TaggedSize":                                         &taggedSize,
		"FirstNonstringType":                                 &l.firstNonString,
		"class_Map__instance_type__uint16_t":                 &l.typeOffset,
		"class_Map__instance_size_in_words__char":            &l.sizeOffset,
		"type_Oddball__ODDBALL_TYPE":                         &l.oddball,
		"type_Symbol__SYMBOL_TYPE":                           &l.symbol,
		"type_HeapNumber__HEAP_NUMBER_TYPE":                  &l.number,
		"type_AccessorPair__ACCESSOR_PAIR_TYPE":              &l.accessors,
		"type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE": &l.function,
	} {
		address := variables[name] + bias
		i := slices.IndexFunc(maps, func(m model.Mapping) bool { return m.Start <= address && address < m.End() })
		if variables[name] == 0 || i < 0 {
			return l, ErrUnknownLayout
		}
		var value [4]byte
		_, _ = file.ReadAt(value[:], int64(maps[i].Offset+address-maps[i].Start))
		*into = int(binary.NativeEndian.Uint32(value[:]))
	}
	// Both fields must lie in a map's second word. Compressed pointers are not read.
	if taggedSize != wordBytes || l.typeOffset/wordBytes != 1 || l.sizeOffset/wordBytes != 1 {
		return l, ErrUnknownLayout
	}
	return l, nil
}

// shape is what a map says of its objects.
type shape struct {
	instanceType uint16
	hasFixedSize bool
}

func (l *layout) shapeOf(secondWord uint64) shape {
	field := func(offset int) uint64 { return secondWord >> (8 * (offset - wordBytes)) }
	return shape{uint16(field(l.typeOffset)), uint8(field(l.sizeOffset)) != 0}
}
