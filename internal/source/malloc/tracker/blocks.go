package tracker

// block is a live allocation that was recorded.
type block struct {
	address uint64 // 0 for no block
	size    int64
	site    uint32
	// generation counts the forks between the exec and the process that made it.
	generation uint32
}

// denseInterval is the sampling interval below which most pages of a heap hold
// several recorded blocks.
const denseInterval = 256

// blockTable finds live blocks by address. A fork shares its memory until either
// side writes to it, as the kernel does with the heap itself.
type blockTable struct {
	shadow *shadow      // nil where samples are too sparse for it
	hashed hashedBlocks // all that the shadow does not hold
}

func newBlockTable(interval int64) blockTable {
	if interval < denseInterval {
		return blockTable{shadow: newShadow()}
	}
	return blockTable{}
}

func (t *blockTable) fork() blockTable {
	child := blockTable{hashed: t.hashed.fork()}
	if t.shadow != nil {
		child.shadow = t.shadow.fork()
	}
	return child
}

// put adds a block, and returns the one that it displaced from its address, if any.
func (t *blockTable) put(b block) (replaced block) {
	if t.shadow != nil && fitsCell(b) {
		if c := t.shadow.cell(b.address, true); c != nil && (*c == 0 || c.holds(b.address)) {
			replaced, *c = c.unpack(b.address), pack(b)
			return replaced
		}
	}
	return t.hashed.put(b)
}

// find returns the block at address, and writes to nothing.
func (t *blockTable) find(address uint64) block {
	if t.shadow != nil {
		if c := t.shadow.read(address); c.holds(address) {
			return c.unpack(address)
		}
	}
	if t.hashed.count == 0 {
		return block{}
	}
	_, entry := t.hashed.locate(address)
	return *entry
}

// take removes and returns the block at address. Its address is 0 if there is none.
func (t *blockTable) take(address uint64) (taken block) {
	if t.shadow != nil {
		if c := t.shadow.cell(address, false); c != nil && c.holds(address) {
			taken, *c = c.unpack(address), 0
			return taken
		}
	}
	return t.hashed.take(address)
}
