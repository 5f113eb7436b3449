package mimalloc

import (
	"github.com/memcensus/memcensus/internal/source/allocator"
)

// A segment of version 2 is aligned to its usual size. Its first slice has a header, and then a
// descriptor for every slice. A huge block has a longer segment to itself.
const (
	segmentSize      = 32 << 20
	slicesPerSegment = segmentSize / sliceSize
	maxSegmentSlices = 1 << 32

	// The header ends with these fields, which lie between the two offsets.
	firstTailAt, lastTailAt = 192, 384
	atSlices, atInfoSlices  = 0, 8
	atKind, atEntries       = 16, 24
	tailSize                = 40
	hugeKind                = 1
	// atSegmentSize is a field of the header from 2.1 on, when decommitting became purging.
	atSegmentSize = 32

	// The size of a descriptor depends on the release and the build.
	leastStride, mostStride = 80, 120

	// The fields that every descriptor starts with.
	atSliceCount, atSliceOffset = 0, 4
	atCapacity, atReserved      = 10, 12
	atFree                      = 16
	// Up to 2.1.2, these follow. The size of a block is then at most hugeBlockMark.
	atOldUsed, atOldBlockSize, atOldLocalFree, atOldThreadFree = 24, 28, 32, 40
	hugeBlockMark                                              = 2 << 30
	// Later releases have these.
	atLocalFree, atUsed, atBlockSize, atFirstBlock, atThreadFree = 24, 32, 40, 48, 56
)

// segment is a header that has been read.
type segment struct {
	span
	entries uint64
	release string
	// descriptors is valid until the next read. It was read at descriptorsAt.
	descriptors   []byte
	descriptorsAt uint64
}

// addSegments looks for a segment at every aligned address that could have one.
func (p *pass) addSegments() error {
	// Nothing below next is a header. A huge block that was freed reached up to freedEnd.
	var next, freedEnd uint64
	for i := range p.maps {
		m := &p.maps[i]
		for next = max(next, allocator.AlignUp(m.Start, segmentSize)); isUsed(m) && next < m.End() && p.Err() == nil; {
			s, err := p.readSegment(next)
			end := next + segmentSize
			switch {
			case err != nil:
				p.Doubt(0, err)
			case s == nil && next < freedEnd:
				p.addFreed(span{Start: next, End: min(end, freedEnd)})
			case s == nil:
			case p.addSegment(s):
				end = allocator.AlignUp(s.End, segmentSize)
			default:
				p.addFreed(span{Start: next, End: min(end, s.End)})
				freedEnd = s.End
			}
			next = end
		}
	}
	return p.Err()
}

// addFreed counts what is left of a segment that mimalloc has freed and not yet purged.
func (p *pass) addFreed(s span) {
	p.Claim(s)
	p.unused.add(p.AddUnused(s))
}

// readSegment returns nil if there is no header at an address.
func (p *pass) readSegment(address uint64) (*segment, error) {
	header, err := p.At(address, lastTailAt+tailSize+wordSize)
	if err != nil {
		return nil, err
	}
	for at := firstTailAt; at <= lastTailAt; at += wordSize {
		slices, entries := allocator.Word(header, at+atSlices), allocator.Word(header, at+atEntries)
		kind := allocator.HalfWord(header, at+atKind)
		// A secure build keeps the last slice as a guard.
		hasEntries := min(slices, slicesPerSegment)-entries <= 1
		hasSlices := kind == 0 && slices == slicesPerSegment ||
			kind == hugeKind && slices > 1 && slices < maxSegmentSlices
		if !hasSlices || !hasEntries || allocator.Word(header, at+atInfoSlices) != 1 ||
			allocator.Word(header, at+tailSize+atSliceCount) != 1 {
			continue
		}
		s := &segment{
			span: span{Start: address, End: address + slices*sliceSize}, entries: entries,
			release: releaseByDecommit, descriptorsAt: address + uint64(at+tailSize),
		}
		if allocator.Word(header, atSegmentSize) == s.Size() {
			s.release = releaseByPurge
		}
		s.descriptors, err = p.At(s.descriptorsAt, slicesPerSegment*mostStride)
		return s, err
	}
	return nil, nil
}

// addSegment counts a segment, unless it is one that has been freed.
func (p *pass) addSegment(s *segment) (isInUse bool) {
	stride := s.findStride()
	if stride == 0 {
		p.hasStrangePages = true
		p.Doubt(s.Size(), allocator.Damage{What: "a broken table of pages in the segment", Address: s.Start})
		return true
	}
	var pages []page
	for i := uint64(1); i < s.entries; i += s.sliceCount(i, stride) {
		descriptor := s.descriptors[i*stride:][:stride]
		if short(descriptor, atReserved) == 0 {
			continue
		}
		pages = append(pages, s.readPage(i, stride))
		if pages[len(pages)-1].isWorthWatching() {
			p.Watch(s.descriptorsAt+i*stride, descriptor)
		}
	}
	if pages == nil {
		return false
	}

	p.Claim(s.span)
	next := s.Start + sliceSize
	p.AddMetadata(span{Start: s.Start, End: next})
	for i := range pages {
		g := &pages[i]
		p.unused.add(p.AddUnused(span{Start: next, End: g.Start}))
		next = g.End
		if g.isSound() {
			p.release = s.release
			p.addPage(g)
		} else {
			p.doubtPage(g.Size(), g.descriptor)
		}
	}
	p.addFrontier(span{Start: next, End: s.End})
	return true
}

// findStride returns the size of a descriptor with which the pages fill the segment, or 0.
func (s *segment) findStride() uint64 {
	for stride := uint64(leastStride); stride <= mostStride; stride += wordSize {
		i := uint64(1)
		for i < s.entries && s.sliceCount(i, stride) > 0 {
			i += s.sliceCount(i, stride)
		}
		if i >= s.entries && s.Size()/sliceSize-i <= 1 {
			return stride
		}
	}
	return 0
}

// sliceCount returns the length of the page, or the unused run, that starts with a slice. It is 0 if none does.
func (s *segment) sliceCount(i, stride uint64) uint64 {
	if allocator.HalfWord(s.descriptors, int(i*stride)+atSliceOffset) != 0 {
		return 0
	}
	return uint64(allocator.HalfWord(s.descriptors, int(i*stride)+atSliceCount))
}

func (s *segment) readPage(i, stride uint64) page {
	data, start := s.descriptors[i*stride:], s.Start+i*sliceSize
	g := page{
		span:       span{Start: start, End: start + s.sliceCount(i, stride)*sliceSize},
		descriptor: s.descriptorsAt + i*stride, capacity: short(data, atCapacity), reserved: short(data, atReserved),
	}
	localFreeAt, threadFreeAt := atLocalFree, atThreadFree
	// The first descriptor is that of the header, as one block.
	if allocator.HalfWord(s.descriptors, atOldBlockSize) == sliceSize {
		localFreeAt, threadFreeAt = atOldLocalFree, atOldThreadFree
		g.usedAt, g.blockSize = atOldUsed, uint64(allocator.HalfWord(data, atOldBlockSize))
		g.firstBlock = start // a few small blocks may be left out, and the descriptor does not say how many
		if g.blockSize == hugeBlockMark {
			g.blockSize = g.Size()
		}
	} else {
		g.usedAt, g.blockSize = atUsed, allocator.Word(data, atBlockSize)
		g.firstBlock = allocator.Word(data, atFirstBlock)
	}
	g.used, g.canDelay = short(data, g.usedAt), true
	g.free, g.localFree = allocator.Word(data, atFree), allocator.Word(data, localFreeAt)
	// A secure build has its keys in this place, and the list after them.
	if word := allocator.Word(data, threadFreeAt); word > flagBits && !g.Holds(word) {
		g.readKeys(data[threadFreeAt:])
		threadFreeAt += 2 * wordSize
	}
	g.threadFree, g.threadFreeAt = allocator.Word(data, threadFreeAt), threadFreeAt
	return g
}
