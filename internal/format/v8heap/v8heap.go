// Package v8heap reads the heap snapshots of V8, as Node and Chromium write them.
// Sizes, class names and the references that count follow Chrome DevTools, so
// that the two give the same figures.
package v8heap

import (
	"bytes"
	"fmt"
	"io"

	"github.com/memcensus/memcensus/internal/heapgraph"
)

// Limits, far above what real snapshots hold.
const (
	MaxHeaderBytes = 1 << 20
	MaxStrings     = 1 << 31
	maxStringBytes = 1 << 16 // of a longer string only the start is kept
)

var cost = heapgraph.Cost{PerObject: 48, PerReference: 14}

// Sniff reports whether a file that starts with head is a heap snapshot.
func Sniff(head []byte) bool {
	head = bytes.TrimLeft(head, " \t\r\n")
	has := func(key string) bool { return bytes.Contains(head, []byte(`"`+key+`"`)) }
	return bytes.HasPrefix(head, []byte("{")) && has("snapshot") && (has("node_fields") || has("edge_fields"))
}

// Read returns the object graph of a snapshot. A cut file gives what is intact,
// with a warning.
func Read(r io.Reader, options heapgraph.Options) (*heapgraph.Graph, error) {
	s := &snapshot{}
	s.graph = &heapgraph.Graph{Runtime: heapgraph.V8, Format: "V8 heap snapshot", DeadObjectsShare: true}
	if err := s.parse(newScanner(r), options); err != nil {
		return nil, err
	}
	options.Report("linking objects", 0, 0)
	s.dropAbsentEdges()
	s.markDetached()
	s.classify()
	s.foldSizes()
	s.labelEdges()
	s.addRoots()
	kept := s.details // a copy, so that the rest of s can be freed
	s.graph.Details = &kept
	return s.graph, nil
}

// snapshot holds a file's arrays while they become a graph.
type snapshot struct {
	header
	details

	sizes     []int64
	domStates []domState
	edgeTypes []edgeType
	edgeNames []uint32 // an index into the strings, or a number
}

// lose warns of a part of the heap that could not be read.
func (s *snapshot) lose(format string, args ...any) {
	s.graph.Partial = true
	s.graph.Warnings = append(s.graph.Warnings, fmt.Sprintf(format, args...))
}
