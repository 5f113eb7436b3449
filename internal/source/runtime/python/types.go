package python

import "math"

// The offsets in every object, and in a type. Extensions are compiled against them, so they have not moved since 3.0.
const (
	typeAt, lengthAt, objectBytes                    = 8, 16, 16
	nameAt, basicSizeAt, itemSizeAt, reprAt, flagsAt = 24, 32, 40, 88, 168
	baseAt, dictAt, typeBytes                        = 256, 264, 272
	// Before an object lie the collector's links, and before those its dictionary and weak references.
	gcHeadBytes, managedBytes, maxPreHeader = 16, 16, 32
)

// The flags of a type.
const (
	inlineValuesFlag   = 1 << 2
	managedWeakrefFlag = 1 << 3
	managedDictFlag    = 1 << 4
	immutableFlag      = 1 << 8
	heapTypeFlag       = 1 << 9
	readyFlag          = 1 << 12
	collectedFlag      = 1 << 14
	tupleFlag          = 1 << 26
	metatypeFlag       = 1 << 31
)

const (
	maxTypes, maxRefuted = 1 << 18, 1 << 16
	// maxAncestors bounds the chain of a type's bases and metatypes.
	maxAncestors = 64
	maxBasicSize = 1 << 24
	recentTypes  = 1 << 10
)

// kind says where an object has more memory than its own block.
type kind uint8

const (
	plainKind kind = iota
	listKind
	dictKind
	orderedDictKind
	setKind
	dequeKind
	byteArrayKind
	arrayKind
	stringIOKind
	ndarrayKind
	// The kinds from here on hold no pointers to objects that matter.
	strKind
	intKind
	atomKind

	firstAtom = strKind
)

// knownTypes has the types of C code whose fields are read. One that has another size has changed, and is not.
var knownTypes = map[string]struct {
	kind        kind
	least, most uint64
}{
	"list": {listKind, 40, 40}, "dict": {dictKind, 48, 48}, "collections.OrderedDict": {orderedDictKind, 112, 112},
	"set": {setKind, 200, 200}, "frozenset": {setKind, 200, 200}, "collections.deque": {dequeKind, 80, 216},
	"bytearray": {byteArrayKind, 56, 56}, "array.array": {arrayKind, 64, 64}, "_io.StringIO": {stringIOKind, 128, 144},
	"numpy.ndarray": {ndarrayKind, 80, 96}, "str": {strKind, 64, 80}, "int": {intKind, 24, 24},
	"bytes": {atomKind, 33, 33}, "float": {atomKind, 24, 24},
}

// objectType is a type of the target, and what has been charged to it.
type objectType struct {
	tally
	address                    uint64
	preHeader                  uint64
	kind                       kind
	flags, basicSize, itemSize uint64
	// name and dict are addresses.
	name, dict uint64
}

// fits reports whether an object of the type could have been given a block of a size.
func (t *objectType) fits(size uint64) bool {
	least := alignUp(t.preHeader+t.basicSize, sizeStep)
	return size == least || t.kind == strKind || size > least && (t.itemSize > 0 || t.flags&inlineValuesFlag != 0)
}

// isReferenceCount reports whether a word can begin a live object. From 3.14 on, its highest bits are flags.
// A dead object has 0 there, or a pointer to the next.
func isReferenceCount(word uint64) bool {
	const flagBits = 0xff << 48
	return uint32(word) != 0 && word&^flagBits <= math.MaxUint32
}

// mayBePointer is true for the counts that are also addresses in a program that is not relocated.
func mayBePointer(references uint64) bool {
	const lowestProgram, immortal = 4 << 20, 3 << 30
	return references >= lowestProgram && references <= math.MaxUint32 && references%wordSize == 0 &&
		references != immortal
}

// typeTable remembers what has been found at the addresses that were taken for types.
type typeTable struct {
	all     map[uint64]*objectType
	refuted map[uint64]bool
	cache   [recentTypes]*objectType
}

func (tt *typeTable) recent(address uint64) *objectType {
	if t := tt.cache[address/sizeStep%recentTypes]; t != nil && t.address == address {
		return t
	}
	return nil
}

// typeOf returns the type that two words name, if they begin an object. Only a count that is surely one is worth
// a read of the target.
func (c *census) typeOf(references, address uint64) *objectType {
	switch {
	case !isReferenceCount(references):
		return nil
	case mayBePointer(references):
		return c.types.all[address]
	}
	return c.typeAt(address, 0)
}

// typeAt returns the type at an address, or nil if there is none.
func (c *census) typeAt(address uint64, depth int) *objectType {
	// A type is too large for a pool.
	if address < cellBytes || address >= maxAddress || address%wordSize != 0 || c.space.at(address).use.isPool() {
		return nil
	}
	tt := &c.types
	t := tt.all[address]
	if t == nil {
		if tt.refuted[address] || depth > maxAncestors || len(tt.all) >= maxTypes {
			return nil
		}
		if tt.all == nil {
			tt.all, tt.refuted = map[uint64]*objectType{}, map[uint64]bool{}
		} else if len(tt.refuted) >= maxRefuted {
			clear(tt.refuted)
		}
		tt.refuted[address] = true // which also ends a cycle of bases
		t = c.readType(address, depth)
		if t == nil {
			return nil
		}
		delete(tt.refuted, address)
		tt.all[address] = t
	}
	tt.cache[address/sizeStep%recentTypes] = t
	return t
}

func (c *census) readType(address uint64, depth int) *objectType {
	data := c.peek(address, typeBytes)
	t := &objectType{
		address: address, flags: wordAt(data, flagsAt), name: wordAt(data, nameAt), dict: wordAt(data, dictAt),
		basicSize: wordAt(data, basicSizeAt), itemSize: wordAt(data, itemSizeAt),
	}
	if !isReferenceCount(wordAt(data, 0)) || t.flags&readyFlag == 0 ||
		t.basicSize < objectBytes || max(t.basicSize, t.itemSize) > maxBasicSize {
		return nil
	}
	if meta := wordAt(data, typeAt); meta != c.typeType {
		if metatype := c.typeAt(meta, depth+1); metatype == nil || metatype.flags&metatypeFlag == 0 {
			return nil
		}
	}
	if t.flags&collectedFlag != 0 {
		t.preHeader = gcHeadBytes
	}
	if t.flags&(managedDictFlag|managedWeakrefFlag) != 0 {
		t.preHeader += managedBytes
	}
	if base := c.typeAt(wordAt(data, baseAt), depth+1); base != nil {
		t.kind = base.kind
	}
	// A class of the program's own may have any name.
	if t.flags&immutableFlag != 0 {
		known, isKnown := knownTypes[c.cString(t.name)]
		if isKnown && t.basicSize >= known.least && t.basicSize <= known.most {
			t.kind = known.kind
		}
	}
	return t
}

func (c *census) countOf(k kind) (count uint64) {
	for _, t := range c.types.all {
		if t.kind == k {
			count += t.count
		}
	}
	return count
}
