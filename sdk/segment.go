package memcensus

import (
	"strconv"

	"github.com/memcensus/memcensus/sdk/internal/wire"
)

// Segment is a piece of shared memory. Device and Inode, as stat gives them, are
// the same in every process that maps it, which is how it is counted once.
type Segment struct {
	Device, Inode uint64
	Size          int64
}

// SegmentOf identifies the shared memory behind a mapping, as syscall.Mmap
// returns it, and takes the mapping's length for its size. Keep the result,
// because finding it reads the process's list of mappings.
//
// On systems other than Linux it gives only the size.
func SegmentOf(mapping []byte) (Segment, error) { return segmentOf(mapping) }

// Path returns the path of the node that [Report.Segment] reports.
func (s Segment) Path() string {
	return "shared_memory/" + strconv.FormatUint(s.Device, 10) + "-" + strconv.FormatUint(s.Inode, 10)
}

// Segment reports that the process maps s, without saying what for.
func (r *Report) Segment(s Segment) Node {
	path := s.Path()
	r.section().Declare(path, func(l wire.Line) wire.Line {
		return l.Begin("segment").Uint(s.Device).Uint(s.Inode).Int(s.Size).End()
	})
	return Node{r.section(), path}
}

// In says that the node's bytes are those of a segment. Of all the nodes that say
// so, in all processes, the most important is charged, and equals share. To
// divide a segment, put a [Report.Group] in it and give that children.
func (n Node) In(s Segment, importance int32) Node {
	if n.section == nil {
		return n
	}
	return n.Owns((*Report)(n.section).Segment(s).path, importance)
}
