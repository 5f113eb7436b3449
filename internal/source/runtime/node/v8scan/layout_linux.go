package v8scan

import (
	"encoding/binary"
	"errors"
	"path"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/target"
)

// ErrUnknownLayout reports a V8 whose heap cannot be read.
var ErrUnknownLayout = errors.New("its V8 lays out the heap in an unknown way")

// layout holds what differs between versions of V8, which exports it for debuggers.
type layout struct {
	typeOffset, sizeOffset                  int // within a map
	firstNonString, oddball, symbol, number int
	function, accessors                     int
}

// openV8 opens the module that has V8 in it.
func openV8(process target.Process, maps []model.Mapping) (*target.Module, error) {
	for file, first := range target.Modules(maps) {
		if strings.HasPrefix(path.Base(file), "libnode.so") {
			return target.OpenModule(process, first)
		}
	}
	return target.OpenProgram(process)
}

func readLayout(process target.Process, maps []model.Mapping) (l layout, err error) {
	module, err := openV8(process, maps)
	if err != nil {
		return l, ErrUnknownLayout
	}
	defer module.Close()
	variables := module.Variables("v8dbg_")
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
		var value [4]byte
		if _, err := module.ReadAt(value[:], int64(variables[name])); variables[name] == 0 || err != nil {
			return l, ErrUnknownLayout
		}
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
