package python

import (
	"cmp"
	"slices"
)

const (
	// objectHeadBytes reaches from before an object to the last field that is read of any.
	objectHeadBytes = maxPreHeader + gcHeadBytes + 96
	// To copy nearGap bytes that nobody wants costs as much as one more read.
	nearGap = 12 << 10
)

// content says what a buffer holds, and what its detail means.
type content uint8

const (
	// opaque holds no pointers.
	opaque content = iota
	// pointers has them in its first detail bytes.
	pointers
	// dictKeys has its size in its header.
	dictKeys
	// dequeBlocks is the first of detail blocks in a chain.
	dequeBlocks
	// A shape has the lengths and the strides of an array, whose data is at detail.
	shapeOfNumbers
	shapeOfObjects
)

// buffer is a block that is no object, and belongs to one.
type buffer struct {
	owner                 *objectType
	address, size, detail uint64
	content               content
}

// own charges a buffer, at once unless it has to be read.
func (c *census) own(b buffer) {
	switch {
	case b.address == 0 || b.size == 0:
	case c.ownSmall(b.owner, b.address):
		if b.content >= shapeOfNumbers {
			c.buffers = append(c.buffers, b)
		}
	case b.content == opaque:
		c.charge(b.owner, b.address, b.size)
	case c.isSurveyed(b.address, b.size) || c.surveyAgain(b.address, b.size):
		c.queued.add(b.address)
		c.buffers = append(c.buffers, b)
	}
}

// ownSmall charges the block of a pool that holds an address, if there is one. The block need not be read, since
// its pool tells its size, and it is searched for pointers in its turn.
func (c *census) ownSmall(owner *objectType, address uint64) bool {
	g := c.space.at(address)
	if !g.use.isPool() {
		return false
	}
	block := tally{bytes: g.use.blockSize()}
	if g.shared&cellBit(address) != 0 {
		block.shared = block.bytes
	}
	owner.add(block)
	c.owned.add(block)
	return true
}

// charge gives a type the pages of one of malloc's blocks that take up memory. It reports whether the block is new.
func (c *census) charge(owner *objectType, address, size uint64) bool {
	if address%sizeStep != 0 || !c.isMapped(address, size) || !c.advance(size/cellBytes*wordSize) ||
		!c.charged.add(address) {
		return false
	}
	present, shared := c.space.measure(address, alignUp(size+wordSize, sizeStep)) // with malloc's header
	owner.add(tally{bytes: present, inMalloc: present, shared: shared})
	return c.spend(present)
}

// search looks for pointers in a range of any length.
func (c *census) search(start, size uint64) {
	for end := start + size; start < end && c.advance(windowBytes/cellBytes); start += windowBytes {
		length := min(end-start, windowBytes)
		if present, _ := c.space.measure(start, length); present > 0 && c.spend(present) {
			c.searchWords(c.read(start, length, 0))
		}
	}
}

// follow reads all that has been found outside the pools, and what that leads to. Each round goes from low
// addresses to high, so that neighbours are copied together.
func (c *census) follow() {
	for len(c.buffers)+len(c.objects) > 0 && c.err == nil {
		c.readBuffers()
		round := c.objects
		c.objects = nil
		slices.Sort(round)
		for i, address := range round {
			if !c.advance(objectHeadBytes) {
				return
			}
			start := address - maxPreHeader
			var ahead uint64
			if !c.hasRead(start, objectHeadBytes) {
				ahead = reach(round[i:], func(a uint64) span { return span{a, a + objectHeadBytes} })
			}
			c.addLarge(address, c.read(start, objectHeadBytes, ahead))
		}
	}
}

// reach returns the end of the items that are worth copying with the first.
func reach[T any](items []T, spanOf func(T) span) uint64 {
	all := spanOf(items[0])
	for _, item := range items[1:] {
		next := spanOf(item)
		if next.start > all.end+nearGap || next.end > all.start+windowBytes {
			break
		}
		all.end = max(all.end, next.end)
	}
	return all.end
}

// addLarge counts the object at an address, or the one whose collector's links are there. head begins maxPreHeader
// before that. An old pointer to a freed object does no harm, since that has no references.
func (c *census) addLarge(address uint64, head []byte) {
	for _, skipped := range [...]uint64{0, gcHeadBytes} {
		at := maxPreHeader + skipped
		if !isReferenceCount(wordAt(head, at)) {
			continue
		}
		t := c.types.recent(wordAt(head, at+typeAt))
		if t == nil {
			t = c.typeOf(wordAt(head, at), wordAt(head, at+typeAt))
		}
		if t == nil || t.preHeader < skipped {
			continue
		}
		start, size := address+skipped-t.preHeader, t.preHeader+c.sizeOf(t, head[at:])
		// What is small enough for a pool is seldom elsewhere, and a few pointers can look like it.
		if size <= largestSmallBlock && mayBePointer(wordAt(head, at)) || !c.charge(t, start, size) {
			return
		}
		t.count++
		if t.kind < firstAtom {
			c.addParts(t, head[at-t.preHeader:])
			c.search(start, size)
		} else if t.kind == strKind {
			c.addText(t, head[at:])
		}
		return
	}
}

func (c *census) readBuffers() {
	for len(c.buffers) > 0 && c.err == nil {
		round := c.buffers
		c.buffers = nil
		slices.SortFunc(round, func(a, b buffer) int { return cmp.Compare(a.address, b.address) })
		for i, b := range round {
			if !c.advance(objectHeadBytes) {
				return
			}
			if size := min(b.size, windowBytes); !c.hasRead(b.address, size) {
				c.read(b.address, size, reach(round[i:], func(b buffer) span {
					return span{b.address, b.address + max(min(b.size, windowBytes), cellBytes)}
				}))
			}
			c.readBuffer(b)
		}
	}
}

func (c *census) readBuffer(b buffer) {
	switch b.content {
	case pointers:
		if c.charge(b.owner, b.address, b.size) {
			c.search(b.address, b.detail)
		}
	case dictKeys:
		k := c.parseKeys(c.read(b.address, b.size, 0))
		isThere := k.size > 0 && (c.isSurveyed(b.address, k.size) || c.surveyAgain(b.address, k.size))
		if isThere && c.charge(b.owner, b.address, k.size) {
			c.search(b.address+k.entriesAt, k.used*k.entryBytes)
		}
	case dequeBlocks:
		for left := max(b.detail, 1); left > 0 && c.charge(b.owner, b.address, b.size); left-- {
			block := c.read(b.address, b.size, b.address+cellBytes)
			c.searchWords(block[wordSize : b.size-wordSize])
			b.address = wordAt(block, b.size-wordSize)
		}
	case shapeOfNumbers, shapeOfObjects:
		shape, data := c.read(b.address, b.size, 0), buffer{owner: b.owner, address: b.detail}
		for at := uint64(0); at < b.size/2; at += wordSize {
			length := wordAt(shape, at)
			if length == 0 {
				data.size = 0
				break
			}
			if length > 1 || b.size == 2*wordSize { // any stride will do for an axis of one element
				data.size = max(data.size, times(length, wordAt(shape, b.size/2+at)))
			}
		}
		if b.content == shapeOfObjects {
			data.content, data.detail = pointers, data.size
		}
		if c.space.at(b.address).use == foreign {
			c.charge(b.owner, b.address, b.size)
		}
		c.own(data)
	case opaque:
	}
}
