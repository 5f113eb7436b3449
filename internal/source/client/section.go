package client

import (
	"fmt"
	"math"
	"sync"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
)

// section is what one provider said in one answer. It counts whole or not at
// all.
type section struct {
	provider string
	*claims  // nil unless the section counts
	heaps    model.Heaps
	profiles []*profileReader
	blocks   []source.NamedBlocks
	used     usage
	// refusal is why the recorder rejects the section, and failure is the
	// client's own reason why it is incomplete.
	refusal error
	failure string
	failed  bool
}

// claims holds a section's nodes and edges until they are joined into a graph.
type claims struct {
	nodes []model.Node // one for each mention, so a path may repeat
	links []link
}

// spareClaims saves growing the slices anew, which would be half of all that a
// dump allocates.
var spareClaims = sync.Pool{New: func() any { return new(claims) }}

func newSection(provider string) *section {
	return &section{provider: provider, claims: spareClaims.Get().(*claims)}
}

func (s *section) releaseClaims() {
	clear(s.nodes)
	clear(s.links)
	s.nodes, s.links = s.nodes[:0], s.links[:0]
	spareClaims.Put(s.claims)
	s.claims = nil
}

// link is an edge as a client states it.
type link struct {
	source        int // an index into the section's nodes
	target        path
	importance    int32
	overridable   bool
	suballocation bool
}

// usage counts what the limits of an answer apply to.
type usage struct{ records, pathElements, claimedBytes, blocks, heaps int64 }

func (u usage) plus(v usage) usage {
	return usage{
		u.records + v.records, u.pathElements + v.pathElements, u.claimedBytes + v.claimedBytes,
		u.blocks + v.blocks, u.heaps + v.heaps,
	}
}

func (u usage) check() error {
	switch {
	case u.records > maxRecords:
		return fmt.Errorf("the answer has more than %d records; report sums in place of single objects", maxRecords)
	case u.pathElements > maxPathElements:
		return fmt.Errorf("the answer's paths have more than %d elements in all; report fewer or shorter paths", maxPathElements)
	case u.blocks > maxNamedBlocks:
		return fmt.Errorf("the answer names more than %d blocks; name only the larger ones", maxNamedBlocks)
	case u.heaps > maxHeaps:
		return fmt.Errorf("the answer declares more than %d heaps; declare each once, and let one hold its instances", maxHeaps)
	case u.claimedBytes > maxClaimedBytes:
		return fmt.Errorf("the answer's sizes add up to more than %d TiB; look for an overflow", maxClaimedBytes>>40)
	}
	return nil
}

// read takes one record, given what earlier sections have used up.
func (s *section) read(r *record, earlier usage) {
	if s.refusal != nil {
		return
	}
	switch r.verb {
	case "node":
		s.readNode(r)
	case "segment":
		s.readSegment(r)
	case "number", "text", "range", "blocks", "weak", "owns", "from":
		s.readDetail(r)
	case "heap":
		s.readHeap(r)
	case "part":
		s.readPart(r)
	case "profile":
		s.profiles = append(s.profiles, newProfileReader(r))
	case "frame", "sample":
		if len(s.profiles) == 0 {
			r.failf("its %q record comes before any profile", r.verb)
			break
		}
		s.profiles[len(s.profiles)-1].read(r)
	default:
		return // a later release may know it
	}
	s.used.records++
	if r.err == nil {
		r.err = earlier.plus(s.used).check()
	}
	if r.err != nil {
		*s = section{provider: s.provider, refusal: r.err}
	}
}

func (s *section) readPath(r *record) path {
	p := r.path()
	s.used.pathElements += int64(p.depth)
	return p
}

func (s *section) readSize(r *record, field string) int64 {
	size := r.integer(field, 0, maxClaimedBytes)
	s.used.claimedBytes += size
	return size
}

func (s *section) readNode(r *record) {
	p := s.readPath(r)
	if p.text == model.GlobalRoot {
		r.failf("%q is not a node; name one below it", model.GlobalRoot)
	}
	if model.Under(p.text, model.TracingRoot) {
		// It is discounted from the footprint, so a client could hide behind it.
		r.failf("the root %q is kept for memcensus's own overhead; choose another name", model.TracingRoot)
	}
	node := model.Node{ID: model.NodeID(p.text), Path: p.text, PrivateElements: p.private}
	if field := r.option("size"); field != "" {
		node.Size = model.Known(s.readSize(r, field))
	}
	s.nodes = append(s.nodes, node)
}

// readSegment adds the segment's global node, the process's view of it, and the
// edge between them. The view comes last, so details that follow apply to it.
func (s *section) readSegment(r *record) {
	file := model.FileID{Device: r.unsigned(), Inode: r.unsigned()}
	size := model.Known(s.readSize(r, r.field()))
	global, view := segmentPath(model.GlobalRoot, file), segmentPath(model.SharedMemoryRoot, file)
	s.nodes = append(s.nodes,
		model.Node{ID: model.NodeID(global), Path: global, Size: size, Segment: file},
		model.Node{ID: model.NodeID(view), Path: view, Size: size, Segment: file})
	s.links = append(s.links, link{source: len(s.nodes) - 1, target: path{text: global}, overridable: true})
}

func segmentPath(root string, file model.FileID) string {
	return fmt.Sprintf("%s/%d-%d", root, file.Device, file.Inode)
}

// readDetail takes a record that adds to the latest node.
func (s *section) readDetail(r *record) {
	last := len(s.nodes) - 1
	if last < 0 {
		r.failf("its %q record comes before any node", r.verb)
		return
	}
	node := &s.nodes[last]
	switch r.verb {
	case "number", "text":
		node.Entries = append(node.Entries, readEntry(r))
		if len(node.Entries) > maxEntries {
			r.failf("%s has more than %d entries", pathOf(node), maxEntries)
		}
	case "range":
		span := model.Range{Start: r.unsigned(), Size: uint64(s.readSize(r, r.field()))}
		if span.Start+span.Size < span.Start {
			r.failf("a range of %s runs past the last address", pathOf(node))
		}
		if span.Size > 0 {
			node.Ranges = append(node.Ranges, span)
		}
	case "blocks":
		s.readBlocks(r, node)
	case "weak":
		node.Weak = true
	case "owns":
		s.links = append(s.links, link{
			source:      last,
			target:      s.readPath(r),
			importance:  int32(r.optionalInteger("importance", math.MinInt32, math.MaxInt32)),
			overridable: r.flag("overridable"),
		})
	case "from":
		s.links = append(s.links, link{source: last, target: s.readPath(r), suballocation: true})
	}
}

func readEntry(r *record) model.Entry {
	entry := model.Entry{Name: r.name(r.field()), IsText: r.verb == "text"}
	if entry.Name == "" || entry.Name == "size" || entry.Name == "effective_size" {
		r.failf("an entry cannot be named %q", entry.Name)
	}
	if entry.IsText {
		entry.Text, entry.Private = r.text(r.field())
	} else {
		entry.Number = r.integer(r.field(), math.MinInt64, math.MaxInt64)
		entry.Unit = r.name(r.field())
	}
	return entry
}

func pathOf(node *model.Node) path { return path{text: node.Path, private: node.PrivateElements} }
