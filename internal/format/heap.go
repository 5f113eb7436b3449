package format

import (
	"fmt"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/heapgraph"
)

// IsHeapDump reports whether a file is one for ReadHeap rather than Read.
func IsHeapDump(input *Input) bool {
	return slices.ContainsFunc(readers, func(r reader) bool { return r.readGraph != nil && r.sniff(input.Head) })
}

// ReadHeap returns the object graph in a heap dump of any format that we know. The
// input must stay open for as long as the graph is used.
func ReadHeap(input *Input, options heapgraph.Options) (*heapgraph.Graph, error) {
	graph, err := readHeap(input, options)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", input.Name, err)
	}
	if input.Damage != nil && !graph.Partial {
		graph.Warnings = append(graph.Warnings,
			"the compressed file is cut or damaged, so its content may be wrong; copy it again")
	}
	return graph, nil
}

func readHeap(input *Input, options heapgraph.Options) (*heapgraph.Graph, error) {
	i := slices.IndexFunc(readers, func(r reader) bool { return r.sniff(input.Head) })
	switch {
	case i >= 0 && readers[i].readGraph != nil:
		return readers[i].readGraph(input, options)
	case i >= 0:
		return nil, fmt.Errorf("%s hold no objects; read it with `memcensus report`", readers[i].name)
	}
	var names []string
	for _, r := range readers {
		if r.readGraph != nil {
			names = append(names, r.name)
		}
	}
	return nil, fmt.Errorf("this is no heap dump; memcensus heap reads %s", strings.Join(names, ", and "))
}
