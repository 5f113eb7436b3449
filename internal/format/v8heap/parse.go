package v8heap

import (
	"errors"
	"fmt"
	"math"

	"github.com/memcensus/memcensus/internal/heapgraph"
)

const rowsPerBatch = 1024

// parser fills a snapshot from the members of the file's one object.
type parser struct {
	*snapshot
	in      *scanner
	options heapgraph.Options

	hasHeader bool
	// V8 writes the header first. After a tool has sorted the keys, the arrays wait here.
	early map[string]*heapgraph.Column
	fatal error
}

func (s *snapshot) parse(in *scanner, options heapgraph.Options) error {
	p := &parser{snapshot: s, in: in, options: options, early: map[string]*heapgraph.Column{}}
	s.graph.FirstEdge = []uint32{0}
	seen := map[string]bool{}
	var scratch []byte
	in.each('{', '}', func() {
		key := string(in.text(&scratch))
		in.expect(':')
		switch {
		case seen[key]:
			in.fail("no second " + key)
		case key == "snapshot":
			p.readHeader()
		case key == "nodes" || key == "edges":
			p.readRows(key)
		case key == "strings":
			p.readStrings()
		default:
			in.value(0)
			return
		}
		seen[key] = true
	})

	switch {
	case p.fatal != nil:
		return p.fatal
	case !seen["snapshot"] && in.err == nil:
		return errors.New(`this JSON is not a V8 heap snapshot: it has no "snapshot" member`)
	case len(s.types) == 0 && in.err == nil:
		return errors.New("the snapshot has no nodes; take it again")
	case len(s.types) == 0:
		return fmt.Errorf("the snapshot %w, before its first object; copy or take it again", in.err)
	}
	p.checkComplete(seen["strings"])
	return nil
}

func (p *parser) checkComplete(hasStrings bool) {
	g := p.graph
	owned := int64(g.FirstEdge[len(p.types)])
	switch {
	case p.in.err != nil:
		p.warnOfLoss("the snapshot %v, so %s missing; check that its writer finished and the disk had room", p.in.err, p.lost(owned))
	case !hasStrings || int64(len(p.types)) < p.nodeCount || int64(len(g.Edges)) != owned:
		p.warnOfLoss("the snapshot's arrays do not match its header, so %s missing", p.lost(owned))
	case p.in.peek() != 0:
		g.Warnings = append(g.Warnings, fmt.Sprintf("what follows the snapshot, from byte %d on, is ignored", p.in.position()))
	}
}

func (p *parser) lost(ownedEdges int64) string {
	switch {
	case int64(len(p.types)) < p.nodeCount:
		return "objects, references and names are"
	case int64(len(p.graph.Edges)) != ownedEdges:
		return "references and names are"
	}
	return "names are"
}

// abort stops the scanner, and makes err the result.
func (p *parser) abort(err error) {
	if err != nil && p.fatal == nil {
		p.fatal, p.in.err, p.in.buffer = err, err, nil
	}
}

func (p *parser) readHeader() {
	text := p.in.value(MaxHeaderBytes)
	if p.in.err != nil {
		return
	}
	var err error
	p.header, err = parseHeader(text)
	if err != nil {
		p.abort(fmt.Errorf("cannot read this snapshot: %w; use the file as V8 wrote it", err))
		return
	}
	p.hasHeader = true
	p.abort(p.options.Admit(p.nodeCount, p.edgeCount, cost))
	for key, numbers := range p.early {
		stride, add := p.rowsOf(key)
		row := make([]uint64, stride)
		for i := 0; i < numbers.Len() && p.fatal == nil; i++ {
			row[i%stride] = numbers.At(i)
			if i%stride == stride-1 {
				add(row)
			}
		}
	}
	clear(p.early)
}

func (p *parser) rowsOf(key string) (stride int, add func([]uint64)) {
	switch {
	case !p.hasHeader:
		waiting := &heapgraph.Column{}
		p.early[key] = waiting
		return 1, func(numbers []uint64) {
			for _, number := range numbers {
				waiting.Append(number)
			}
		}
	case key == "nodes":
		return p.node.stride, p.addNodes
	default:
		return p.edge.stride, p.addEdges
	}
}

// readRows reads an array of numbers on this core, and stores it on another.
func (p *parser) readRows(key string) {
	p.in.expect('[')
	if p.in.accept(']') {
		return
	}
	const inFlight = 4
	stride, add := p.rowsOf(key)
	empty, full, stored := make(chan []uint64, inFlight), make(chan []uint64, inFlight), make(chan struct{})
	for range inFlight {
		empty <- make([]uint64, stride*rowsPerBatch)
	}
	nodes, edges := int64(len(p.types)), int64(len(p.edgeTypes))
	counted := &edges
	if key == "nodes" {
		counted = &nodes
	}
	go func() {
		defer close(stored)
		for batch := range full {
			add(batch)
			empty <- batch[:cap(batch)]
		}
	}()
	for more := true; more; {
		batch := <-empty
		var count int
		count, more = p.in.numbers(batch)
		full <- batch[:count-count%stride]
		if p.hasHeader {
			// The header may understate the counts.
			*counted += int64(count / stride)
			p.abort(p.options.Admit(nodes, edges, cost))
			p.options.Report("reading", nodes+edges, p.nodeCount+p.edgeCount)
		}
	}
	close(full)
	<-stored
}

// withRoom makes room for more values. It heads for the count that the header
// gives, but in steps, so that a false count cannot cost much.
func withRoom[T any](values []T, more int, declared int64) []T {
	const step = 16
	needed := len(values) + more
	if needed <= cap(values) {
		return values
	}
	size := 2 * int64(needed)
	if declared >= int64(needed) {
		for size = declared; size/step >= int64(needed); {
			size /= step
		}
	}
	return append(make([]T, 0, size), values...)
}

func clamp32(value uint64) uint32 { return uint32(min(value, math.MaxUint32)) }

func (p *parser) addNodes(rows []uint64) {
	const maxSize = 1 << 40
	g, at := p.graph, p.node
	count := len(rows) / at.stride
	p.types, p.names = withRoom(p.types, count, p.nodeCount), withRoom(p.names, count, p.nodeCount)
	p.sizes, p.domStates = withRoom(p.sizes, count, p.nodeCount), withRoom(p.domStates, count, p.nodeCount)
	g.FirstEdge = withRoom(g.FirstEdge, count, p.nodeCount+1)
	for ; len(rows) > 0; rows = rows[at.stride:] {
		p.types = append(p.types, lookUp(p.nodeKinds, rows[at.kind], unknownNode))
		p.names = append(p.names, clamp32(rows[at.name]))
		p.sizes = append(p.sizes, int64(min(rows[at.size], maxSize)))
		g.IDs.Append(rows[at.id])
		g.FirstEdge = append(g.FirstEdge, clamp32(uint64(g.FirstEdge[len(g.FirstEdge)-1])+rows[at.edges]))
		state := unknownState
		if at.detachedness >= 0 && rows[at.detachedness] <= uint64(detached) {
			state = domState(rows[at.detachedness])
		}
		p.domStates = append(p.domStates, state)
	}
}

func (p *parser) addEdges(rows []uint64) {
	g, at, nodeStride := p.graph, p.edge, uint64(p.node.stride)
	count := len(rows) / at.stride
	p.edgeTypes, p.edgeNames = withRoom(p.edgeTypes, count, p.edgeCount), withRoom(p.edgeNames, count, p.edgeCount)
	g.Edges = withRoom(g.Edges, count, p.edgeCount)
	for ; len(rows) > 0; rows = rows[at.stride:] {
		to := rows[at.to] / nodeStride
		if to > heapgraph.MaxObjects || rows[at.to]%nodeStride != 0 {
			to = heapgraph.MaxObjects
		}
		p.edgeTypes = append(p.edgeTypes, lookUp(p.edgeKinds, rows[at.kind], hiddenEdge))
		p.edgeNames = append(p.edgeNames, clamp32(rows[at.name]))
		g.Edges = append(g.Edges, heapgraph.NewEdge(heapgraph.NodeID(to), heapgraph.Strong))
	}
}

func (p *parser) readStrings() {
	p.options.Report("reading names", 0, 0)
	var scratch []byte
	p.in.each('[', ']', func() {
		if text := p.in.text(&scratch); p.in.err == nil {
			p.strings.add(text)
		}
		if p.strings.len() > MaxStrings {
			p.abort(fmt.Errorf("the snapshot has more than the limit of %d strings", int64(MaxStrings)))
		}
	})
	p.strings.fromFile = p.strings.len()
}
