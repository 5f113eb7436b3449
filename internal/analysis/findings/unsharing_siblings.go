package findings

import (
	"fmt"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

// siblingGroup is what the children of one parent have come to hold by themselves, in one dump.
type siblingGroup struct {
	parent            model.ProcessID
	childCount        int
	copied, allocated int64
	// greediest is the child that allocated the most, and mostAllocated how much.
	greediest     *model.ProcessInfo
	mostAllocated int64
}

func (g *siblingGroup) add(child *model.ProcessInfo, copied, allocated int64) {
	g.parent = child.Parent
	g.childCount++
	g.copied += copied
	g.allocated += allocated
	if allocated > g.mostAllocated {
		g.greediest, g.mostAllocated = child, allocated
	}
}

func (g *siblingGroup) gained() int64 { return g.copied + g.allocated }

// describe sets the copies beside the new memory, which no finding names and which
// is all that RSS shows.
func (g *siblingGroup) describe(recording *model.Recording) string {
	text := fmt.Sprintf("The %d children of %s gained %s of their own: %s copied and %s newly allocated",
		g.childCount, recording.Proc(g.parent).Label(),
		units.Bytes(g.gained()), units.Bytes(g.copied), units.Bytes(g.allocated))
	if g.mostAllocated >= leastCopiedBytes && g.mostAllocated > g.allocated/2 {
		text += ", most of that by " + g.greediest.Label()
	}
	return text + "."
}
