package hprof

// Records at the top level of the file.
const (
	tagString      = 0x01
	tagLoadClass   = 0x02
	tagFrame       = 0x04
	tagTrace       = 0x05
	tagHeap        = 0x0C
	tagLastProfile = 0x0E // of the old profiling agent's records, which we skip
	tagHeapSegment = 0x1C
	tagHeapEnd     = 0x2C

	recordHeaderSize = 9
)

// Records within a heap.
const (
	tagJNILocal       = 0x02
	tagJavaFrame      = 0x03
	tagStickyClass    = 0x05
	tagThread         = 0x08
	tagClass          = 0x20
	tagInstance       = 0x21
	tagObjectArray    = 0x22
	tagPrimitiveArray = 0x23
	tagUnreachable    = 0x90
	tagEmptiedArray   = 0xC3 // a primitive array without its values
	tagHeapInfo       = 0xFE
)

// rootKind describes a root's record: the object's id, then further ids and 4-byte words.
type rootKind struct {
	name       string
	ids, words int
	// transient roots last only as long as a call. They lose ties between paths.
	transient bool
}

var rootKinds = [256]rootKind{
	0x01:           {name: "JNI global", ids: 1},
	tagJNILocal:    {name: "JNI local", words: 2, transient: true},
	tagJavaFrame:   {name: "local variable", words: 2, transient: true},
	0x04:           {name: "native stack", words: 1, transient: true},
	tagStickyClass: {name: "system class"},
	0x06:           {name: "thread block", words: 1, transient: true},
	0x07:           {name: "monitor in use", transient: true},
	tagThread:      {name: "thread", words: 2},
	0x89:           {name: "interned string"},
	0x8A:           {name: "being finalized", transient: true},
	0x8B:           {name: "debugger", transient: true},
	0x8C:           {name: "reference cleanup", transient: true},
	0x8D:           {name: "VM internal"},
	0x8E:           {name: "JNI monitor", words: 2, transient: true},
	0xFF:           {name: "unknown root"},
}

// valueType is the type of a field or of an array's elements.
type valueType uint8

const (
	typeObject valueType = 2
	typeBool   valueType = iota + 3
	typeChar
	typeFloat
	typeDouble
	typeByte
	typeShort
	typeInt
	typeLong
)

var valueTypes = [256]struct {
	name       string
	descriptor byte
	size       int
}{
	typeObject: {"object", 'L', 0},
	typeBool:   {"boolean", 'Z', 1},
	typeChar:   {"char", 'C', 2},
	typeFloat:  {"float", 'F', 4},
	typeDouble: {"double", 'D', 8},
	typeByte:   {"byte", 'B', 1},
	typeShort:  {"short", 'S', 2},
	typeInt:    {"int", 'I', 4},
	typeLong:   {"long", 'J', 8},
}

func (t valueType) String() string { return valueTypes[t].name }

// size returns the bytes of a value, or 0 if there is no such type.
func (t valueType) size(referenceSize int) int {
	if t == typeObject {
		return referenceSize
	}
	return valueTypes[t].size
}
