package memcensus

import "github.com/memcensus/memcensus/sdk/internal/wire"

// Node is an amount in a [Report]. Its methods return it, so calls can be chained.
//
// A node has at most one edge, so use only one of From, In and Owns. An edge
// covers the node's children too.
type Node struct {
	section *wire.Section
	path    string
}

func (n Node) describe(encode func(wire.Line) wire.Line) Node {
	if n.section != nil {
		n.section.Describe(n.path, encode)
	}
	return n
}

func (n Node) link(target string, encode func(wire.Line) wire.Line) Node {
	if n.section == nil || !n.section.CheckPath(target) {
		return n
	}
	return n.describe(encode)
}

// From says that the node's bytes were allocated from the node at the path
// allocator, such as "go/heap", "malloc" or an arena of the program's own.
// Nodes from one allocator do not overlap.
func (n Node) From(allocator string) Node {
	return n.link(allocator, func(l wire.Line) wire.Line { return l.Begin("from").Path(allocator).End() })
}

// Owns says that the node's bytes are those of the node at the path target, which
// this process must also report, and that this node is to be charged. Owners of
// one target overlap: the most important is charged, and equals share.
func (n Node) Owns(target string, importance int32) Node {
	return n.link(target, func(l wire.Line) wire.Line {
		return l.Begin("owns").Path(target).Key("importance").Int(int64(importance)).End()
	})
}

// OwnsByDefault is like [Node.Owns], but gives way to any other edge that a
// provider adds to the same path.
func (n Node) OwnsByDefault(target string, importance int32) Node {
	return n.link(target, func(l wire.Line) wire.Line {
		return l.Begin("owns").Path(target).Key("importance").Int(int64(importance)).Key("overridable").Int(1).End()
	})
}

// Weak makes the node vanish, with its children and its owners, unless another
// provider or process reports it without Weak. Use it for a global node that
// someone else may have freed already.
func (n Node) Weak() Node {
	return n.describe(func(l wire.Line) wire.Line { return l.Begin("weak").End() })
}

// At says where the node's bytes are, for memory that the program mapped itself.
// The recorder then measures how much of it is resident. Call it once for each
// range.
func (n Node) At(address uintptr, size int64) Node {
	return n.describe(func(l wire.Line) wire.Line { return l.Begin("range").Uint(uint64(address)).Int(size).End() })
}

// Count adds an entry that counts objects.
func (n Node) Count(name string, count int) Node { return n.Number(name, int64(count), "objects") }

// Number adds an entry with a unit, such as "bytes". A parent that lacks the
// entry gets the sum over its children.
func (n Node) Number(name string, value int64, unit string) Node {
	return n.describe(func(l wire.Line) wire.Line { return l.Begin("number").Text(name).Int(value).Text(unit).End() })
}

// Text adds an entry that holds a string.
func (n Node) Text(name, value string) Node {
	return n.describe(func(l wire.Line) wire.Line { return l.Begin("text").Text(name).Text(value).End() })
}
