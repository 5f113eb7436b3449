package hprof

import (
	"errors"
	"runtime"

	"github.com/memcensus/memcensus/internal/heapgraph"
)

const (
	batchLen      = 1 << 14
	maxLinkers    = 8
	lookupsAtOnce = 256
)

// batch holds the sizes and references of consecutive objects.
type batch struct {
	sizes   []int64
	ends    []uint32           // of each object's references
	targets []heapgraph.NodeID // None for an id that the dump lacks
	labels  []heapgraph.Label
	err     error
}

// link makes the second pass, which turns fields into edges. Linkers take turns at batches,
// which are added to the graph in order. slots is the most references that there can be.
func (d *dump) link(index *index, layout Layout, slots int64, options heapgraph.Options) error {
	g := d.graph
	g.FirstEdge = make([]uint32, 1, g.Len()+1)
	room := min(slots, heapgraph.MaxReferences)
	if options.MemoryLimit > 0 {
		room = min(room, options.MemoryLimit/cost.PerReference)
	}
	// The part that null slots leave unused is never touched, and takes no memory.
	g.Edges = make([]heapgraph.Edge, 0, room)

	lanes := make([]lane, min(runtime.GOMAXPROCS(0), maxLinkers))
	for i := range lanes {
		l := &linker{dump: d, in: d.newCursor(), index: index, layout: layout}
		lanes[i] = l.start(i*batchLen, len(lanes)*batchLen)
		defer close(lanes[i].empty)
	}
	for first := 0; first < g.Len(); first += batchLen {
		options.Report("linking objects", int64(first), int64(g.Len()))
		lane := lanes[first/batchLen%len(lanes)]
		b := <-lane.full
		if b.err != nil {
			return b.err
		}
		if options.Admit(int64(g.Len()), int64(len(g.Edges)+len(b.targets)), cost) != nil {
			return options.Admit(int64(g.Len()), slots, cost)
		}
		b.addTo(g)
		lane.empty <- b
	}
	return nil
}

// lane is the pair of channels that carries batches to a linker and back.
type lane struct{ empty, full chan *batch }

// start fills a batch at every stride, until the objects end or the lane is closed.
func (l *linker) start(first, stride int) lane {
	const inFlight = 2
	lane := lane{make(chan *batch, inFlight), make(chan *batch, inFlight)}
	for range inFlight {
		lane.empty <- &batch{}
	}
	go func() {
		for b := range lane.empty {
			if first >= l.graph.Len() {
				return
			}
			lane.full <- l.fill(b, first, min(first+batchLen, l.graph.Len()))
			first += stride
		}
	}()
	return lane
}

func (b *batch) addTo(g *heapgraph.Graph) {
	var next uint32
	for i, size := range b.sizes {
		for ; next < b.ends[i]; next++ {
			to, label := b.targets[next], b.labels[next]
			if to == heapgraph.None {
				g.Absent++
				continue
			}
			g.Edges = append(g.Edges, heapgraph.NewEdge(to, label.Strength()))
			g.Labels.Append(uint64(label))
		}
		g.Sizes.Append(uint64(size))
		g.FirstEdge = append(g.FirstEdge, uint32(len(g.Edges)))
	}
}

// linker reads the references of objects, on one goroutine.
type linker struct {
	*dump
	in      *cursor
	index   *index
	layout  Layout
	out     *batch
	pending []lookup // the targets that out does not have yet
}

func (l *linker) fill(b *batch, first, end int) *batch {
	*b = batch{sizes: b.sizes[:0], ends: b.ends[:0], targets: b.targets[:0], labels: b.labels[:0]}
	l.out = b
	for n := first; n < end; n++ {
		b.sizes = append(b.sizes, l.object(heapgraph.NodeID(n)))
		b.ends = append(b.ends, uint32(len(b.labels)))
	}
	l.resolve()
	b.err = l.in.err
	if b.err == nil && l.in.cut {
		b.err = errors.New("the file shrank while it was read; wait until it is written")
	}
	return b
}

// object adds the references of n, and returns its size.
func (l *linker) object(n heapgraph.NodeID) int64 {
	c := l.classOf(n)
	tag := l.seekObject(l.in, n)
	if tag == tagClass {
		return l.mirror(l.byID[l.in.id()], c)
	}
	switch o := l.in.object(tag); tag {
	case tagInstance:
		return l.instance(c, o.bodySize)
	case tagObjectArray:
		l.elements(o.bodySize)
		return l.layout.arraySize(typeObject, o.length)
	default:
		return l.layout.arraySize(o.element, o.length)
	}
}

// seekObject moves a cursor into the record of n, and returns its tag.
func (d *dump) seekObject(in *cursor, n heapgraph.NodeID) byte {
	in.seek(int64(d.offsets.At(int(n))))
	return in.u1()
}

func (l *linker) mirror(c, classClass *class) int64 {
	if c == nil || c.definition == nil {
		return 0 // the file changed after the first pass
	}
	for _, static := range c.statics {
		if static.kind == typeObject {
			l.refer(static.value, heapgraph.NewLabel(heapgraph.Static, static.name, heapgraph.Strong))
		}
	}
	for _, internal := range c.internals {
		l.refer(internal.value, heapgraph.NewLabel(heapgraph.Internal, internal.name, heapgraph.Strong))
	}
	return l.layout.mirrorSize(c, classClass)
}

func (l *linker) instance(c *class, bodySize int64) int64 {
	if c.definition == nil {
		return roundUp(int64(l.layout.Header)+bodySize, l.layout.Alignment)
	}
	for part := c; part != nil && int64(part.fieldBytes) <= bodySize; part = part.above {
		values := l.in.take(part.fieldBytes)
		bodySize -= int64(part.fieldBytes)
		for i := range part.references {
			f, strength := &part.references[i], heapgraph.Strong
			if f.isReferent {
				strength = c.referent
			}
			l.refer(l.in.idIn(values[f.offset:]), heapgraph.NewLabel(heapgraph.Field, f.name, strength))
		}
	}
	return c.size
}

func (l *linker) elements(bodySize int64) {
	var position uint32
	l.in.eachPiece(bodySize, func(ids []byte) {
		for ; len(ids) > 0; ids = ids[l.idSize:] {
			if id := l.in.idIn(ids); id != 0 {
				l.refer(id, heapgraph.NewLabel(heapgraph.Element, position, heapgraph.Strong))
			}
			position++
		}
	})
}

func (l *linker) refer(id uint64, label heapgraph.Label) {
	if id == 0 {
		return
	}
	l.out.labels = append(l.out.labels, label)
	l.pending = append(l.pending, lookup{id: id})
	if len(l.pending) == lookupsAtOnce {
		l.resolve()
	}
}

func (l *linker) resolve() {
	l.index.prepare(l.pending)
	for i := range l.pending {
		l.out.targets = append(l.out.targets, l.index.finish(&l.pending[i]))
	}
	l.pending = l.pending[:0]
}
