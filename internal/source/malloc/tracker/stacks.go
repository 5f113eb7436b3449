package tracker

import (
	"encoding/binary"
	"slices"
	"strings"
	"unique"

	"github.com/memcensus/memcensus/internal/format/perfmap"
	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source/agent"
	"github.com/memcensus/memcensus/internal/source/malloc/wire"
)

// location is an address in a file, the same for all processes wherever they load that. The zero
// location is code that belongs to no file.
type location struct {
	binary  agent.Binary
	address uint64
	// managed, unless it is zero, is a line of a virtual machine's function, and takes the place of the others.
	managed unique.Handle[model.Line]
}

type stackTable = agent.StackTable[location]

// Frame implements agent.Location.
func (l location) Frame() *model.Frame {
	if l.managed != (unique.Handle[model.Line]{}) {
		return wellknown.ManagedFrame(l.managed.Value())
	}
	if l.binary == nil {
		return perfmap.Unnamed
	}
	return l.binary.Frame(l.address)
}

// trimOperatorNew drops the frames that would otherwise end every C++ stack, and hide which
// function holds the memory.
func trimOperatorNew(frames []*model.Frame) []*model.Frame {
	for len(frames) > 1 && len(frames[0].Lines) > 0 && strings.HasPrefix(frames[0].Lines[0].Function, "operator new") {
		frames = frames[1:]
	}
	return frames
}

type module struct {
	wire.Span
	bias   uint64
	binary agent.Binary
}

// addressSpace knows what the addresses and stack hashes of one process mean.
type addressSpace struct {
	modules   []module // sorted
	generated generatedCode
	// indexOf caches the location of each return address, until the modules change.
	indexOf map[uint64]uint32
	// Every dlclose gives all stacks new hashes, so a full table becomes the older
	// one. What is not used while the next one fills is dropped.
	stacks, older map[uint64]*agent.Stack
	managed       managedKeys
	scratch       []uint32
}

// Load records a module, which replaces whatever lay at its addresses.
func (h *Heap) Load(loaded wire.LoadedModule, binary agent.Binary) {
	space := &h.code
	m := module{loaded.Span, loaded.Bias, binary}
	first, last := wire.Overlapping(space.modules, m.Span)
	if last == first+1 && space.modules[first] == m || len(space.modules) >= maxModules {
		return
	}
	space.modules = slices.Replace(space.modules, first, last, m)
	clear(space.indexOf)
}

func (a *addressSpace) locationIndex(table *stackTable, returnAddress uint64) uint32 {
	if index, known := a.indexOf[returnAddress]; known {
		return index
	}
	call := returnAddress - 1
	i, last := wire.Overlapping(a.modules, wire.Span{Start: call, Size: 1})
	if i == last {
		return a.generated.index(table, call)
	}
	index := table.Index(location{binary: a.modules[i].binary, address: call - a.modules[i].bias})
	if len(a.indexOf) < agent.MaxLocations {
		a.indexOf[returnAddress] = index
	}
	return index
}

// define records the stack that a hash stands for from now on.
func (a *addressSpace) define(table *stackTable, event *wire.Event) {
	if a.stacks == nil {
		a.stacks, a.indexOf = map[uint64]*agent.Stack{}, map[uint64]uint32{}
	}
	if a.stacks[event.Stack] != nil {
		return
	}
	if len(a.stacks) >= maxHashes {
		a.stacks, a.older = map[uint64]*agent.Stack{}, a.stacks
	}
	indexes := a.scratch[:0]
	inGenerated := false
	for frames := event.Payload; len(frames) >= 8; frames = frames[8:] {
		word := binary.NativeEndian.Uint64(frames)
		if wire.IsManagedKey(word) {
			indexes, inGenerated = a.managed.appendFrames(indexes, word), false
			continue
		}
		index := a.locationIndex(table, word)
		// A run of generated code whose addresses are not kept is one frame.
		if index != 0 || !inGenerated {
			indexes = append(indexes, index)
		}
		inGenerated = index == 0
	}
	a.scratch = indexes
	a.stacks[event.Stack] = table.Intern(indexes, event.Address&1 != 0 || len(indexes) >= maxDepth)
}

func (a *addressSpace) stack(table *stackTable, hash uint64) *agent.Stack {
	if s := a.stacks[hash]; s != nil {
		return s
	}
	if s := a.older[hash]; s != nil {
		a.stacks[hash] = s
		return s
	}
	return table.Unknown()
}
