package mimalloc

import (
	"encoding/binary"
	"math/bits"

	"github.com/memcensus/memcensus/internal/source/allocator"
)

const (
	// flagBits are the low bits of the head of a page's list of blocks that other threads have freed.
	flagBits = 3
	// afterDelayedFree is in those while one of its blocks is in its heap's list.
	afterDelayedFree = 2
	// listAttempts is how often a list that keeps changing is followed.
	listAttempts = 4
	// Of the pages from which nothing is being allocated, one in watchPeriod is watched for changes.
	watchPeriod = 16
)

// page is what a descriptor says, in any version.
type page struct {
	span
	descriptor uint64
	// firstBlock is where its blocks start. It has room for reserved of them, and has set up capacity.
	firstBlock, blockSize, reserved, capacity uint64
	// used includes the blocks that other threads have freed, until its own thread collects those.
	used uint64
	// free is the next block that its thread would allocate, and localFree the last that this has freed.
	free, localFree uint64
	// threadFree is the first block that other threads have freed, with flags.
	threadFree uint64
	// These are the offsets of the two in the descriptor.
	usedAt, threadFreeAt int
	// canDelay is true in version 2, where the first such block goes to a list of the page's heap.
	canDelay bool
	// keys are the words among which a secure build has the two with which it scrambles links.
	keys [4]uint64
}

func short(data []byte, at int) uint64 { return uint64(binary.NativeEndian.Uint16(data[at:])) }

func (g *page) readKeys(data []byte) {
	for i := range g.keys {
		g.keys[i] = allocator.Word(data, i*wordSize)
	}
}

// isSound reports whether the numbers fit together. One block may be on its way in or out.
func (g *page) isSound() bool {
	return g.blockSize >= wordSize && g.blockSize%wordSize == 0 && g.reserved > 0 &&
		g.used <= g.capacity && g.capacity <= g.reserved && (g.free|g.localFree != 0 || g.used+1 >= g.capacity) &&
		g.Holds(g.firstBlock) && g.blockSize <= (g.End-g.firstBlock)/g.reserved &&
		(g.threadFree <= flagBits || g.Holds(g.threadFree))
}

// isWorthWatching picks the pages whose descriptors are read again, to see whether the heap is in use.
func (g *page) isWorthWatching() bool { return g.free != 0 || g.Start/sliceSize%watchPeriod == 0 }

// addPage counts a sound page.
func (p *pass) addPage(g *page) {
	freed, err := p.countThreadFree(g)
	for attempt := 1; err != nil && p.readAgain(g) && attempt < listAttempts; attempt++ {
		freed, err = p.countThreadFree(g)
	}
	if err != nil {
		p.Doubt(g.Size(), err)
	}
	if g.canDelay && g.threadFree&flagBits == afterDelayedFree {
		freed++
	}
	live := g.used - min(freed, g.used)
	free, shared := p.AddSlab(allocator.Slab{
		Span: g.span, Blocks: span{Start: g.firstBlock, End: g.firstBlock + g.capacity*g.blockSize},
		BlockSize: g.blockSize, Live: live, IsLarge: g.reserved == 1,
	})
	if live == 0 {
		p.emptied.add(free, shared)
	}
}

// readAgain updates a page whose list could not be followed, and reports whether that has changed. Most
// often its thread has just collected it.
func (p *pass) readAgain(g *page) bool {
	p.Forget()
	data, err := p.At(g.descriptor, uint64(g.threadFreeAt+wordSize))
	if err != nil || allocator.Word(data, g.threadFreeAt) == g.threadFree {
		return false
	}
	g.used, g.threadFree = min(short(data, g.usedAt), g.capacity), allocator.Word(data, g.threadFreeAt)
	p.IsEstimate = true
	return true
}

// countThreadFree returns the number of blocks that other threads have freed, as far as it could follow them.
func (p *pass) countThreadFree(g *page) (count uint64, err error) {
	block := g.threadFree &^ flagBits
	var whole []byte
	if block != 0 && g.Size() == sliceSize {
		whole, err = p.At(g.Start, sliceSize)
		if err != nil {
			return 0, err
		}
	}
	for ; block != 0; count++ {
		if !g.Holds(block) || block%wordSize != 0 || count == g.used {
			return count, allocator.Damage{What: "a broken list of free blocks in the page", Address: g.Start}
		}
		var link []byte
		if whole != nil {
			link = whole[block-g.Start:]
		} else {
			link, err = p.At(block, wordSize)
		}
		if err != nil {
			return count, err
		}
		block = g.unscramble(allocator.Word(link, 0))
	}
	return count, nil
}

// unscramble returns the block that a link points to. A scrambled list ends with the descriptor.
func (g *page) unscramble(link uint64) uint64 {
	if link == 0 || g.Holds(link) {
		return link
	}
	for i, key := range g.keys[:len(g.keys)-1] {
		switch block := bits.RotateLeft64(link-key, -int(key%64)) ^ g.keys[i+1]; {
		case block == g.descriptor:
			return 0
		case g.Holds(block):
			return block
		}
	}
	return link
}

// doubtPage notes a descriptor that makes no sense.
func (p *pass) doubtPage(size, descriptor uint64) {
	p.hasStrangePages = true
	p.Doubt(size, allocator.Damage{What: "a broken descriptor of a page", Address: descriptor})
}
