package hprof

import (
	"slices"

	"github.com/memcensus/memcensus/internal/heapgraph"
)

type root struct {
	id     uint64
	tag    byte
	thread uint32
	frame  uint32 // the depth in the thread's stack; for a thread, its trace's serial
}

// addRoots gives the graph each root once, with the lasting ones first.
func (d *dump) addRoots(scan *scanner, index *index) {
	g := d.graph
	traces := map[uint32][]uint64{} // by thread
	for _, r := range scan.roots {
		if r.tag == tagThread {
			traces[r.thread] = scan.stacks.traces[r.frame]
		}
	}
	added := map[heapgraph.NodeID]bool{}
	add := func(n heapgraph.NodeID, kind string) {
		if n == heapgraph.None {
			g.Absent++
		} else if !added[n] {
			added[n] = true
			g.Roots = append(g.Roots, heapgraph.Root{Node: n, Kind: kind})
		}
	}
	for _, transient := range []bool{false, true} {
		for _, r := range scan.roots {
			kind := rootKinds[r.tag]
			if kind.transient != transient || r.id == 0 {
				continue
			}
			if trace := traces[r.thread]; (r.tag == tagJavaFrame || r.tag == tagJNILocal) && int64(r.frame) < int64(len(trace)) {
				kind.name += scan.stacks.where(trace[r.frame], scan.symbols)
			}
			add(index.find(r.id), kind.name)
		}
	}

	// The boot loader never unloads a class, whether or not the dump says so.
	if !slices.ContainsFunc(scan.roots, func(r root) bool { return r.tag == tagStickyClass }) {
		for _, c := range d.classes {
			if c.definition != nil && c.loaderID == 0 {
				add(index.find(c.id), rootKinds[tagStickyClass].name)
			}
		}
	}
	if g.Partial {
		g.AssumeRoots()
	}
}

// stacks holds the threads' stack traces, to say where a local variable lives.
type stacks struct {
	classNames map[uint32]uint64 // class serial to symbol id
	frames     map[uint64]frame
	traces     map[uint32][]uint64
}

type frame struct {
	method uint64
	class  uint32
}

func newStacks() stacks {
	return stacks{map[uint32]uint64{}, map[uint64]frame{}, map[uint32][]uint64{}}
}

func (s *stacks) readFrame(c *cursor) {
	id, method, _, _, class := c.id(), c.id(), c.id(), c.id(), c.u4()
	s.frames[id] = frame{method, class}
}

func (s *stacks) readTrace(c *cursor, end int64) {
	const maxDepth = 1 << 16
	serial, _, depth := c.u4(), c.u4(), c.u4()
	var frames []uint64
	for len(frames) < int(min(depth, maxDepth)) && c.position() < end && !c.cut {
		frames = append(frames, c.id())
	}
	s.traces[serial] = frames
}

func (s *stacks) where(frameID uint64, symbols map[uint64]string) string {
	f := s.frames[frameID]
	class, method := symbols[s.classNames[f.class]], symbols[f.method]
	if class == "" || method == "" {
		return ""
	}
	return " in " + sourceName(class) + "." + method
}
