package viewmodel

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"
)

// finestBox limits the detail of a flame graph: a box under 1/finestBox of its width is left out until one zooms in.
const finestBox = 2500

// Flame is a flame graph: the boxes of a call tree in depth-first order, the root first.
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
	// Matched is the sum of the stacks that contain a function which the search matches.
	Matched *Fact `json:"matched,omitzero"`
}

// flameKey is the parameters that pick a flame graph of some stacks.
type flameKey struct{ shape, callee, zoom string }

// cursor is a position in one stack in stacks.calls, and the number of calls that are left to walk.
type cursor struct {
	next, left    int32
	value, before int64
}

// box is a function at one place in the call tree, with the stacks that pass through it.
type box struct {
	function, count      int32
	width, value, before int64
	cursors              []cursor
}

func (b *box) add(c cursor) {
	b.count++
	b.width += magnitude(c.value - c.before)
	b.value, b.before = b.value+c.value, b.before+c.before
}

// flameBuilder makes a Flame. It divides stacks level by level, so it never visits what is too narrow to see.
type flameBuilder struct {
	*stacks
	flame   *Flame
	step    int32 // 1 to walk from callers to callees, -1 for the other way
	zoom    []string
	finest  int64
	slots   []int32       // by function: its place among the boxes being made, from 1
	numbers map[int32]int // by function: its index in flame.Functions
	// moved and places are divide's scratch space.
	moved  []cursor
	places []int32
}

func (r request) flame(sel selection) (*Flame, error) {
	s, err := r.stacksAt(sel)
	if err != nil {
		return nil, err
	}
	key := flameKey{r.params["shape"], r.params["callee"], r.params["zoom"]}
	cached, _ := s.flames.get(key, cachedFlames, func() (*Flame, error) { return s.flame(key), nil })
	flame := *cached
	if search := r.params["search"]; search != "" {
		flame.Matched = s.matched(key, strings.ToLower(search))
	}
	return &flame, nil
}

// pick returns whether each function's name passes a test.
func (s *stacks) pick(test func(name string) bool) []bool {
	picked := make([]bool, len(s.Functions))
	for i, function := range s.Functions {
		picked[i] = test(function.Name)
	}
	return picked
}

// cursors yields the functions of each stack that a flame graph shows, with the start of its walk.
func (s *stacks) cursors(key flameKey) iter.Seq2[[]int32, cursor] {
	isCallee, showsCallers := s.pick(func(name string) bool { return name == key.callee }), key.shape == "callers"
	return func(yield func([]int32, cursor) bool) {
		for i, offset := range s.offsets {
			stack := &s.List[i]
			calls := s.calls[offset:][:len(stack.Sites)]
			start, left := 0, len(calls)
			if key.shape != "" {
				start = len(calls) - 1
				for showsCallers && start >= stack.First && !isCallee[calls[start]] {
					start--
				}
				left = start - stack.First + 1
			}
			c := cursor{offset + int32(start), int32(left), stack.Value, stack.Before}
			if (left > 0 || !showsCallers) && !yield(calls, c) {
				return
			}
		}
	}
}

func (s *stacks) flame(key flameKey) *Flame {
	flame := &Flame{Panel: s.Panel, Kind: s.kind, Sampled: s.sampled}
	flame.Functions, flame.Modules, flame.Places = []string{"all of " + s.heap}, []string{""}, []string{""}
	builder := &flameBuilder{stacks: s, flame: flame, step: -1, numbers: map[int32]int{-1: 0}}
	builder.slots = make([]int32, len(s.Functions))
	switch key.shape {
	case "":
		builder.step = 1
	case "callers":
		flame.Functions[0] = "callers of"
	}
	if key.zoom != "" {
		builder.zoom = strings.Split(key.zoom, "\n")
	}
	root := box{function: -1, cursors: make([]cursor, 0, len(s.List))}
	for _, c := range s.cursors(key) {
		root.add(c)
		root.cursors = append(root.cursors, c)
	}
	switch {
	case root.count > 0 || s.Empty != nil:
	case key.callee == "":
		flame.Empty = &EmptyState{Title: "Select a function", Text: "Pick one in the table to see who calls it."}
	default:
		flame.Empty = &EmptyState{Title: "This function is in none of these stacks", Text: "Pick another in the table."}
	}
	builder.grow(root, 0)
	return flame
}

func (fb *flameBuilder) emit(b box, depth int) {
	f := fb.flame
	number, known := fb.numbers[b.function]
	if !known {
		own := fb.Functions[b.function]
		number, fb.numbers[b.function] = len(f.Functions), len(f.Functions)
		f.Functions, f.Places = append(f.Functions, own.Name), append(f.Places, own.Place)
		f.Modules = append(f.Modules, packageOf(own))
	}
	f.Depth, f.Function = append(f.Depth, depth), append(f.Function, number)
	f.Width, f.Value = append(f.Width, b.width), append(f.Value, b.value)
	if fb.compares {
		f.Before = append(f.Before, b.before)
	}
}

// divide groups a box's cursors, in their own storage, by the function that each comes to next.
func (fb *flameBuilder) divide(cursors []cursor) (boxes []box) {
	fb.moved, fb.places = fb.moved[:0], fb.places[:0]
	for _, c := range cursors {
		if c.left == 0 {
			continue
		}
		function := fb.calls[c.next]
		if fb.slots[function] == 0 {
			boxes = append(boxes, box{function: function})
			fb.slots[function] = int32(len(boxes))
		}
		boxes[fb.slots[function]-1].add(c)
		fb.moved = append(fb.moved, cursor{c.next + fb.step, c.left - 1, c.value, c.before})
		fb.places = append(fb.places, fb.slots[function]-1)
	}
	for i := range boxes {
		fb.slots[boxes[i].function], boxes[i].cursors, cursors = 0, cursors[:0], cursors[boxes[i].count:]
	}
	for i, place := range fb.places {
		boxes[place].cursors = append(boxes[place].cursors, fb.moved[i])
	}
	return boxes
}

// grow emits a box, and then those below it that are wide enough. On the way to the zoomed box it emits no others.
func (fb *flameBuilder) grow(parent box, depth int) {
	fb.emit(parent, depth)
	boxes := fb.divide(parent.cursors)
	name := func(b box) string { return fb.Functions[b.function].Name }
	if depth <= len(fb.zoom) {
		fb.finest = parent.width / finestBox
	}
	if depth < len(fb.zoom) {
		if i := slices.IndexFunc(boxes, func(b box) bool { return name(b) == fb.zoom[depth] }); i >= 0 {
			fb.grow(boxes[i], depth+1)
			return
		}
		fb.zoom = fb.zoom[:depth]
	}
	boxes = slices.DeleteFunc(boxes, func(b box) bool { return b.width <= fb.finest })
	slices.SortFunc(boxes, func(a, b box) int {
		return cmp.Or(cmp.Compare(b.width, a.width), cmp.Compare(name(a), name(b)))
	})
	for _, b := range boxes {
		fb.grow(b, depth+1)
	}
}

func (s *stacks) matched(key flameKey, search string) *Fact {
	matches := s.pick(func(name string) bool { return strings.Contains(strings.ToLower(name), search) })
	var sum, whole int64
	for calls, c := range s.cursors(key) {
		whole += c.value
		if slices.ContainsFunc(calls, func(function int32) bool { return matches[function] }) {
			sum += c.value - c.before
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
