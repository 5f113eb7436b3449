package python

import (
	"cmp"
	"encoding/binary"
	"math/bits"
)

// maxWaitingBuffers bounds our own memory while the pools are read.
const maxWaitingBuffers = 1 << 16

// readPools types every block that is in use.
func (c *census) readPools() {
	for _, run := range c.pools {
		for start := run.start; start < run.end && c.err == nil; start += windowBytes {
			data := c.storage[0][:min(windowBytes, run.end-start)]
			c.copyInto(data, start)
			for at := uint64(0); at < uint64(len(data)); at += largePoolBytes {
				c.addPool(start+at, data[at:][:largePoolBytes])
			}
			if len(c.buffers) >= maxWaitingBuffers {
				c.readBuffers()
			}
		}
	}
}

func (c *census) addPool(address uint64, pool []byte) {
	size := blockSizeOf(pool, address)
	if size == 0 {
		c.doubt = cmp.Or(c.doubt, whyChanged)
		return
	}
	g := c.space.at(address)
	wanted := uint64(binary.LittleEndian.Uint32(pool[countAt:]))
	end := min(uint64(binary.LittleEndian.Uint32(pool[nextAt:])), largePoolBytes-size+1)
	var found, taken uint64
	if wanted > 0 {
		var free blockBits
		for at := wordAt(pool, freeBlockAt) - address; at < largePoolBytes && !free.has(at); {
			free.set(at)
			at = wordAt(pool, at) - address
		}
		for at := uint64(poolHeaderBytes); at < end; at += size {
			if free.has(at) {
				continue
			}
			found++
			if row := c.addBlock(pool[at : at+size]); row != nil {
				row.count++
				row.bytes += size
				taken += size
				if g.shared&cellBit(at) != 0 {
					row.shared += size
				}
			}
		}
	}
	if found != wanted {
		c.doubt = cmp.Or(c.doubt, whyChanged)
	}
	present := uint64(bits.OnesCount8(g.present)) * cellBytes
	c.free += present - min(present, taken+poolHeaderBytes)
	c.poolCount++
}

// addBlock returns the row of a block that pymalloc counts as in use. That is nil for a dead object which the
// interpreter keeps on a free list.
func (c *census) addBlock(block []byte) *tally {
	size := uint64(len(block))
	for at := uint64(0); at <= maxPreHeader && at < size; at += gcHeadBytes {
		references, address := wordAt(block, at), wordAt(block, at+typeAt)
		isLive := isReferenceCount(references)
		t := c.types.recent(address)
		if t == nil && isLive {
			t = c.typeOf(references, address)
		}
		// In a program at a fixed address, a pointer to None can pass for a count.
		if t == nil || t.preHeader != at || (!isLive || mayBePointer(references)) && !t.fits(size) {
			continue
		}
		if !isLive {
			return nil
		}
		if t.kind < firstAtom {
			c.addParts(t, block)
			c.searchWords(block[:at])
			c.searchWords(block[at+objectBytes:])
		} else if t.kind == strKind {
			c.addText(t, block[at:])
		}
		return &t.tally
	}
	c.searchWords(block)
	return &c.bare
}

// searchWords notes each word that may point to an object outside the pools.
func (c *census) searchWords(data []byte) {
	for ; len(data) >= wordSize; data = data[wordSize:] {
		word := binary.LittleEndian.Uint64(data)
		if word%sizeStep != 0 || word == 0 {
			continue
		}
		if g := c.space.find(word); g != nil && g.use == foreign {
			c.suspect(word)
		}
	}
}

func (c *census) suspect(address uint64) {
	if c.queued.add(address) {
		c.objects = append(c.objects, address)
	}
}
