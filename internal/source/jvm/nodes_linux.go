package jvm

import (
	"github.com/memcensus/memcensus/internal/format/hsperf"
	"github.com/memcensus/memcensus/internal/model"
)

func node(path string, size model.Amount, entries ...model.Entry) model.Node {
	return model.Node{ID: model.NodeID(path), Path: path, Size: size, Entries: entries}
}

func bytesEntry(name string, bytes int64) model.Entry {
	return model.Entry{Name: name, Unit: model.UnitBytes, Number: bytes}
}

// nodes returns those that need no counters.
func (r resident) nodes() (nodes []model.Node) {
	if r.code.IsKnown() {
		nodes = append(nodes, node("java/code", r.code))
	}
	if r.tables.IsKnown() {
		nodes = append(nodes, node("java/gc-tables", r.tables))
	}
	if r.archive.IsKnown() {
		nodes = append(nodes, node("java/class-archive", r.archive))
	}
	return nodes
}

// counterNodes describes the JVM, its heap and its metaspace.
func counterNodes(c *hsperf.Counters, log *collections, inHeap model.Amount, file model.FileID) []model.Node {
	threads, _ := c.Number("java.threads.live")
	nodes := []model.Node{node(model.CategoryJava, model.Amount{},
		model.Entry{Name: "version", Text: c.Text("java.property.java.version"), IsText: true},
		model.Entry{Name: "thread_count", Unit: model.UnitObjects, Number: threads},
		model.Entry{Name: "gc_count", Unit: model.UnitObjects, Number: log.count},
		model.Entry{Name: "gc_time", Unit: "microseconds", Number: log.paused.Microseconds()},
	)}
	// The JVM first sets this counter at a collection.
	if used := size(c, "sun.gc.metaspace.used"); used > 0 {
		nodes = append(nodes, node("java/metaspace", model.Known(used),
			bytesEntry("committed_size", size(c, "sun.gc.metaspace.capacity")),
			bytesEntry("class_space_size", size(c, "sun.gc.compressedclassspace.used"))))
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
		// A sum over its parts would count these again among Native Memory Tracking's.
		nodes[0].Entries = append(nodes[0].Entries, bytesEntry("committed_size", h.committed+size(c, "sun.gc.metaspace.capacity")))
	}
	return append(nodes, heapNodes...)
}

func (h heap) nodes(afterGC, resident model.Amount) []model.Node {
	if len(h.spaces) == 0 {
		return nil
	}
	root := node(HeapPath, model.Known(h.used), bytesEntry("committed_size", h.committed), bytesEntry("max_size", h.limit))
	if bytes, known := afterGC.Get(); known {
		root.Entries = append(root.Entries, bytesEntry(AfterGCEntry, bytes))
	}
	var nodes []model.Node
	if bytes, known := resident.Get(); known {
		root.Entries = append(root.Entries, bytesEntry("resident_size", bytes))
		nodes = append(nodes, node("java/free-heap", model.Known(max(0, bytes-h.used))))
	}
	for _, s := range h.spaces {
		nodes = append(nodes, node(HeapPath+"/"+s.name, model.Known(s.used), bytesEntry("committed_size", s.committed)))
	}
	return append(nodes, root)
}
