package format

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/memcensus/memcensus/internal/format/hprof"
	"github.com/memcensus/memcensus/internal/format/v8heap"
	"github.com/memcensus/memcensus/internal/heapgraph"
)

// IsHeapDump reports whether a file is one for ReadHeap rather than Read.
func IsHeapDump(input *Input) bool { return hprof.Sniff(input.Head) || v8heap.Sniff(input.Head) }

// ReadHeap returns the object graph in a heap dump of any format that we know. The
// input must stay open for as long as the graph is used.
func ReadHeap(input *Input, options hprof.Options) (*heapgraph.Graph, error) {
	graph, err := readHeap(input, options)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", input.Name, err)
	}
	if input.Damage != nil && !graph.Partial {
		graph.Warnings = append(graph.Warnings, "the compressed file is cut or damaged, so its content may be wrong; copy it again")
	}
	return graph, nil
}

func readHeap(input *Input, options hprof.Options) (*heapgraph.Graph, error) {
	if hprof.Sniff(input.Head) {
		options.Report("unpacking", 0, 0)
		file, size, err := input.RandomAccess()
		if err != nil {
			return nil, err
		}
		return hprof.Read(file, size, options)
	}
	for _, reader := range readers {
		if reader.sniff(input.Head) && !IsHeapDump(input) {
			return nil, fmt.Errorf("%s hold no objects; read it with `memcensus report`", reader.name)
		}
	}
	// The head of a snapshot whose keys were sorted shows only that it is JSON.
	if bytes.HasPrefix(bytes.TrimLeft(input.Head, " \t\r\n"), []byte("{")) {
		return v8heap.Read(input, options.Options)
	}
	return nil, errors.New("this is no heap dump; memcensus heap reads HPROF files of Java and Android, and V8 heap snapshots")
}
