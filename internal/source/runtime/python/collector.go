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
// list, a threshold and a count. They are followed by the address of the first.
const (
	enabledOffset   = -12
	generationBytes = 24
	thresholdOffset = 16
	countOffset     = 20
	oldest          = 2
	selfOffset      = 3 * generationBytes
	// fullCountOffset is that of the oldest generation's statistics, which follow the permanent generation.
	fullCountOffset = selfOffset + wordSize + generationBytes + oldest*3*wordSize
	// survivorsOffset is that of long_lived_total, and long_lived_pending follows.
	survivorsOffset = fullCountOffset + 6*wordSize
	stateBytes      = survivorsOffset + 2*wordSize
)

// madeDue is added to the count of young objects. It is far above any threshold that is meant to be reached.
const madeDue = 1 << 28

var errUnknownCollector = errors.New("memcensus knows the collector of CPython 3.8 to 3.13, with the GIL")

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
func readCollector(memory io.ReaderAt, address uint64) (c collector, err error) {
	data := make([]byte, stateBytes-enabledOffset)
	if _, err := memory.ReadAt(data, int64(address)+enabledOffset); err != nil {
		return c, err
	}
	small := func(offset int) int64 { return int64(int32(binary.LittleEndian.Uint32(data[offset-enabledOffset:]))) }
	word := func(offset int) uint64 { return binary.LittleEndian.Uint64(data[offset-enabledOffset:]) }
	const maxCount = 1 << 40
	if word(selfOffset) != address || small(enabledOffset)&^1 != 0 ||
		max(word(fullCountOffset), word(survivorsOffset), word(survivorsOffset+wordSize)) > maxCount {
		return c, errUnknownCollector
	}
	// Each list is a ring, the permanent generation's too.
	for _, list := range []int{0, generationBytes, oldest * generationBytes, selfOffset + wordSize} {
		if next := word(list); next == 0 || next%wordSize != 0 || next >= maxAddress || small(list+thresholdOffset) < 0 {
			return c, errUnknownCollector
		}
	}
	for i := range c.counts {
		c.thresholds[i], c.counts[i] = small(i*generationBytes+thresholdOffset), small(i*generationBytes+countOffset)
	}
	c.isEnabled, c.fullCollections = small(enabledOffset) == 1 && c.thresholds[0] > 0, int64(word(fullCountOffset))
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
func (c *collector) makeDue(memory io.WriterAt, address uint64) error {
	write := func(offset uint64, value any) error {
		data, _ := binary.Append(nil, binary.LittleEndian, value)
		_, err := memory.WriteAt(data, int64(address+offset))
		return err
	}
	return errors.Join(
		write(survivorsOffset, int64(0)), // or it waits until the old generation has grown by a quarter
		write(oldest*generationBytes+countOffset, int32(max(c.counts[oldest], c.thresholds[oldest]+1))),
		write(countOffset, int32(c.counts[0]+madeDue)))
}

// findCollector returns the address of the collector's state. It looks in _PyRuntime, which holds the
// state in 3.8, and then in each structure that its start points at, since one of them is the main
// interpreter.
func findCollector(memory target.Memory, runtime uint64) (uint64, error) {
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
		for at := selfOffset; at+wordSize <= len(data); at += wordSize {
			if address := place + uint64(at-selfOffset); binary.LittleEndian.Uint64(data[at:]) == address {
				if _, err := readCollector(memory, address); err == nil {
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
