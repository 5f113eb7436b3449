package findings

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/origin"
	"github.com/memcensus/memcensus/internal/model"
)

// frameRules knows the origins and the lines behind the names of one process's stacks, by which leaks are followed.
type frameRules struct {
	*origin.Classifier
	// telling has the functions that some stack is blamed on, and those of their callers that tell as much.
	telling map[string]origin.Origin
	// lines holds the stacks by their calls' names and lines.
	lines map[string]*linedStack
}

// linedStack is a stack, and its live bytes in a few dumps.
type linedStack struct {
	heap  string
	calls []origin.Call // innermost first
	bytes [placingDumps]int64
}

func newFrameRules(heaps model.Heaps) frameRules {
	return frameRules{origin.NewClassifier(heaps), map[string]origin.Origin{}, map[string]*linedStack{}}
}

// note enters the live bytes of a stack in one of the dumps.
func (r frameRules) note(heap string, stack *model.Stack, column int, bytes int64) {
	calls := r.Calls(stack)
	parts := []string{heap}
	for _, call := range calls {
		parts = append(parts, call.Function, call.Place)
	}
	key := strings.Join(parts, "\x00")
	if r.lines[key] == nil {
		r.lines[key] = &linedStack{heap: heap, calls: calls}
		least := origin.Runtime
		if slices.ContainsFunc(calls, func(c origin.Call) bool { return c.Origin == origin.Own && c.IsNamed }) {
			least = origin.Own
		}
		for _, call := range calls {
			if call.IsNamed && call.Origin >= least {
				r.telling[call.Function] = max(r.telling[call.Function], call.Origin)
			}
		}
	}
	r.lines[key].bytes[column] += bytes
}

// own returns the frames that tell the program's owner something.
func (r frameRules) own(frames []string) []string {
	return slices.DeleteFunc(slices.Clone(frames), func(name string) bool { return r.telling[name] < origin.Runtime })
}

// hasOwn reports whether each of some stacks, whose names start with a heap's, has a frame of the program.
func (r frameRules) hasOwn(stacks []cause) bool {
	isOwn := func(name string) bool { return r.telling[name] == origin.Own }
	return !slices.ContainsFunc(stacks, func(c cause) bool { return !slices.ContainsFunc(c.names[1:], isOwn) })
}

// isRuntimeOnly reports whether a stack, given outermost first, has none of the program's frames and ends in a runtime's.
func (r frameRules) isRuntimeOnly(frames []string) bool {
	own := r.own(frames)
	return !slices.ContainsFunc(own, func(name string) bool { return r.telling[name] == origin.Own }) &&
		slices.ContainsFunc(own, r.IsDeclaredRuntime)
}

// blame returns the calls that are blamed for the growth of some frames, which are the outermost or the innermost
// of a heap's stacks. Only the first has a place, and only if most of the growth up to the last column is there.
func (r frameRules) blame(heap string, frames []string, last int) []origin.Call {
	names := slices.DeleteFunc(slices.Clone(frames), func(name string) bool { return name == model.CutName })
	slices.Reverse(names)
	isNamed := func(call origin.Call, name string) bool { return call.Function == name }
	var total int64
	rises, chains := map[string]int64{}, map[string][]origin.Call{}
	for _, key := range slices.Sorted(maps.Keys(r.lines)) {
		stack := r.lines[key]
		if stack.heap != heap || len(stack.calls) < len(names) || len(names) == 0 {
			continue
		}
		for _, calls := range [][]origin.Call{stack.calls[:len(names)], stack.calls[len(stack.calls)-len(names):]} {
			if slices.EqualFunc(calls, names, isNamed) {
				chain, rise := origin.BlameOf(calls).Calls, max(0, stack.bytes[last]-stack.bytes[0])
				place := chain[0].Place
				chains[place], rises[place], total = chain, rises[place]+rise, total+rise
				break
			}
		}
	}
	if len(chains) == 0 {
		return []origin.Call{{Function: model.CutName}}
	}
	byRise := func(a, b string) int { return cmp.Compare(rises[a], rises[b]) }
	place := slices.MaxFunc(slices.Sorted(maps.Keys(rises)), byRise)
	chain := chains[place]
	for i := range chain {
		if i > 0 || 2*rises[place] < total {
			chain[i].Place = ""
		}
	}
	return chain
}

func describeCalls(calls []origin.Call) string {
	names := make([]string, len(calls))
	for i, call := range calls {
		names[i] = call.String()
	}
	return strings.Join(names, " ‹ ")
}
