package python

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/memcensus/memcensus/internal/target"
)

// Releases, as Py_Version has them. Those before 3.11 lack that variable.
const release38, release310, release311, release312, release313, release314 = 0x308, 0x30a, 0x30b, 0x30c, 0x30d, 0x30e

// The reasons for which an interpreter's objects cannot be counted at any time.
var (
	errUnknownObjects = errors.New("memcensus knows those of CPython from 3.10 on, and these are laid out otherwise")
	errFreeThreaded   = errors.New("a free-threaded build keeps them in mimalloc, so they are in malloc's rows")
)

// From 3.13 on, _PyRuntime begins with offsets for debuggers: a cookie, the version, whether the build is
// free-threaded, and then a group of words for each structure.
const (
	offsetsCookie                = "xdebugpy"
	freeThreadedAt, offsetsBytes = 16, 2 << 10
)

// objectLayout has what differs between the objects of releases.
type objectLayout struct {
	release uint64
	// typeType is the address of the type of all types.
	typeType uint64
	// The characters of a string begin at one of these.
	asciiTextAt, wideTextAt uint64
}

// objectLayoutOf checks what the census assumes against the module's own types, and against its published offsets.
// A release that is newer than ours is taken if both agree.
func objectLayoutOf(module *target.Module, runtime, release uint64) (*objectLayout, error) {
	read := func(address, size uint64) []byte {
		data := make([]byte, size)
		n, _ := module.ReadAt(data, int64(address))
		return data[:n]
	}
	sizeOf := func(symbol string) uint64 {
		address, _ := module.Lookup(symbol)
		return wordAt(read(address, typeBytes), basicSizeAt)
	}
	l := &objectLayout{release: release, asciiTextAt: 40, wideTextAt: 56}
	if release < release312 {
		l.asciiTextAt, l.wideTextAt = 48, 72
	}
	l.typeType, _ = module.Lookup("PyType_Type")
	if release >= release313 {
		if err := l.checkPublished(read(runtime, offsetsBytes)); err != nil {
			return nil, err
		}
	}
	if release < release310 || sizeOf("PyBaseObject_Type") != objectBytes ||
		sizeOf("PyUnicode_Type") != l.wideTextAt+wordSize || sizeOf("PyDict_Type") != dictValuesAt+wordSize {
		return nil, errUnknownObjects
	}
	return l, nil
}

// checkPublished looks for each group by its values, since every release puts new ones between them.
func (l *objectLayout) checkPublished(offsets []byte) error {
	if !bytes.HasPrefix(offsets, []byte(offsetsCookie)) {
		return errUnknownObjects
	}
	if wordAt(offsets, freeThreadedAt) != 0 {
		return errFreeThreaded
	}
	isMissing := func(group []uint64) bool {
		wanted, _ := binary.Append(nil, binary.LittleEndian, group)
		return !bytes.Contains(offsets, wanted)
	}
	if slices.ContainsFunc([][]uint64{
		{objectBytes, typeAt},
		{nameAt, reprAt, flagsAt},
		{listRoomAt + wordSize, listItemsAt, lengthAt},
		{dictValuesAt + wordSize, dictKeysAt, dictValuesAt},
		{l.wideTextAt + wordSize, stateAt, lengthAt, l.asciiTextAt},
	}, isMissing) {
		return errUnknownObjects
	}
	return nil
}
