package hprof

import (
	"errors"
	"math"

	"github.com/memcensus/memcensus/internal/heapgraph"
)

// scanner makes the first pass over a file.
type scanner struct {
	*dump
	*cursor
	options heapgraph.Options

	symbols    map[uint64]string
	classNames map[uint64]uint64 // class id to symbol id
	stacks     stacks
	roots      []root

	classOf    heapgraph.Column
	arrays     [256]*class // of primitives, by type
	mirrors    *class      // stands for java.lang.Class until the names are known
	recent     [64]*class  // saves most look-ups by id
	arraySlots int64

	segmentEnd             int64 // as declared
	heapStarted, heapEnded bool
	limitErr               error
}

func newScanner(d *dump, options heapgraph.Options) *scanner {
	s := &scanner{
		dump: d, cursor: d.newCursor(), options: options,
		symbols: map[uint64]string{}, classNames: map[uint64]uint64{}, stacks: newStacks(),
	}
	s.mirrors = d.addClass(&class{name: "java.lang.Class"})
	for t := typeBool; t <= typeLong; t++ {
		s.arrays[t] = d.addClass(&class{name: t.String() + "[]", element: t})
	}
	return s
}

func (s *scanner) records() error {
	for more := true; more && s.position() < s.dump.size; {
		more = s.record() && !s.cut && s.limitErr == nil
	}
	switch {
	case s.err != nil:
		return s.err
	case s.limitErr != nil:
		return s.limitErr
	case s.classOf.Len() == 0 && (s.cut || s.graph.Partial):
		return errors.New("the dump is cut or damaged before its first object; copy or take it again")
	case s.classOf.Len() == 0:
		return errors.New("this HPROF file holds no heap; take a dump with `jcmd PID GC.heap_dump FILE`")
	case !s.heapEnded && (s.cut || !s.graph.Partial):
		s.warnOfLoss("the dump is cut after %d bytes, so objects are missing; check that its writer finished and the disk had room",
			s.dump.size)
	}
	return nil
}

// record reads one record, and reports whether to go on.
func (s *scanner) record() bool {
	start := s.position()
	tag, _, length := s.u1(), s.u4(), int64(s.u4())
	end := s.position() + length
	if s.cut {
		return false
	}
	switch tag {
	case 0:
		if !s.heapEnded {
			s.warnOfLoss("the dump is damaged from byte %d on, where a record has the tag 0", start)
		}
		return false
	case tagHeap, tagHeapSegment:
		if s.heapEnded {
			s.warn("the file holds more than one heap dump; the first is shown")
			return false
		}
		s.heapStarted = true
		more := s.segment(end)
		s.heapEnded = tag == tagHeap && more && !s.cut
		return more
	case tagHeapEnd:
		s.heapEnded = s.heapStarted
	case tagString:
		length -= int64(s.dump.idSize)
		if length >= 0 {
			id := s.id()
			s.symbols[id] = DecodeName(s.take(int(min(length, maxNameBytes))))
		}
	case tagLoadClass:
		serial, id, _, name := s.u4(), s.id(), s.u4(), s.id()
		s.classNames[id], s.stacks.classNames[serial] = name, name
	case tagFrame:
		s.stacks.readFrame(s.cursor)
	case tagTrace:
		s.stacks.readTrace(s.cursor, end)
	}
	s.seek(end)
	return true
}

// segment reads the heap records up to end, and reports whether to go on.
//
// Writers get the length wrong in two ways. One that dies leaves the 0 that it
// meant to fill in later, and some let the last record run past the end. Heap
// records have no length of their own but know their size, so we follow them.
func (s *scanner) segment(end int64) bool {
	s.enterSpace("")
	s.segmentEnd = end
	start := s.position()
	if start == end && !s.isRecordAt(s.position()) {
		s.warn("the segment at byte %d has the length 0, as if its writer had not finished", start-recordHeaderSize)
		return s.openSegment()
	}
	for s.position() < end && !s.cut && s.limitErr == nil {
		at := s.position()
		if !s.heapRecord() && !s.cut {
			s.warnOfLoss("the heap record at byte %d is damaged or unknown; the remaining %d bytes of its segment are left out",
				at, end-at)
			s.seek(end)
		}
	}
	if overrun := s.position() - end; overrun > 0 && !s.cut {
		s.warn("a record runs %d bytes past the end of the segment at byte %d", overrun, start-recordHeaderSize)
		if !s.isRecordAt(s.position()) {
			return s.openSegment()
		}
	}
	return true
}

// openSegment reads heap records until the next segment or the end of the heap.
func (s *scanner) openSegment() bool {
	s.segmentEnd = math.MaxInt64
	for s.position() < s.dump.size && !s.cut && s.limitErr == nil {
		at := s.position()
		tag := s.u1()
		s.seek(at)
		if tag == tagHeapSegment || tag == tagHeapEnd {
			break
		}
		if !s.heapRecord() && !s.cut {
			s.warnOfLoss("the dump is damaged from byte %d on", at)
			return false
		}
	}
	return true
}

// isRecordAt tells a top-level record from a heap record. The low tags mean
// something in both, so for those the length must lead to another record.
func (s *scanner) isRecordAt(offset int64) bool {
	ahead := s.newCursor()
	ahead.seek(offset)
	if ahead.cut {
		return false
	}
	for range 2 {
		if ahead.position() == s.dump.size {
			return true
		}
		tag := ahead.u1()
		if tag == tagHeap || tag == tagHeapSegment || tag == tagHeapEnd {
			return true
		}
		_, length := ahead.u4(), ahead.u4()
		ahead.skip(int64(length))
		if tag == 0 || tag > tagLastProfile || ahead.cut {
			return false
		}
	}
	return true
}
