package v8heap

import (
	"bytes"
	"regexp"

	"github.com/memcensus/memcensus/internal/heapgraph"
)

// domState says whether an embedder's object is part of a document.
type domState uint8

const (
	unknownState domState = iota
	attached
	detached
)

const detachedPrefix = "Detached "

// Detached nodes come in trees of mixed classes, so they are reported together.
var detachedDOM = &heapgraph.SuspectKind{Name: "detached-dom", State: "in no document", Noun: "DOM node"}

// Node marks its own weakly held objects as detached too, so a suspect must look like DOM.
var detachedDOMNode = regexp.MustCompile(
	`^Detached (<|(\w*Element|Text|Comment|\w*Document|DocumentFragment|ShadowRoot)( /|$))`)

// markDetached spreads the states that the file gives to the embedder's other
// objects, attached first, and names the detached ones as DevTools does.
func (s *snapshot) markDetached() {
	s.spreadState(attached)
	s.spreadState(detached)

	type renaming struct {
		name  uint32
		isDOM bool
	}
	renamed := map[uint32]renaming{}
	for i, t := range s.types {
		n := heapgraph.NodeID(i)
		if t != nativeNode || s.names[n] == lostName {
			continue
		}
		// Older versions put the word in the name themselves.
		name, hasPrefix := bytes.CutPrefix(s.nameOf(n), []byte(detachedPrefix))
		if s.domStates[n] != detached && !hasPrefix {
			continue
		}
		to, ok := renamed[s.names[n]]
		if !ok {
			name = append([]byte(detachedPrefix), name...)
			to = renaming{s.strings.add(name), detachedDOMNode.Match(name)}
			renamed[s.names[n]] = to
		}
		s.names[n] = to.name
		if to.isDOM {
			s.graph.Suspects = append(s.graph.Suspects, heapgraph.Suspect{Node: n, Kind: detachedDOM})
		}
	}
	s.domStates = nil
}

func (s *snapshot) spreadState(state domState) {
	var pending []heapgraph.NodeID
	for n, own := range s.domStates {
		if own == state && s.types[n] == nativeNode {
			pending = append(pending, heapgraph.NodeID(n))
		}
	}
	for len(pending) > 0 {
		n := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		for e, end := s.edgesOf(n); e < end; e++ {
			to, kind := s.target(e), s.edgeTypes[e]
			if kind != hiddenEdge && kind != weakEdge && s.types[to] == nativeNode && s.domStates[to] == unknownState {
				s.domStates[to], pending = state, append(pending, to)
			}
		}
	}
}
