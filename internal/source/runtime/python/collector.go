package python

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/memcensus/memcensus/internal/target"
)

const (
	wordSize   = 8
	maxAddress = 1 << 56
)

// Offsets in the collector's state, from its first generation. A generation is the head of a
// list, a threshold and a count.
const (
	enabledOffset   = -12
	generationBytes = 24
	thresholdOffset = 16
	countOffset     = 20
	oldest          = 2
	// fullCountOffset leads from the permanent generation to the statistics of the oldest, which follow it.
	fullCountOffset = generationBytes + oldest*3*wordSize
)

// layout has the offsets that differ between releases.
type layout struct {
	// self is that of the first generation's address, and survivors that of long_lived_total, which
	// long_lived_pending follows.
	self, permanent, survivors int
}

// The first releases of 3.14 had an incremental collector, which matches neither.
var (
	classicLayout = layout{self: 72, permanent: 80, survivors: 200}
	layoutOf314   = layout{self: 232, permanent: 72, survivors: 216}
)

// madeDue is added to the count of young objects. It is far above any threshold that is meant to be reached.
const madeDue = 1 << 28

var errUnknownCollector = errors.New("memcensus knows the collector of CPython 3.8 to 3.14, " +
	"but for free-threaded builds and the incremental one of early 3.14")

// collector is the state of the main interpreter's collector at one moment.
type collector struct {
	isEnabled          bool
	thresholds, counts [oldest + 1]int64
	fullCollections    int64
	// isDue is true from our request until the collection begins.
	isDue bool
}

// readCollector reads the state at address. It accepts only one that points at itself, which also
// tells that its interpreter is still there.
func (l *layout) readCollector(memory io.ReaderAt, address uint64) (c collector, err error) {
	data := make([]byte, max(l.self, l.survivors+wordSize)+wordSize-enabledOffset)
	if _, err := memory.ReadAt(data, int64(address)+enabledOffset); err != nil {
		return c, err
	}
	small := func(offset int) int64 { return int64(int32(binary.LittleEndian.Uint32(data[offset-enabledOffset:]))) }
	word := func(offset int) uint64 { return binary.LittleEndian.Uint64(data[offset-enabledOffset:]) }
	const maxCount = 1 << 40
	fullCount := word(l.permanent + fullCountOffset)
	if word(l.self) != address || small(enabledOffset)&^1 != 0 ||
		max(fullCount, word(l.survivors), word(l.survivors+wordSize)) > maxCount {
		return c, errUnknownCollector
	}
	// Each list is a ring, the permanent generation's too.
	for _, list := range []int{0, generationBytes, oldest * generationBytes, l.permanent} {
		if next := word(list); next == 0 || next%wordSize != 0 || next >= maxAddress || small(list+thresholdOffset) < 0 {
			return c, errUnknownCollector
		}
	}
	for i := range c.counts {
		c.thresholds[i], c.counts[i] = small(i*generationBytes+thresholdOffset), small(i*generationBytes+countOffset)
	}
	c.isEnabled, c.fullCollections = small(enabledOffset) == 1 && c.thresholds[0] > 0, int64(fullCount)
	c.isDue = c.isEnabled && c.counts[0] > max(madeDue/2, c.thresholds[0])
	if c.isDue {
		c.counts[0] = max(0, c.counts[0]-madeDue)
	}
	return c, nil
}

// uncollected is about how many objects that can form cycles have been added since the last full collection.
func (c *collector) uncollected() int64 {
	const maxYoung, maxMiddle = 1 << 20, 1 << 10 // they keep the product in range
	return c.counts[0] + min(c.thresholds[0], maxYoung)*(c.counts[1]+min(c.thresholds[1]+1, maxMiddle)*c.counts[oldest])
}

// makeDue has the next allocation of a container start a full collection. These counters only
// say when to collect, and the collection resets them, so to lose a race for one does no harm.
func (l *layout) makeDue(c *collector, memory io.WriterAt, address uint64) error {
	write := func(offset uint64, value any) error {
		data, _ := binary.Append(nil, binary.LittleEndian, value)
		_, err := memory.WriteAt(data, int64(address+offset))
		return err
	}
	return errors.Join(
		write(uint64(l.survivors), int64(0)), // or it waits until the old generation has grown by a quarter
		write(oldest*generationBytes+countOffset, int32(max(c.counts[oldest], c.thresholds[oldest]+1))),
		write(countOffset, int32(c.counts[0]+madeDue)))
}

// findCollector returns the address of the collector's state. It looks in _PyRuntime, which holds the
// state in 3.8, and then in each structure that its start points at, since one of them is the main
// interpreter.
func (l *layout) findCollector(memory target.Memory, runtime uint64) (uint64, error) {
	const headBytes, searchBytes = 1 << 10, 16 << 10
	head := residentBytes(memory, runtime, headBytes)
	places := []uint64{runtime}
	for at := 0; at+2*wordSize <= len(head); at += wordSize {
		// With one interpreter, the head of their list and the main one are the same.
		first, main := binary.LittleEndian.Uint64(head[at:]), binary.LittleEndian.Uint64(head[at+wordSize:])
		if first != 0 && first%wordSize == 0 && first == main {
			places = append(places, first)
		}
	}
	for _, place := range places {
		data := residentBytes(memory, place, searchBytes)
		for at := l.self; at+wordSize <= len(data); at += wordSize {
			if address := place + uint64(at-l.self); binary.LittleEndian.Uint64(data[at:]) == address {
				if _, err := l.readCollector(memory, address); err == nil {
					return address, nil
				}
			}
		}
	}
	return 0, errUnknownCollector
}

// residentBytes returns memory for a search. What is not resident, or cannot be read, is zeros.
func residentBytes(memory target.Memory, address, size uint64) []byte {
	data := make([]byte, size)
	_, _, _ = target.ReadSparse(memory, data, address)
	return data
}
