package debuginfo

import (
	"debug/dwarf"

	"github.com/memcensus/memcensus/internal/symbol/span"
)

const (
	maxTreeDepth   = 4096
	maxInlineDepth = 256
)

// scope is the code of a function, or of one call that was inlined.
type scope struct {
	entry  uint64   // its offset in .debug_info
	caller *scope   // what it was inlined into; nil for a function
	call   position // the place of the call in caller
	depth  int      // the number of callers
}

// scopes indexes the functions and inlined calls of a unit.
type scopes struct{ index span.Index[*scope] }

func (u *unit) readScopes() *scopes {
	all := new(scopes)
	var e entry
	var current *scope     // nil outside functions, and inside discarded ones
	var enclosing []*scope // what was current at each open entry
	for c := u.at(u.firstEntry); c.More() && len(enclosing) < maxTreeDepth; {
		offset := c.Offset()
		u.readEntry(c, &e)
		inner := current
		switch {
		case c.Failed():
			return all
		case e.tag == 0 && len(enclosing) <= 1:
			return all
		case e.tag == 0:
			last := len(enclosing) - 1
			current, enclosing = enclosing[last], enclosing[:last]
		case e.tag == dwarf.TagSubprogram:
			inner = all.addFunction(u, &e, offset)
		case e.tag == dwarf.TagInlinedSubroutine && current != nil && current.depth < maxInlineDepth:
			if u.data.afford(c, recordBytes) {
				inner = all.addCall(u, &e, offset, current)
			}
		}
		if e.hasChildren {
			current, enclosing = inner, append(enclosing, current)
		}
	}
	return all
}

// addCall indexes an inlined call. One without code may still hold others.
func (s *scopes) addCall(u *unit, e *entry, offset uint64, caller *scope) *scope {
	call := position{uint32(e.values[fieldCallFile].number), uint32(e.values[fieldCallLine].number)}
	added := &scope{entry: offset, caller: caller, call: call, depth: caller.depth + 1}
	u.eachRange(e, func(start, end uint64) { s.index.Add(start, end, added) })
	return added
}

// addFunction indexes a function, and returns nil if it has no code.
func (s *scopes) addFunction(u *unit, e *entry, offset uint64) *scope {
	var added *scope
	u.eachRange(e, func(start, end uint64) {
		if added == nil {
			added = &scope{entry: offset}
		}
		s.index.Add(start, end, added)
	})
	return added
}

// innermost returns the most deeply inlined scope at address, or nil.
func (s *scopes) innermost(address uint64) *scope {
	var best *scope
	for _, candidate := range s.index.Containing(address) {
		if best == nil || candidate.depth > best.depth || candidate.depth == best.depth && candidate.entry < best.entry {
			best = candidate
		}
	}
	return best
}
