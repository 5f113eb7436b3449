package jvm

import (
	"slices"

	"github.com/memcensus/memcensus/internal/format/hsperf"
	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
)

const (
	// heapPath is the node of the objects in the Java heap, reachable or not.
	heapPath = "java/heap"
	// freePath is the node of the heap's resident pages that hold no object.
	freePath = "java/free-heap"
)

// nodes returns the nodes that need no counters.
func (r resident) nodes() []model.Node {
	return slices.DeleteFunc([]model.Node{
		model.NewNode("java/code", r.code),
		model.NewNode("java/gc-tables", r.tables),
		model.NewNode("java/class-archive", r.archive),
	}, func(n model.Node) bool { return !n.Size.IsKnown() })
}

// counterNodes describes the JVM, its heap and its metaspace.
func counterNodes(c *hsperf.Counters, log *collections, inHeap model.Amount, file model.FileID) []model.Node {
	threads, _ := c.Number("java.threads.live")
	nodes := []model.Node{model.NewNode(wellknown.Java, model.Amount{},
		model.TextEntry("version", c.Text("java.property.java.version")),
		model.NumberEntry("thread_count", model.UnitObjects, threads),
		model.NumberEntry("gc_count", model.UnitObjects, log.count),
		model.NumberEntry("gc_time", "microseconds", log.paused.Microseconds()),
	)}
	// The JVM first sets this counter at a collection.
	if used := size(c, "sun.gc.metaspace.used"); used > 0 {
		nodes = append(nodes, model.NewNode("java/metaspace", model.Known(used),
			model.BytesEntry("committed_size", size(c, "sun.gc.metaspace.capacity")),
			model.BytesEntry("class_space_size", size(c, "sun.gc.compressedclassspace.used"))))
	}
	h := readHeap(c)
	if file != (model.FileID{}) {
		inHeap = model.Known(h.committed) // ZGC allocates the pages of its file as it commits them
	}
	heapNodes := h.nodes(log.afterGC, inHeap)
	for i := range heapNodes {
		heapNodes[i].Segment = file
	}
	if len(heapNodes) > 0 {
		const generationalSpaces = 3 // eden, survivor and old
		if live, known := log.live.Get(); known && len(h.spaces) >= generationalSpaces {
			root := &heapNodes[len(heapNodes)-1]
			root.Entries = append(root.Entries, model.BytesEntry(model.LiveAfterGCEntry, live))
		}
		// A sum over its parts would count these again among Native Memory Tracking's.
		committed := h.committed + size(c, "sun.gc.metaspace.capacity")
		nodes[0].Entries = append(nodes[0].Entries, model.BytesEntry("committed_size", committed))
	}
	return append(nodes, heapNodes...)
}

func (h heap) nodes(afterGC, resident model.Amount) []model.Node {
	if len(h.spaces) == 0 {
		return nil
	}
	root := model.NewNode(heapPath, model.Known(h.used),
		model.BytesEntry("committed_size", h.committed), model.BytesEntry("max_size", h.limit))
	if bytes, known := afterGC.Get(); known {
		root.Entries = append(root.Entries, model.BytesEntry(model.SizeAfterGCEntry, bytes))
	}
	var nodes []model.Node
	if bytes, known := resident.Get(); known {
		root.Entries = append(root.Entries, model.BytesEntry(model.ResidentEntry, bytes))
		nodes = append(nodes, model.NewNode(freePath, model.Known(max(0, bytes-h.used))))
	}
	for _, s := range h.spaces {
		nodes = append(nodes, model.NewNode(heapPath+"/"+s.name, model.Known(s.used),
			model.BytesEntry("committed_size", s.committed)))
	}
	return append(nodes, root)
}
