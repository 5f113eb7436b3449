package hotspot

import (
	"cmp"
	"errors"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/target"
)

const (
	// The low bits of an object's header are 1 unless it is locked, or the collector is moving it.
	lockBits, unlocked = 3, 1
	// compactClassShift is where a header of one word has the class. In a longer header those bits are 0.
	compactClassShift = 42
	narrowPointerSize = 4
	maxBufferBytes    = 1 << 48
)

// ErrMoving says that the collector was moving the objects that were to be read.
var ErrMoving = errors.New("the collector is moving objects")

// DirectBuffers is what the JVM's BufferPoolMXBean gives for the pool "direct".
type DirectBuffers struct{ Bytes, Count int64 }

// bufferCounters says where the JDK counts direct buffers: in static AtomicLongs of java.nio.Bits.
type bufferCounters struct {
	class classSearch
	// These are the offsets of the static fields, or 0 while those are not known.
	bytes, count uint64
	isNarrow     bool
}

// DirectBuffers reads the JDK's own counters. maps is needed only until a call has succeeded. It must
// not be called for ZGC, whose pointers lead to an object's old place long after that has moved.
func (l *Layout) DirectBuffers(process target.Process, maps []model.Mapping) (DirectBuffers, error) {
	r, err := openReader(process, maps, l.fields)
	if err != nil {
		return DirectBuffers{}, err
	}
	defer r.memory.Close()
	l.fields = r.fields
	return l.buffers.read(r)
}

// IsKnown reports whether the JVM's table of fields has been read.
func (l *Layout) IsKnown() bool { return l.fields != nil }

func (c *bufferCounters) read(r *reader) (DirectBuffers, error) {
	class := c.class.find(r, "java/nio/Bits")
	if class == 0 || r.mirror(class) == 0 {
		return DirectBuffers{}, r.err // the first direct buffer loads it
	}
	if c.bytes == 0 {
		if err := c.locate(r, class); err != nil {
			return DirectBuffers{}, err
		}
	}
	mirror := r.mirror(class)
	bytesObject, countObject := c.reference(r, mirror+c.bytes), c.reference(r, mirror+c.count)
	bytes, bytesClass := r.atomicLong(bytesObject)
	count, countClass := r.atomicLong(countObject)

	// Any of these objects may have moved meanwhile, and others have taken its place.
	isSteady := r.word(mirror+uint64(r.uint32(r.fields["java_lang_Class::_klass_offset"]))) == class &&
		r.word(mirror)&lockBits != lockBits && bytesClass != 0 && bytesClass == countClass &&
		c.reference(r, mirror+c.bytes) == bytesObject && c.reference(r, mirror+c.count) == countObject &&
		r.mirror(class) == mirror
	if r.err != nil || !isSteady || bytes > maxBufferBytes || count > maxBufferBytes {
		return DirectBuffers{}, ErrMoving
	}
	return DirectBuffers{int64(bytes), int64(count)}, nil
}

func (c *bufferCounters) locate(r *reader, class uint64) error {
	offsets := r.fieldOffsets(class)
	bytes := cmp.Or(offsets["RESERVED_MEMORY"], offsets["reservedMemory"])
	capacity := cmp.Or(offsets["TOTAL_CAPACITY"], offsets["totalCapacity"])
	count := cmp.Or(offsets["COUNT"], offsets["count"])
	if r.err != nil || bytes == 0 || capacity == 0 || count == 0 {
		return cmp.Or(r.err, errUnknownVM)
	}
	// The first two are neighbours, and so show the size of a pointer.
	c.bytes, c.count, c.isNarrow = bytes, count, capacity-bytes == narrowPointerSize
	return nil
}

// reference returns the address of the object that a field refers to.
func (c *bufferCounters) reference(r *reader, field uint64) uint64 {
	if !c.isNarrow {
		return r.word(field)
	}
	for _, owner := range []string{"CompressedOops::", "CompressedOops::_narrow_oop.", "Universe::_narrow_oop."} {
		if shift, ok := r.fields[owner+"_shift"]; ok {
			return r.static(owner+"_base") + uint64(r.uint32(field))<<r.uint32(shift)
		}
	}
	return 0
}

// atomicLong returns the value of such an object, and a number for its class, which is 0 if it is being moved.
func (r *reader) atomicLong(object uint64) (value, class uint64) {
	switch header := r.word(object); {
	case header&lockBits != unlocked:
		return 0, 0
	case header>>compactClassShift != 0:
		return r.word(object + wordSize), header >> compactClassShift
	}
	return r.word(object + 2*wordSize), uint64(r.uint32(object + wordSize))
}
