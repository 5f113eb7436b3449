package python

import "math/bits"

// The offsets in the objects that own buffers.
const (
	listItemsAt, listRoomAt                      = 24, 32
	dictKeysAt, dictValuesAt                     = 32, 40
	orderedTableAt, orderedRoomAt, orderedNode   = 64, 72, 32
	setMaskAt, setTableAt, setEntry, setOwnMask  = 32, 40, 16, 7
	dequeFirstAt, dequeIndexAt, dequeBlockLength = 24, 40, 64
	dequeBlockBytes                              = (dequeBlockLength + 2) * wordSize
	byteArrayRoomAt, byteArrayDataAt             = 24, 32
	arrayItemsAt, arrayRoomAt, arrayFormatAt     = 24, 32, 40
	stringIODataAt, stringIORoomAt, stringIOUnit = 16, 40, 4

	ndarrayDataAt, ndarrayRankAt, ndarrayShapeAt, ndarrayFormatAt, ndarrayFlagsAt = 16, 24, 32, 56, 64
	ndarrayOwnsData, ndarrayMaxRank, dtypeKindAt                                  = 4, 64, 24

	// A string's state has the width of its characters, and says whether they follow it and are ASCII.
	stateAt, widthShift, widthMask, compactFlag, asciiFlag = 32, 2, 7, 1 << 5, 1 << 6
)

// times multiplies two numbers of the target's. The product is too large for any mapping if it would overflow.
func times(a, b uint64) uint64 {
	if high, low := bits.Mul64(a, b); high == 0 && low < maxAddress {
		return low
	}
	return maxAddress
}

// addParts charges an object's type with the buffers that only that object owns. block has its pre-header too.
func (c *census) addParts(t *objectType, block []byte) {
	object := block[t.preHeader:]
	field := func(offset uint64) uint64 { return wordAt(object, offset) }
	if t.flags&managedDictFlag != 0 {
		// Until 3.13, the values of attributes have a block of their own.
		switch tagged := wordAt(block, wordSize); {
		case c.release == release311:
			c.ownSmall(t, wordAt(block, 0))
		case c.release == release312 && tagged%2 == 1:
			c.ownSmall(t, tagged+1)
		}
	}
	switch t.kind {
	case listKind:
		size := times(field(listRoomAt), wordSize)
		c.own(buffer{t, field(listItemsAt), size, min(size, times(field(lengthAt), wordSize)), pointers})
	case orderedDictKind:
		c.own(buffer{owner: t, address: field(orderedTableAt), size: times(field(orderedRoomAt), wordSize)})
		if count := field(lengthAt); count <= field(orderedRoomAt) && count < maxBasicSize {
			t.bytes += count * orderedNode
			c.owned.bytes += count * orderedNode
		}
		fallthrough
	case dictKind:
		c.addTable(t, field(dictKeysAt), field(dictValuesAt))
	case setKind:
		if mask := field(setMaskAt); mask > setOwnMask {
			size := times(mask+1, setEntry)
			c.own(buffer{t, field(setTableAt), size, size, pointers})
		}
	case dequeKind:
		blocks := (field(dequeIndexAt) + field(lengthAt) + dequeBlockLength - 1) / dequeBlockLength
		c.own(buffer{t, field(dequeFirstAt), dequeBlockBytes, blocks, dequeBlocks})
	case byteArrayKind:
		c.own(buffer{owner: t, address: field(byteArrayDataAt), size: field(byteArrayRoomAt)})
	case arrayKind:
		const itemSizeShift = 32 // it follows the letter of the format
		size := times(field(arrayRoomAt), c.formatAt(field(arrayFormatAt))>>itemSizeShift)
		c.own(buffer{owner: t, address: field(arrayItemsAt), size: size})
	case stringIOKind:
		c.own(buffer{owner: t, address: field(stringIODataAt), size: times(field(stringIORoomAt), stringIOUnit)})
	case ndarrayKind:
		c.addNdarray(t, object)
	default:
	}
}

// addTable charges a dictionary's keys, or its values if the keys are those of a class.
func (c *census) addTable(t *objectType, keys, values uint64) {
	if values == 0 {
		c.own(buffer{owner: t, address: keys, size: keysHeaderBytes, content: dictKeys})
		return
	}
	// From 3.13 on, the values may lie inside the object whose attributes they are.
	u := c.space.at(values).use
	if u.isPool() && (c.release < release313 || (values%largePoolBytes-poolHeaderBytes)%u.blockSize() == 0) {
		c.ownSmall(t, values)
	}
}

// addNdarray leaves the data of a view to the array that owns it.
func (c *census) addNdarray(t *objectType, object []byte) {
	rank := uint64(uint32(wordAt(object, ndarrayRankAt)))
	if rank > ndarrayMaxRank {
		return
	}
	shape := buffer{owner: t, address: wordAt(object, ndarrayShapeAt), size: 2 * rank * wordSize}
	if wordAt(object, ndarrayFlagsAt)&ndarrayOwnsData != 0 {
		shape.content, shape.detail = shapeOfNumbers, wordAt(object, ndarrayDataAt)
		if byte(c.formatAt(wordAt(object, ndarrayFormatAt)+dtypeKindAt)) == 'O' {
			shape.content = shapeOfObjects
		}
	}
	c.own(shape)
}

// formatAt returns a word of a description that many arrays share.
func (c *census) formatAt(address uint64) uint64 {
	word, isKnown := c.formats[address]
	if !isKnown {
		if c.formats == nil || len(c.formats) >= maxRefuted {
			c.formats = map[uint64]uint64{}
		}
		word = wordAt(c.peek(address, wordSize), 0)
		c.formats[address] = word
	}
	return word
}

// addText charges what a string has apart from its block: its UTF-8, and in a subclass its characters.
func (c *census) addText(t *objectType, object []byte) {
	state := wordAt(object, stateAt)
	if state&compactFlag == 0 {
		c.own(buffer{owner: t, address: wordAt(object, c.wideTextAt), size: textBytes(object)})
	}
	if state&asciiFlag == 0 {
		c.own(buffer{owner: t, address: wordAt(object, c.asciiTextAt+wordSize), size: wordAt(object, c.asciiTextAt) + 1})
	}
}

func textBytes(object []byte) uint64 {
	return times(wordAt(object, lengthAt)+1, wordAt(object, stateAt)>>widthShift&widthMask)
}

// sizeOf returns the bytes that were asked for an object, without its pre-header.
func (c *census) sizeOf(t *objectType, object []byte) uint64 {
	const signBits, maxItems = 3, 1 << 20
	items := wordAt(object, lengthAt)
	switch state := wordAt(object, stateAt); {
	case t.kind == strKind && state&compactFlag != 0 && state&asciiFlag != 0:
		return c.asciiTextAt + textBytes(object)
	case t.kind == strKind && state&compactFlag != 0:
		return c.wideTextAt + textBytes(object)
	case t.kind == intKind && c.release >= release312:
		items >>= signBits
	case t.kind == intKind && int64(items) < 0:
		items = -items
	case t.kind == plainKind && t.flags&tupleFlag == 0 && items >= maxItems:
		items = 0 // a generator has a pointer in that place
	}
	return t.basicSize + times(items, t.itemSize)
}

// keyTable is the header of a dictionary's keys.
type keyTable struct {
	// The entries begin at entriesAt. used counts those that were ever filled.
	size, entriesAt, entryBytes, used uint64
}

const keysHeaderBytes = 40

// parseKeys returns an empty table for a header that makes no sense.
func (c *census) parseKeys(header []byte) (k keyTable) {
	const hashedEntry, stringEntry, largestShift = 24, 16, 40
	var slots uint64
	if c.release < release311 {
		const slotsAt, usedAt = 8, 32
		slots = wordAt(header, slotsAt)
		// An index is as wide as a signed number must be to count the slots.
		width := uint64(1) << bits.Len(uint(bits.Len64(slots-1)/8))
		k = keyTable{entriesAt: keysHeaderBytes + slots*width, entryBytes: hashedEntry, used: wordAt(header, usedAt)}
	} else {
		const sizesAt, usedAt, indexesAt = 8, 24, 32
		sizes := wordAt(header, sizesAt)
		slots = 1 << byte(sizes)
		k = keyTable{entriesAt: indexesAt + 1<<byte(sizes>>8), entryBytes: stringEntry, used: wordAt(header, usedAt)}
		if byte(sizes>>16) == 0 {
			k.entryBytes = hashedEntry
		}
	}
	room := 2 * slots / 3
	if bits.OnesCount64(slots) != 1 || max(slots, k.entriesAt) > 1<<largestShift || k.used > room {
		return keyTable{}
	}
	k.size = k.entriesAt + room*k.entryBytes
	return k
}
