package v8heap

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// nodeType numbers the types of node. A file has its own numbers, and may have
// further types, which get the numbers after these.
type nodeType uint8

const (
	hiddenNode nodeType = iota
	arrayNode
	stringNode
	objectNode
	codeNode
	closureNode
	regexpNode
	nativeNode
	syntheticNode
	concatenatedNode
	shapeNode
	unknownNode
)

var nodeTypeNames = []string{
	"hidden", "array", "string", "object", "code", "closure", "regexp", "native", "synthetic",
	"concatenated string", "object shape", "unknown",
}

type edgeType uint8

const (
	contextEdge edgeType = iota
	elementEdge
	propertyEdge
	internalEdge
	hiddenEdge
	shortcutEdge
	weakEdge
)

var edgeTypeNames = []string{"context", "element", "property", "internal", "hidden", "shortcut", "weak"}

// header is the member "snapshot" of a file. It gives the layout of the arrays,
// which changes between versions of V8.
type header struct {
	nodeCount, edgeCount int64

	// Positions within a row; detachedness is -1 if there is none.
	node struct{ stride, kind, name, id, size, edges, detachedness int }
	edge struct{ stride, kind, name, to int }

	// By the file's numbers.
	nodeKinds []nodeType
	edgeKinds []edgeType
	// By nodeType.
	typeNames []string
}

func parseHeader(text []byte) (header, error) {
	const maxFields, maxTypes = 64, 200
	if len(text) >= MaxHeaderBytes {
		return header{}, fmt.Errorf("its header passes the limit of %d bytes", MaxHeaderBytes)
	}
	var file struct {
		Meta struct {
			NodeFields []string          `json:"node_fields"`
			NodeTypes  []json.RawMessage `json:"node_types"`
			EdgeFields []string          `json:"edge_fields"`
			EdgeTypes  []json.RawMessage `json:"edge_types"`
		} `json:"meta"`
		NodeCount int64 `json:"node_count"`
		EdgeCount int64 `json:"edge_count"`
	}
	err := json.Unmarshal(text, &file)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return header{}, fmt.Errorf("its header has an unexpected %s in %s", mismatch.Value, cmp.Or(mismatch.Field, "snapshot"))
	} else if err != nil {
		return header{}, fmt.Errorf("its header is not JSON: %w", err)
	}
	meta := file.Meta
	h := header{nodeCount: file.NodeCount, edgeCount: file.EdgeCount, typeNames: slices.Clone(nodeTypeNames)}

	var missing error
	find := func(fields []string, name string) int {
		i := slices.Index(fields, name)
		if i < 0 && missing == nil {
			missing = fmt.Errorf("its header lacks the field %q", name)
		}
		return i
	}
	h.node.stride, h.node.kind = len(meta.NodeFields), find(meta.NodeFields, "type")
	h.node.name, h.node.id = find(meta.NodeFields, "name"), find(meta.NodeFields, "id")
	h.node.size, h.node.edges = find(meta.NodeFields, "self_size"), find(meta.NodeFields, "edge_count")
	h.node.detachedness = slices.Index(meta.NodeFields, "detachedness")
	h.edge.stride, h.edge.kind = len(meta.EdgeFields), find(meta.EdgeFields, "type")
	h.edge.name, h.edge.to = find(meta.EdgeFields, "name_or_index"), find(meta.EdgeFields, "to_node")
	if missing != nil {
		return header{}, missing
	}

	nodeTypes, edgeTypes := enumAt(meta.NodeTypes, h.node.kind), enumAt(meta.EdgeTypes, h.edge.kind)
	switch {
	case len(nodeTypes) == 0 || len(edgeTypes) == 0:
		return header{}, errors.New("its header does not list the types of nodes and edges")
	case len(nodeTypes) > maxTypes || max(h.node.stride, h.edge.stride) > maxFields:
		return header{}, fmt.Errorf("its header passes the limits of %d types and %d fields", maxTypes, maxFields)
	}
	for _, name := range nodeTypes {
		if !slices.Contains(h.typeNames, name) {
			h.typeNames = append(h.typeNames, name)
		}
		h.nodeKinds = append(h.nodeKinds, nodeType(slices.Index(h.typeNames, name)))
	}
	for _, name := range edgeTypes {
		kind := internalEdge
		if i := slices.Index(edgeTypeNames, name); i >= 0 {
			kind = edgeType(i)
		}
		h.edgeKinds = append(h.edgeKinds, kind)
	}
	return h, nil
}

func enumAt(types []json.RawMessage, field int) []string {
	var names []string
	if field >= len(types) || json.Unmarshal(types[field], &names) != nil {
		return nil
	}
	return names
}

func lookUp[T any](values []T, index uint64, fallback T) T {
	if index < uint64(len(values)) {
		return values[index]
	}
	return fallback
}
