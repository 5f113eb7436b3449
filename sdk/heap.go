package memcensus

import (
	"cmp"

	"github.com/memcensus/memcensus/sdk/internal/wire"
)

// Heap describes an allocator or a runtime of the program's own, such as an arena or an embedded
// interpreter. It tells memcensus how to read the nodes below Name. Only Name is required.
type Heap struct {
	// Name is the root of the heap's nodes: a letter, then letters, digits, "_" and "-".
	Name string
	// Parent is the heap from which this one takes its memory: "malloc", "go" or another that is
	// declared. Leave it empty for a heap that maps its own, and give its addresses with [Node.At].
	Parent string
	// Collected is true if the objects include garbage until a full collection. Report each
	// collection with [Collection].
	Collected bool
	// Usage is the heap's column in the usage table. A heap with a Parent counts in the parent's.
	Usage Usage
	// Parts gives the heap's nodes their roles. Of those other than [RoleObjects], the first that
	// matches a node holds for it.
	Parts []Part
}

// Part describes a node of a [Heap], and all nodes below it.
type Part struct {
	// Path is below the heap's Name. Except with [RoleObjects], an element "*" matches any one.
	Path string
	Role Role
	// Usage, unless it is empty, takes the place of the heap's.
	Usage Usage
}

// Role says what the bytes of a [Part] are. Nodes without one are memory that the program uses.
type Role string

// The roles.
const (
	RoleObjects  Role = "objects"  // the program's objects, where a leak is looked for
	RoleYoung    Role = "young"    // new objects, most of which the next minor collection frees
	RoleFree     Role = "free"     // memory that the heap keeps, with nothing in it
	RoleMetadata Role = "metadata" // the heap's own tables and compiled code
)

// Usage is a column of the usage table. Memory without one counts as [UsageOthers].
type Usage string

// The columns.
const (
	UsageManaged  Usage = "managed" // the column "java", in Android Studio's words
	UsageNative   Usage = "native"
	UsageStack    Usage = "stack"
	UsageGraphics Usage = "graphics"
	UsageCode     Usage = "code"
	UsageOthers   Usage = "others"
)

// DeclareHeap says how the nodes of a heap are to be read. Call it in every report. It reports no
// node itself, and holds for those of all providers.
func (r *Report) DeclareHeap(h Heap) {
	r.section().Declare("", func(l wire.Line) wire.Line {
		l = l.Begin("heap").Text(h.Name).Option("parent", h.Parent).Option("usage", string(h.Usage))
		l = l.Key("collected").Bool(h.Collected).End()
		for _, part := range h.Parts {
			// A path that is too long is cut here, and still long enough to be refused.
			path := part.Path[:min(len(part.Path), wire.MaxPathBytes)]
			role := cmp.Or(string(part.Role), "live")
			l = l.Begin("part").Path(path).Text(role).Option("usage", string(part.Usage)).End()
		}
		return l
	})
}
