// Package v8heap reads the heap snapshots of V8, as Node and Chromium write them.
// Sizes, class names and the references that count follow Chrome DevTools, so
// that the two give the same sizes.
package v8heap

import (
	"bytes"
	"fmt"
	"io"
	"regexp"

	"github.com/memcensus/memcensus/internal/heapgraph"
)

// Limits, far above what real snapshots hold.
const (
	MaxHeaderBytes = 1 << 20
	MaxStrings     = 1 << 31
	maxStringBytes = 1 << 16 // of a longer string only the start is kept
)

var cost = heapgraph.Cost{PerObject: 48, PerReference: 14}

var traits = heapgraph.Traits{
	Runtime: "V8", Family: "V8",
	StableIDs: true, SerialIDs: true, RecordsSizes: true, KeysAreFields: true,
	DeadObjectsShare: true, // as in DevTools
	WhyNoNewObjects: "new objects cannot be told from old ones: the snapshots are not of one process, one is cut, " +
		"or V8 renumbered its objects, as after each attach; " +
		"take both with `memcensus ctl heap-dump` in one recording with --heap",
	WhyNoSpaces: "only Android dumps have several heaps",
}

// sortedOpening matches all that the head of a snapshot shows after a tool has sorted its keys.
var sortedOpening = regexp.MustCompile(`^\s*\{\s*"edges"\s*:\s*\[\s*\d`)

// Sniff reports whether a file that starts with head is a heap snapshot.
func Sniff(head []byte) bool {
	has := func(key string) bool { return bytes.Contains(head, []byte(`"`+key+`"`)) }
	isObject := bytes.HasPrefix(bytes.TrimSpace(head), []byte("{"))
	return isObject && has("snapshot") && (has("node_fields") || has("edge_fields")) || sortedOpening.Match(head)
}

// Read returns the object graph of a snapshot. A cut file gives what is intact,
// with a warning.
func Read(r io.Reader, options heapgraph.Options) (*heapgraph.Graph, error) {
	s := &snapshot{}
	s.graph = &heapgraph.Graph{Traits: traits, Format: "V8 heap snapshot"}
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

// warnOfLoss marks the graph as partial, and says which part could not be read.
func (s *snapshot) warnOfLoss(format string, args ...any) {
	s.graph.Partial = true
	s.graph.Warnings = append(s.graph.Warnings, fmt.Sprintf(format, args...))
}
