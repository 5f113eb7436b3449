package viewmodel

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"
)

// finestBox is the part of the graph's width below which a box is left out. Zooming brings it in.
const finestBox = 2500

// Flame is a call tree in depth-first order, the root first.
type Flame struct {
	Panel
	Kind    Kind `json:"kind"`
	Sampled bool `json:"sampled"`
	// These have an element for each function.
	Functions []string `json:"functions"`
	Modules   []string `json:"modules"`
	Places    []string `json:"places"`
	// These have one for each box. In a comparison Width sums the changes of its stacks, up or down.
	Depth    []int   `json:"depth"`
	Function []int   `json:"function"`
	Width    []int64 `json:"width"`
	Value    []int64 `json:"value"`
	Before   []int64 `json:"before,omitzero"`
	// Matched is what the stacks with a function that the search finds add up to.
	Matched *Fact `json:"matched,omitzero"`
}

// cursor walks one stack in stacks.calls, inwards or outwards.
type cursor struct {
	next, left    int32
	value, before int64
}

type box struct {
	function, count      int32
	width, value, before int64
	cursors              []cursor
}

func (b *box) add(c cursor) {
	b.count, b.width, b.value, b.before = b.count+1, b.width+magnitude(c.value-c.before), b.value+c.value, b.before+c.before
}

// flameBuilder divides stacks level by level, so it never visits what is too narrow to see.
type flameBuilder struct {
	*stacks
	flame   *Flame
	step    int32
	zoom    []string
	finest  int64
	slots   []int32 // by function: its place among the boxes being made, from 1
	numbers map[int32]int
	// moved and places are divide's scratch space.
	moved  []cursor
	places []int32
}

func (r request) flame(m selection) (any, error) {
	s, err := r.stacksAt(m)
	if err != nil {
		return nil, err
	}
	shape, callee, zoom := r.params["shape"], r.params["callee"], r.params["zoom"]
	kept, _ := s.flames.get([3]string{shape, callee, zoom}, 8, func() (*Flame, error) { return s.flame(shape, callee, zoom), nil })
	flame := *kept
	if search := r.params["search"]; search != "" {
		flame.Matched = s.matched(shape, callee, strings.ToLower(search))
	}
	return &flame, nil
}

// pick returns whether each function's name passes a test.
func (s *stacks) pick(test func(name string) bool) []bool {
	picked := make([]bool, len(s.functions))
	for i, function := range s.functions {
		picked[i] = test(function.name)
	}
	return picked
}

// cursors yields each stack that a shape shows, with the start of its walk.
func (s *stacks) cursors(shape, callee string) iter.Seq2[*stack, cursor] {
	isCallee := s.pick(func(name string) bool { return name == callee })
	return func(yield func(*stack, cursor) bool) {
		for i := range s.list {
			own := &s.list[i]
			start, left := 0, len(own.sites)
			if shape != "" {
				for start = left - 1; shape == "callers" && start >= own.first && !isCallee[s.calls[own.offset+start]]; {
					start--
				}
				left = start - own.first + 1
			}
			if (left > 0 || shape != "callers") && !yield(own, cursor{int32(own.offset + start), int32(left), own.value, own.before}) {
				return
			}
		}
	}
}

func (s *stacks) flame(shape, callee, zoom string) *Flame {
	flame := &Flame{Panel: s.Panel, Kind: s.kind, Sampled: s.sampled, Functions: []string{"all of " + s.heap}, Modules: []string{""}, Places: []string{""}}
	maker := &flameBuilder{stacks: s, flame: flame, step: -1, slots: make([]int32, len(s.functions)), numbers: map[int32]int{-1: 0}}
	switch shape {
	case "":
		maker.step = 1
	case "callers":
		flame.Functions[0] = "callers of"
	}
	if zoom != "" {
		maker.zoom = strings.Split(zoom, "\n")
	}
	root := box{function: -1, cursors: make([]cursor, 0, len(s.list))}
	for _, c := range s.cursors(shape, callee) {
		root.add(c)
		root.cursors = append(root.cursors, c)
	}
	switch {
	case root.count > 0 || s.Empty != nil:
	case callee == "":
		flame.Empty = &EmptyState{Title: "Select a function", Text: "Pick one in the table to see who calls it."}
	default:
		flame.Empty = &EmptyState{Title: "This function is in none of these stacks", Text: "Pick another in the table."}
	}
	maker.grow(root, 0)
	return flame
}

func (m *flameBuilder) emit(b box, depth int) {
	f := m.flame
	number, known := m.numbers[b.function]
	if !known {
		own := m.functions[b.function]
		number, m.numbers[b.function] = len(f.Functions), len(f.Functions)
		f.Functions, f.Modules, f.Places = append(f.Functions, own.name), append(f.Modules, own.module), append(f.Places, own.place)
	}
	f.Depth, f.Function, f.Width, f.Value = append(f.Depth, depth), append(f.Function, number), append(f.Width, b.width), append(f.Value, b.value)
	if m.compares {
		f.Before = append(f.Before, b.before)
	}
}

// divide groups a box's cursors, in their own storage, by the function that each comes to next.
func (m *flameBuilder) divide(cursors []cursor) (boxes []box) {
	m.moved, m.places = m.moved[:0], m.places[:0]
	for _, c := range cursors {
		if c.left == 0 {
			continue
		}
		function := m.calls[c.next]
		if m.slots[function] == 0 {
			boxes = append(boxes, box{function: function})
			m.slots[function] = int32(len(boxes))
		}
		boxes[m.slots[function]-1].add(c)
		m.moved, m.places = append(m.moved, cursor{c.next + m.step, c.left - 1, c.value, c.before}), append(m.places, m.slots[function]-1)
	}
	for i := range boxes {
		m.slots[boxes[i].function], boxes[i].cursors, cursors = 0, cursors[:0], cursors[boxes[i].count:]
	}
	for i, place := range m.places {
		boxes[place].cursors = append(boxes[place].cursors, m.moved[i])
	}
	return boxes
}

func (m *flameBuilder) grow(parent box, depth int) {
	m.emit(parent, depth)
	boxes := m.divide(parent.cursors)
	if depth <= len(m.zoom) {
		m.finest = parent.width / finestBox
	}
	if depth < len(m.zoom) {
		if i := slices.IndexFunc(boxes, func(b box) bool { return m.functions[b.function].name == m.zoom[depth] }); i >= 0 {
			m.grow(boxes[i], depth+1)
			return
		}
		m.zoom = m.zoom[:depth]
	}
	boxes = slices.DeleteFunc(boxes, func(b box) bool { return b.width <= m.finest })
	slices.SortFunc(boxes, func(a, b box) int {
		return cmp.Or(cmp.Compare(b.width, a.width), cmp.Compare(m.functions[a.function].name, m.functions[b.function].name))
	})
	for _, b := range boxes {
		m.grow(b, depth+1)
	}
}

func (s *stacks) matched(shape, callee, search string) *Fact {
	matches := s.pick(func(name string) bool { return strings.Contains(strings.ToLower(name), search) })
	var sum, whole int64
	for own := range s.cursors(shape, callee) {
		whole += own.value
		if slices.ContainsFunc(s.calls[own.offset:][:len(own.sites)], func(function int32) bool { return matches[function] }) {
			sum += own.change()
		}
	}
	matched := fact(fmt.Sprintf("%.3g%%", 100*float64(sum)/float64(max(whole, 1))), s.kind, sum)
	if s.compares {
		matched = fact("", s.kind.change(), sum)
	}
	if s.sampled {
		matched.Sign = "~"
	}
	return &matched
}
