package findings

import (
	"fmt"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

// brood is what the children of one parent have come to hold by themselves, in one dump.
type brood struct {
	parent            model.ProcessID
	childCount        int
	copied, allocated int64
	// greediest is the child that allocated the most, and mostAllocated how much.
	greediest     *model.ProcessInfo
	mostAllocated int64
}

func (b *brood) add(child *model.ProcessInfo, copied, allocated int64) {
	b.parent = child.Parent
	b.childCount++
	b.copied += copied
	b.allocated += allocated
	if allocated > b.mostAllocated {
		b.greediest, b.mostAllocated = child, allocated
	}
}

func (b *brood) gained() int64 { return b.copied + b.allocated }

// describe sets the copies beside the new memory, which no finding names and which
// is all that RSS shows.
func (b *brood) describe(recording *model.Recording) string {
	text := fmt.Sprintf("The %d children of %s gained %s of their own: %s copied and %s newly allocated",
		b.childCount, recording.Proc(b.parent).Label(), units.Bytes(b.gained()), units.Bytes(b.copied), units.Bytes(b.allocated))
	if b.mostAllocated >= leastCopiedBytes && b.mostAllocated > b.allocated/2 {
		text += ", most of that by " + b.greediest.Label()
	}
	return text + "."
}
