package tracker

import (
	"encoding/binary"
	"slices"
	"sort"
	"sync"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source/malloc/wire"
)

// Binary names the addresses of one file. Equal values mean the same file.
type Binary interface {
	Frame(address uint64) *model.Frame
}

// place is an address in a file. The zero place is code that belongs to none.
type place struct {
	binary  Binary
	address uint64
}

// stack is a call stack, the same for all processes wherever they load its files.
type stack struct {
	// key is a byte that says whether it is cut, then four for the index of each
	// place, innermost first.
	key string

	naming sync.Once
	named  *model.Stack
}

// stackTable interns stacks. It only grows.
type stackTable struct {
	byKey   map[string]*stack
	indexOf map[place]uint32
	places  []place
	frames  int
	unknown *stack
	scratch []byte
}

func newStackTable() stackTable {
	return stackTable{
		byKey:   map[string]*stack{},
		indexOf: map[place]uint32{{}: 0},
		places:  []place{{}},
		unknown: &stack{key: "\x01"},
	}
}

func (t *stackTable) index(p place) uint32 {
	index, known := t.indexOf[p]
	if !known && len(t.places) < maxPlaces {
		index = uint32(len(t.places))
		t.indexOf[p], t.places = index, append(t.places, p)
	}
	return index
}

func (t *stackTable) intern(key []byte) *stack {
	if s := t.byKey[string(key)]; s != nil {
		return s
	}
	if t.frames >= maxFrames || len(t.byKey) >= maxSites {
		return t.unknown
	}
	s := &stack{key: string(key)}
	t.byKey[s.key] = s
	t.frames += len(key) / 4
	return s
}

type module struct {
	wire.Span
	bias   uint64
	binary Binary
}

// addressSpace knows what the addresses and stack hashes of one process mean.
type addressSpace struct {
	modules []module // sorted
	// indexOf caches the place of each return address, until the modules change.
	indexOf map[uint64]uint32
	// Every dlclose gives all stacks new hashes, so a full table becomes the older
	// one. What is not used while the next one fills is dropped.
	stacks, older map[uint64]*stack
}

// Load enters a module, which replaces whatever lay at its addresses.
func (h *Heap) Load(loaded wire.LoadedModule, binary Binary) {
	space := &h.code
	m := module{loaded.Span, loaded.Bias, binary}
	first := space.search(m.Start)
	last := first
	for last < len(space.modules) && space.modules[last].Start < m.End() {
		last++
	}
	if last == first+1 && space.modules[first] == m || len(space.modules) >= maxModules {
		return
	}
	space.modules = slices.Replace(space.modules, first, last, m)
	clear(space.indexOf)
}

// search returns the index of the first module that ends after address.
func (a *addressSpace) search(address uint64) int {
	return sort.Search(len(a.modules), func(i int) bool { return a.modules[i].End() > address })
}

func (a *addressSpace) placeIndex(table *stackTable, returnAddress uint64) uint32 {
	if index, known := a.indexOf[returnAddress]; known {
		return index
	}
	call := returnAddress - 1
	i := a.search(call)
	if i == len(a.modules) || !a.modules[i].Holds(call) {
		return 0
	}
	index := table.index(place{a.modules[i].binary, call - a.modules[i].bias})
	if len(a.indexOf) < maxPlaces {
		a.indexOf[returnAddress] = index
	}
	return index
}

func (a *addressSpace) define(table *stackTable, event *wire.Event) {
	if a.stacks == nil {
		a.stacks, a.indexOf = map[uint64]*stack{}, map[uint64]uint32{}
	}
	if a.stacks[event.Stack] != nil {
		return
	}
	if len(a.stacks) >= maxHashes {
		a.stacks, a.older = map[uint64]*stack{}, a.stacks
	}
	key := table.scratch[:0]
	key = append(key, byte(event.Address&1))
	inGenerated := false
	for frames := event.Payload; len(frames) >= 8; frames = frames[8:] {
		index := a.placeIndex(table, binary.NativeEndian.Uint64(frames))
		// Generated code moves all the time, and has no names: a run of it is one frame.
		if index != 0 || !inGenerated {
			key = binary.LittleEndian.AppendUint32(key, index)
		}
		inGenerated = index == 0
	}
	table.scratch = key
	a.stacks[event.Stack] = table.intern(key)
}

func (a *addressSpace) stack(table *stackTable, hash uint64) *stack {
	if s := a.stacks[hash]; s != nil {
		return s
	}
	if s := a.older[hash]; s != nil {
		a.stacks[hash] = s
		return s
	}
	return table.unknown
}
