package tracker

import (
	"github.com/memcensus/memcensus/internal/format/perfmap"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source/agent"
)

// Generated code moves all the time, so its addresses would split stacks without end. They are kept for so many
// frames of one process, and while all processes together have fewer than so many locations. A few are kept
// without a perf map too, since some runtimes write theirs only on request or as they exit.
const (
	framesWithMap, locationsWithMap       = 1 << 22, agent.MaxLocations / 2
	framesWithoutMap, locationsWithoutMap = 1 << 16, agent.MaxLocations / 16
)

// noFile is the agent.Binary of generated code.
type noFile struct{}

// Frame implements agent.Binary.
func (noFile) Frame(address uint64) *model.Frame { return perfmap.Pending(address) }

// generatedCode decides which addresses of one process are kept.
type generatedCode struct {
	// hasMap is nil if nobody will name that code.
	hasMap func() bool
	frames int
}

// KeepGenerated has the heap keep addresses in generated code, as frames for perfmap.Map.Name. It asks hasMap
// whenever it meets one.
func (h *Heap) KeepGenerated(hasMap func() bool) { h.code.generated.hasMap = hasMap }

// index returns the location of a call, or 0 if it is not kept.
func (g *generatedCode) index(table *stackTable, call uint64) uint32 {
	if g.hasMap == nil {
		return 0
	}
	maxFrames, maxLocations := framesWithoutMap, locationsWithoutMap
	if g.hasMap() {
		maxFrames, maxLocations = framesWithMap, locationsWithMap
	}
	if g.frames >= maxFrames || table.Locations() >= maxLocations {
		return 0
	}
	g.frames++
	return table.Index(location{binary: noFile{}, address: call})
}
