package hprof

import (
	"fmt"

	"github.com/memcensus/memcensus/internal/heapgraph"
)

// heapRecord reads one record within a heap, and reports whether it was valid.
func (s *scanner) heapRecord() bool {
	start := s.position()
	switch tag := s.u1(); tag {
	case tagInstance, tagObjectArray, tagPrimitiveArray, tagEmptiedArray:
		return s.objectRecord(tag, start)
	case tagClass:
		return s.classRecord(start)
	case tagHeapInfo:
		heap, name := s.u4(), s.symbols[s.id()]
		if name == "" {
			name = fmt.Sprintf("heap %#x", heap)
		}
		s.enterSpace(name)
	case tagUnreachable:
		s.id()
	default:
		if rootKinds[tag].name == "" {
			return false
		}
		s.rootRecord(tag)
	}
	return true
}

func (s *scanner) objectRecord(tag byte, start int64) bool {
	o := s.object(tag)
	// When the object's length and the segment's disagree, trust the one that leads to a record.
	if end := s.position() + o.bodySize; end > s.segmentEnd && !s.isRecordAt(end) && s.isRecordAt(s.segmentEnd) {
		return false
	}
	s.skip(o.bodySize)
	if s.cut {
		return false
	}
	var c *class
	switch tag {
	case tagInstance:
		c = s.classWithID(o.classID)
		c.instances++
	case tagObjectArray:
		c = s.classWithID(o.classID)
		c.element = typeObject
		s.arraySlots += o.length
	default:
		c = s.arrays[o.element]
		if c == nil {
			return false
		}
	}
	s.addObject(o.id, c, start)
	return true
}

func (s *scanner) classRecord(start int64) bool {
	id := s.id()
	definition, ok := readDefinition(s.cursor)
	if !ok || s.cut {
		return false
	}
	// Android lists some classes twice.
	if c := s.classWithID(id); c.definition == nil {
		c.definition = definition
		s.addObject(id, s.mirrors, start)
	}
	return true
}

func (s *scanner) rootRecord(tag byte) {
	kind := &rootKinds[tag]
	r := root{id: s.id(), tag: tag}
	s.skip(int64(kind.ids * s.dump.idSize))
	if kind.words > 0 {
		r.thread = s.u4()
	}
	if kind.words > 1 {
		r.frame = s.u4()
	}
	if !s.cut {
		s.roots = append(s.roots, r)
	}
}

func (s *scanner) classWithID(id uint64) *class {
	recent := &s.recent[(id>>3^id>>9)%uint64(len(s.recent))]
	if *recent != nil && (*recent).id == id {
		return *recent
	}
	c := s.byID[id]
	if c == nil {
		c = s.addClass(&class{id: id})
		s.byID[id] = c
		if len(s.classes) > MaxClasses {
			s.limitErr = fmt.Errorf("the dump names more than the limit of %d classes; it is probably damaged", MaxClasses)
		}
	}
	*recent = c
	return c
}

func (s *scanner) addObject(id uint64, c *class, offset int64) {
	s.graph.IDs.Append(id)
	s.offsets.Append(uint64(offset))
	s.classOf.Append(uint64(c.index))

	const checkEvery = 1 << 18
	if count := int64(s.classOf.Len()); count%checkEvery == 0 {
		s.options.Report("reading", offset, s.dump.size)
		// A heap that is too large already is refused now, judging the rest by this part.
		if s.options.Admit(count, 0, cost) != nil {
			whole := int64(float64(count) * float64(s.dump.size) / float64(offset))
			s.limitErr = s.options.Admit(whole, 2*whole, cost)
		}
	}
}

// enterSpace notes the Android heap of the objects that follow.
func (s *scanner) enterSpace(name string) {
	g, next := s.graph, heapgraph.NodeID(s.classOf.Len())
	if name == "" {
		if len(g.Spaces) == 0 {
			return
		}
		name = defaultSpace
	}
	if last := len(g.Spaces) - 1; last >= 0 && g.Spaces[last].First == next {
		g.Spaces = g.Spaces[:last]
	} else if last < 0 && next > 0 {
		g.Spaces = append(g.Spaces, heapgraph.Space{Name: defaultSpace})
	}
	if last := len(g.Spaces) - 1; last < 0 || g.Spaces[last].Name != name {
		g.Spaces = append(g.Spaces, heapgraph.Space{First: next, Name: name})
	}
}
