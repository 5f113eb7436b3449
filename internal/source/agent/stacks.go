package agent

import (
	"encoding/binary"
	"slices"
	"sync"

	"github.com/memcensus/memcensus/internal/model"
)

// The limits of one StackTable.
const (
	MaxLocations = 1 << 20
	maxStacks    = 2 << 20
	maxFrames    = 16 << 20 // of all stacks together

	indexBytes = 4
)

// Location is a place in a program's code. Equal values mean the same place.
type Location interface {
	comparable
	// Frame names it, which may take long.
	Frame() *model.Frame
}

// Binary names the addresses of one program or library. Equal values mean the same file.
type Binary interface {
	Frame(address uint64) *model.Frame
}

// StackTable interns call stacks compactly, and leaves their names until a profile needs them. It
// only grows, and is not safe for concurrent use.
type StackTable[L Location] struct {
	// Trim, unless nil, drops frames from a stack that is being named. The innermost comes first.
	Trim func([]*model.Frame) []*model.Frame

	locations []*location[L]
	indexOf   map[L]uint32
	stacks    map[string]*Stack
	frames    int
	unknown   Stack
	scratch   []byte
}

type location[L Location] struct {
	at     L
	naming sync.Once
	frame  *model.Frame
}

// Stack is a call stack of a StackTable. Equal stacks of one table are the same pointer.
type Stack struct {
	// key is a byte that says whether it is cut, then the index of each location, innermost first.
	key    string
	naming sync.Once
	named  *model.Stack
}

// NewStackTable returns a table that holds only the zero location, at index 0.
func NewStackTable[L Location]() *StackTable[L] {
	var zero L
	return &StackTable[L]{
		locations: []*location[L]{{}}, indexOf: map[L]uint32{zero: 0},
		stacks: map[string]*Stack{}, unknown: Stack{key: "\x01"},
	}
}

// Index returns the number of a location, or 0 if it is new and there is no room for it.
func (t *StackTable[L]) Index(at L) uint32 {
	index, known := t.indexOf[at]
	if !known && len(t.locations) < MaxLocations {
		index = uint32(len(t.locations))
		t.indexOf[at], t.locations = index, append(t.locations, &location[L]{at: at})
	}
	return index
}

// Intern returns the stack of some locations, innermost first, or Unknown if it is new and there
// is no room for it. cut says that outer frames are missing.
func (t *StackTable[L]) Intern(indexes []uint32, cut bool) *Stack {
	key := t.scratch[:0]
	key = append(key, 0)
	if cut {
		key[0] = 1
	}
	for _, index := range indexes {
		key = binary.LittleEndian.AppendUint32(key, index)
	}
	t.scratch = key
	if s := t.stacks[string(key)]; s != nil {
		return s
	}
	if !t.hasRoomForStacks() {
		return t.Unknown()
	}
	s := &Stack{key: string(key)}
	t.stacks[s.key] = s
	t.frames += len(indexes)
	return s
}

func (t *StackTable[L]) hasRoomForStacks() bool {
	return t.frames < maxFrames && len(t.stacks) < maxStacks
}

// Unknown returns the stack that has no frames, and is cut.
func (t *StackTable[L]) Unknown() *Stack { return &t.unknown }

// Locations returns how many distinct locations the table holds.
func (t *StackTable[L]) Locations() int { return len(t.locations) }

// IsFull reports whether new locations or stacks are no longer kept.
func (t *StackTable[L]) IsFull() bool {
	return len(t.locations) == MaxLocations || !t.hasRoomForStacks()
}

// Namer returns a function that names any stack interned so far. That is safe for concurrent use
// and needs no lock against the table, so reading symbols holds nobody up.
func (t *StackTable[L]) Namer() func(*Stack) *model.Stack {
	locations, trim := t.locations, t.Trim
	return func(s *Stack) *model.Stack {
		s.naming.Do(func() {
			frames := make([]*model.Frame, 0, len(s.key)/indexBytes)
			for index := range slices.Chunk([]byte(s.key[1:]), indexBytes) {
				l := locations[binary.LittleEndian.Uint32(index)]
				l.naming.Do(func() { l.frame = l.at.Frame() })
				frames = append(frames, l.frame)
			}
			if trim != nil {
				frames = trim(frames)
			}
			slices.Reverse(frames)
			s.named = &model.Stack{Frames: frames, Cut: s.key[0] != 0}
		})
		return s.named
	}
}
