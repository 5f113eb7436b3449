package v8heap

import (
	"strings"

	"github.com/memcensus/memcensus/internal/heapgraph"
)

// classify puts objects in classes by their constructor, and all else by its type.
func (s *snapshot) classify() {
	g := s.graph
	byName := map[string]heapgraph.ClassID{}
	classNamed := func(name string, kind heapgraph.Kind) heapgraph.ClassID {
		id, ok := byName[name]
		if !ok {
			id, byName[name] = heapgraph.ClassID(len(g.Classes)), heapgraph.ClassID(len(g.Classes))
			g.Classes = append(g.Classes, heapgraph.Class{
				Name: name, Kind: kind, Super: heapgraph.NoClass, Object: heapgraph.None,
			})
		}
		return id
	}
	var byType []heapgraph.ClassID
	for t, name := range s.typeNames {
		byType = append(byType, classNamed(classOfType(nodeType(t), name)))
	}

	byConstructor := map[uint32]heapgraph.ClassID{}
	g.ClassOf = make([]heapgraph.ClassID, len(s.types))
	for n, t := range s.types {
		name := s.names[n]
		if (t != objectNode && t != nativeNode) || name == lostName {
			g.ClassOf[n] = byType[t]
			continue
		}
		class, ok := byConstructor[name]
		if !ok {
			class = classNamed(classOfConstructor(s.Name(name)))
			byConstructor[name] = class
		}
		g.ClassOf[n] = class
	}
}

func classOfType(t nodeType, name string) (string, heapgraph.Kind) {
	switch t {
	case hiddenNode:
		return "(system)", heapgraph.Plain
	case codeNode:
		return "(compiled code)", heapgraph.Plain
	case closureNode:
		return "Function", heapgraph.Plain
	case regexpNode:
		return "RegExp", heapgraph.Plain
	case stringNode:
		return "(string)", heapgraph.String
	case syntheticNode:
		return "(synthetic)", heapgraph.Synthetic
	}
	return "(" + name + ")", heapgraph.Plain
}

// classOfConstructor returns the class of objects with a name. It leaves an element's attributes out:
// `<div id="a">` is a `<div>`.
func classOfConstructor(name string) (string, heapgraph.Kind) {
	if strings.HasPrefix(name, "system / Context") || strings.HasPrefix(name, "system / NativeContext") ||
		strings.Contains(name, "[JSGlobalObject]") {
		return name, heapgraph.Scope
	}
	element := strings.TrimPrefix(name, detachedPrefix)
	if tag, _, hasAttributes := strings.Cut(element, " "); hasAttributes && strings.HasPrefix(tag, "<") {
		name = strings.TrimSuffix(name, element) + tag + ">"
	}
	return name, heapgraph.Plain
}
