package memcensus

import (
	"strconv"

	"github.com/memcensus/memcensus/sdk/internal/wire"
)

// Detail says how much a dump asks for. The levels are ordered.
type Detail int

// The levels of detail.
const (
	Background Detail = iota // only counters that are at hand
	Light                    // totals; asked about once a second
	Detailed                 // whole trees and profiles, which may take time
)

var detailNames = [...]string{"background", "light", "detailed"}

func (d Detail) String() string {
	if d < Background || d > Detailed {
		return "Detail(" + strconv.Itoa(int(d)) + ")"
	}
	return detailNames[d]
}

// Report takes what one [Provider] says in one dump. Its methods, and those of
// its nodes, are safe for concurrent use, and do nothing once the provider has
// returned or run out of time.
//
// A node's path is a list of elements joined by "/", such as "cache/images".
// Parents are implied and sum their children. Reporting a path again adds to it.
// A path under "global/" belongs to no process: all who report it mean the same
// bytes.
type Report wire.Section

func (r *Report) section() *wire.Section { return (*wire.Section)(r) }

// Detail returns how much the dump asks for.
func (r *Report) Detail() Detail {
	detail, _ := r.section().Request()
	return Detail(detail)
}

// Anonymize reports whether the recording is meant for other eyes. A provider
// that marks its strings with [Private] need not look at it.
func (r *Report) Anonymize() bool {
	_, anonymize := r.section().Request()
	return anonymize
}

// Heap reports size bytes of the Go heap, which is where make and new put them.
// It is short for r.Node(path, size).From("go/heap").
func (r *Report) Heap(path string, size int64) Node { return r.Node(path, size).From(goHeap) }

// Node reports size bytes without saying where they are. Follow it with
// [Node.From], [Node.At], [Node.In] or [Node.Owns] to say so.
func (r *Report) Node(path string, size int64) Node {
	r.section().Declare(path, func(l wire.Line) wire.Line { return l.Begin("node").Path(path).Key("size").Int(size).End() })
	return Node{r.section(), path}
}

// Group reports a node that takes its size from its children or its owners, in
// order to give it entries or an edge.
func (r *Report) Group(path string) Node {
	r.section().Declare(path, func(l wire.Line) wire.Line { return l.Begin("node").Path(path).End() })
	return Node{r.section(), path}
}

// Private marks a string that anonymizing must replace, such as a URL or a
// user's name. The result is for use in a path, a text entry or the name of a
// mark or span, and for nothing else. In a path it stays within one element,
// whatever slashes it holds:
//
//	r.Heap("pages/"+memcensus.Private(url), size)
func Private(text string) string { return wire.Private(text) }
