package python

import "encoding/binary"

const (
	// A space is divided into granules of a pool's size, and those into cells of the smallest page's.
	granuleShift, cellShift = 14, 12
	cellBytes               = 1 << cellShift
	cellsPerGranule         = 1 << (granuleShift - cellShift)
	zoneShift               = 30
	granulesPerZone         = 1 << (zoneShift - granuleShift)
	// maxZones bounds our own memory, whatever the target has mapped.
	maxZones = 512
)

// use says what a granule holds. Between the two constants it is the block size of a pool, in steps.
type use uint8

const (
	unused use = 0
	// foreign is anonymous memory that is no pool, and so may be malloc's.
	foreign use = 255
)

func (u use) isPool() bool      { return u != unused && u != foreign }
func (u use) blockSize() uint64 { return uint64(u) * sizeStep }

// granule has a bit for each of its cells that takes up memory, and for each that other processes map too.
type granule struct {
	use             use
	present, shared uint8
}

type zone struct {
	number   uint64
	next     *zone
	granules [granulesPerZone]granule
}

// space tells what lies at any address, quickly enough to be asked about every word of a heap.
type space struct {
	zones     [maxZones]*zone
	zoneCount int
}

func (s *space) find(address uint64) *granule {
	for z := s.zones[address>>zoneShift%maxZones]; z != nil; z = z.next {
		if z.number == address>>zoneShift {
			return &z.granules[address>>granuleShift%granulesPerZone]
		}
	}
	return nil
}

func (s *space) at(address uint64) granule {
	if g := s.find(address); g != nil {
		return *g
	}
	return granule{}
}

// add returns the granule at an address, or nil if there is no room for it.
func (s *space) add(address uint64) *granule {
	if g := s.find(address); g != nil || s.zoneCount == maxZones {
		return g
	}
	first := &s.zones[address>>zoneShift%maxZones]
	*first = &zone{number: address >> zoneShift, next: *first}
	s.zoneCount++
	return s.find(address)
}

func cellBit(address uint64) uint8 { return 1 << (address >> cellShift % cellsPerGranule) }

// measure returns the bytes of a range that take up memory, and the shared among those.
func (s *space) measure(start, size uint64) (present, shared uint64) {
	for end := start + size; start < end; {
		g, length := s.at(start), min(cellBytes-start%cellBytes, end-start)
		if g.present&cellBit(start) != 0 {
			present += length
		}
		if g.shared&cellBit(start) != 0 {
			shared += length
		}
		start += length
	}
	return present, shared
}

// addressSet holds addresses that are aligned as blocks are.
type addressSet struct {
	granules map[uint64]*blockBits
	last     *blockBits
	lastKey  uint64
}

// blockBits has a bit for each place in a granule at which a block can begin.
type blockBits [largePoolBytes / sizeStep / 64]uint64

func (b *blockBits) has(offset uint64) bool {
	return b[offset%largePoolBytes/sizeStep/64]&(1<<(offset/sizeStep%64)) != 0
}

func (b *blockBits) set(offset uint64) {
	b[offset%largePoolBytes/sizeStep/64] |= 1 << (offset / sizeStep % 64)
}

// add reports whether the address is new.
func (s *addressSet) add(address uint64) bool {
	if key := address >> granuleShift; s.last == nil || key != s.lastKey {
		if s.granules == nil {
			s.granules = map[uint64]*blockBits{}
		}
		s.last, s.lastKey = s.granules[key], key
		if s.last == nil {
			s.last = new(blockBits)
			s.granules[key] = s.last
		}
	}
	isNew := !s.last.has(address)
	s.last.set(address)
	return isNew
}

// wordAt returns the word at an offset, or 0 if the data ends before it does.
func wordAt(data []byte, offset uint64) uint64 {
	if offset+wordSize > uint64(len(data)) {
		return 0
	}
	return binary.LittleEndian.Uint64(data[offset:])
}

func alignUp(size, unit uint64) uint64 { return (size + unit - 1) &^ (unit - 1) }
