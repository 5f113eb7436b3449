package calltree

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/memcensus/memcensus/internal/model"
)

// Stacks is a list of weighted call stacks in which functions and lines are interned as indexes.
// The zero value is empty.
type Stacks struct {
	List      []Stack
	Functions []Function
	Sites     []Site

	functionOf map[string]int32
	siteOf     map[Site]int32
	frameSites map[*model.Frame][]int32
}

// Function is a function, or a label that is shown like one, such as a process or a class.
type Function struct {
	Name string
	// Frame and Place say where it was first seen. A label has neither.
	Frame *model.Frame
	Place string
}

// Site is a line of a function.
type Site struct {
	Function int32
	Place    string // "file:line", or empty
}

// Stack is one call stack and its weight.
type Stack struct {
	// Sites is outermost first. Sites[First:End] are the frames; labels may stand before and after them.
	Sites      []int32
	First, End int
	// Before is the earlier value in a comparison, and otherwise 0.
	Before, Value int64
}

// Change returns the value less the earlier one.
func (s *Stack) Change() int64 { return s.Value - s.Before }

// Label returns the site of a name that has no frame.
func (s *Stacks) Label(name string) int32 { return s.intern(Function{Name: name}) }

func (s *Stacks) intern(function Function) int32 {
	if s.functionOf == nil {
		s.functionOf, s.siteOf, s.frameSites = map[string]int32{}, map[Site]int32{}, map[*model.Frame][]int32{}
	}
	id, known := s.functionOf[function.Name]
	if !known {
		id = int32(len(s.Functions))
		s.functionOf[function.Name], s.Functions = id, append(s.Functions, function)
	}
	site := Site{id, function.Place}
	id, known = s.siteOf[site]
	if !known {
		id = int32(len(s.Sites))
		s.siteOf[site], s.Sites = id, append(s.Sites, site)
	}
	return id
}

// Add appends a stack with a value. The sites of its outer labels are given, and the caller may
// append inner ones to the result, which is valid until the next call.
func (s *Stacks) Add(stack *model.Stack, value int64, labels ...int32) *Stack {
	if stack == nil {
		stack = &model.Stack{}
	}
	const roomForLabels = 2 // the mark of a cut stack, and a class
	sites := append(make([]int32, 0, len(labels)+len(stack.Frames)+roomForLabels), labels...)
	if stack.Cut || len(stack.Frames) == 0 {
		sites = append(sites, s.Label(model.CutName))
	}
	for _, frame := range stack.Frames {
		sites = append(sites, s.sitesOf(frame)...)
	}
	s.List = append(s.List, Stack{Sites: sites, First: len(labels), End: len(sites), Value: value})
	return &s.List[len(s.List)-1]
}

// sitesOf returns a site for a frame's function, and one for each function inlined into it.
func (s *Stacks) sitesOf(frame *model.Frame) []int32 {
	sites, known := s.frameSites[frame]
	if known {
		return sites
	}
	for i, name := range frame.Names() {
		function := Function{Name: name, Frame: frame}
		if i < len(frame.Lines) && frame.Lines[i].File != "" && frame.Lines[i].Number > 0 {
			function.Place = frame.Lines[i].File + ":" + strconv.Itoa(frame.Lines[i].Number)
		}
		sites = append(sites, s.intern(function))
	}
	s.frameSites[frame] = sites
	return sites
}

// Seal frees the interning tables. Nothing may be added afterwards.
func (s *Stacks) Seal() { s.functionOf, s.siteOf, s.frameSites = nil, nil, nil }

// Total sums the stacks that pass through a function or a site. A recursive call counts once.
type Total struct {
	// Self is the change of the stacks whose innermost frame it is.
	Self          int64
	Before, Value int64
	lastStack     int // the last stack that was added, counted from 1
}

func (t *Total) add(number int, stack *Stack, isInnermost bool) {
	if t.lastStack != number {
		t.lastStack, t.Before, t.Value = number, t.Before+stack.Before, t.Value+stack.Value
	}
	if isInnermost {
		t.Self += stack.Change()
	}
}

// Totals holds the self and total values of a list of stacks.
type Totals struct {
	All Total
	// ByFunction and BySite are indexed like Stacks.Functions and Stacks.Sites.
	ByFunction, BySite []Total
	// Ranked lists the functions that are in some frame, by absolute self value and then by total.
	Ranked []int32
}

// Totals sums the stacks by function and by site.
func (s *Stacks) Totals() Totals {
	t := Totals{ByFunction: make([]Total, len(s.Functions)), BySite: make([]Total, len(s.Sites))}
	for i := range s.List {
		stack := &s.List[i]
		t.All.add(i+1, stack, true)
		for at := stack.First; at < stack.End; at++ {
			site, isInnermost := stack.Sites[at], at == stack.End-1
			t.BySite[site].add(i+1, stack, isInnermost)
			t.ByFunction[s.Sites[site].Function].add(i+1, stack, isInnermost)
		}
	}
	for id, total := range t.ByFunction {
		if total.lastStack > 0 {
			t.Ranked = append(t.Ranked, int32(id))
		}
	}
	larger := func(a, b int64) int { return cmp.Compare(max(b, -b), max(a, -a)) }
	slices.SortFunc(t.Ranked, func(i, j int32) int {
		a, b := t.ByFunction[i], t.ByFunction[j]
		if order := cmp.Or(larger(a.Self, b.Self), larger(a.Value-a.Before, b.Value-b.Before)); order != 0 {
			return order
		}
		return cmp.Compare(s.Functions[i].Name, s.Functions[j].Name)
	})
	return t
}
